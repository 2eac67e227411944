//! Numbers as Python's `repr` writes them, each with a comma after it.

use super::Sink;
use super::sink::Piece;
use crate::error::{Code, Error, Result};

const MILLION: u64 = 1_000_000;
const COMMA: Piece = piece(b",");

/// The three digits of each number below a thousand, one in each byte, with the first in the lowest.
static THREE_DIGITS: [u32; 1000] = {
    let (mut table, mut n) = ([0; 1000], 0);
    while n < 1000 {
        table[n as usize] = (n / 100) | (n / 10 % 10) << 8 | (n % 10) << 16;
        n += 1;
    }
    table
};

pub(super) const fn piece(text: &[u8]) -> Piece {
    let mut bytes = [0; 8];
    bytes.split_at_mut(text.len()).0.copy_from_slice(text);
    (u64::from_le_bytes(bytes), text.len())
}

#[inline(always)]
fn minus(negative: bool) -> Piece {
    (b'-'.into(), negative.into())
}

/// The six digits of a number below a million, one in each byte.
#[inline(always)]
fn six_digits(number: u64) -> u64 {
    let (high, low) = (number as u32 / 1000, number as u32 % 1000);
    u64::from(THREE_DIGITS[high as usize]) | u64::from(THREE_DIGITS[low as usize]) << 24
}

/// The text of six digits, and a comma.
#[inline(always)]
fn text(digits: u64) -> u64 {
    digits | const { piece(b"000000,").0 }
}

/// A number below a million without leading zeros. The comma is the next byte of the word.
#[inline(always)]
fn trimmed(number: u64) -> Piece {
    let digits = six_digits(number);
    let zeros = (digits | 1 << 40).trailing_zeros() / 8;
    (text(digits) >> (8 * zeros), 6 - zeros as usize)
}

/// A number below a million fits one piece, with its comma.
#[inline(always)]
pub fn short_int(number: i64) -> Option<Piece> {
    (0..MILLION as i64).contains(&number).then(|| {
        let (text, len) = trimmed(number as u64);
        (text, len + 1)
    })
}

#[inline(always)]
pub fn write_int(sink: &mut impl Sink, number: i64) {
    let size = number.unsigned_abs();
    if let Some(piece) = short_int(number) {
        sink.pieces([piece]);
    } else if size < MILLION {
        sink.pieces([minus(true), trimmed(size), COMMA]);
    } else {
        write_large(sink, number < 0, size);
        sink.pieces([COMMA]);
    }
}

/// `size` is a million or more.
#[inline(never)]
fn write_large(sink: &mut impl Sink, negative: bool, size: u64) {
    let (millions, rest) = (size / MILLION, (text(six_digits(size % MILLION)), 6));
    if millions < MILLION {
        sink.pieces([minus(negative), trimmed(millions), rest]);
    } else {
        write_large(sink, negative, millions);
        sink.pieces([rest]);
    }
}

/// `misses` counts the floats in a row that had many digits. After a few, as in an embedding, the
/// way for short ones is not tried until the count wraps. Both ways give the same text.
#[inline(always)]
pub fn write_float(sink: &mut impl Sink, number: f64, misses: &mut u8) -> Result<()> {
    if *misses < 4
        && let Some(millionths) = millionths(number.abs())
    {
        *misses = 0;
        write_millionths(sink, number.is_sign_negative(), millionths);
        return Ok(());
    }
    *misses = misses.wrapping_add(1);
    if (1e-4..=f64::MAX).contains(&number.abs()) {
        sink.float(number);
        sink.pieces([COMMA]);
    } else {
        write_tiny(sink, number)?;
    }
    Ok(())
}

/// The value of a float that has at most six digits on each side of its point, as prices and
/// settings do. No two decimals so short give one float, so these are the digits that Python writes.
#[inline(always)]
fn millionths(size: f64) -> Option<u64> {
    // A sum with this is rounded to an integer, which then stands in its low bits.
    const ROUNDER: f64 = (1_u64 << 52) as f64;
    let rounded = size * 1e6 + ROUNDER;
    let millionths = rounded.to_bits().wrapping_sub(ROUNDER.to_bits());
    let plain = millionths == 0 || (100..MILLION * MILLION).contains(&millionths);
    ((rounded - ROUNDER) / 1e6 == size && plain).then_some(millionths)
}

#[inline(never)]
fn write_millionths(sink: &mut impl Sink, negative: bool, millionths: u64) {
    let fraction = six_digits(millionths % MILLION);
    // No zero stays at the end but that of `.0`.
    let places = (fraction | 1).ilog2() as usize / 8 + 1;
    let fraction = (text(fraction) << 8 | u64::from(b'.'), places + 1);
    sink.pieces([minus(negative), trimmed(millionths / MILLION), fraction, COMMA]);
}

/// zmij gives Python's digits. Its layout differs only where Python pads the exponent with a zero.
#[inline(never)]
fn write_tiny(sink: &mut impl Sink, number: f64) -> Result<()> {
    let size = number.abs();
    if !size.is_finite() {
        return Err(Error::new(Code::NotFinite, "JSON has no NaN or infinity"));
    } else if size < 1e-9 {
        sink.float(number);
        sink.pieces([COMMA]);
    } else if size < 1e-5 {
        let power = 5 + [1e-5, 1e-6, 1e-7, 1e-8].iter().filter(|&&bound| size < bound).count();
        sink.float(number);
        sink.retract();
        sink.pieces([(const { piece(b"00,").0 } | (power as u64) << 8, 3)]);
    } else {
        let mut buffer = zmij::Buffer::new();
        let digits = &buffer.format_finite(size).as_bytes()["0.0000".len()..];
        let first = (u64::from(digits[0]) | u64::from(b'.') << 8, digits.len().min(2));
        sink.pieces([minus(number < 0.0), first]);
        sink.raw(&digits[1..]);
        sink.raw(b"e-05,");
    }
    Ok(())
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;
    use crate::kernels::symmetric::tests::Random;

    /// Floats of each size from 2^-34 to 2^55. `VORQ_FAST_FLOATS` sets how many.
    ///
    /// Half of them lie next to a power of two, have few bits, or have few digits.
    pub fn floats() -> impl Iterator<Item = f64> {
        let count = std::env::var("VORQ_FAST_FLOATS").map_or(30_000, |n| n.parse().unwrap());
        let mut random = Random(4);
        (0..count).map(move |round: u64| {
            let [bits, choice] = [(); 2].map(|()| u64::from_le_bytes(random.array()));
            let fraction = match round % 6 {
                0 => (bits % 16).wrapping_sub(8),
                1 => bits << ((choice >> 8) % 52),
                2 => {
                    return (bits >> (11 + choice % 53)) as f64
                        / 10_f64.powi((choice >> 8) as i32 & 15);
                }
                _ => bits,
            };
            f64::from_bits(bits & 1 << 63 | (989 + choice % 90) << 52 | fraction & ((1 << 52) - 1))
        })
    }

    /// zmij's digits, in Python's layout.
    pub fn by_library(float: f64) -> String {
        let text = zmij::Buffer::new().format_finite(float.abs()).to_owned();
        let text = match (text.strip_prefix("0.0000"), text.split_once("e-")) {
            (Some(rest), _) => format!("{}.{}e-05", &rest[..1], &rest[1..]).replace(".e", "e"),
            (_, Some((digits, power))) => format!("{digits}e-{power:0>2}"),
            _ => text,
        };
        format!("{}{text}", if float.is_sign_negative() { "-" } else { "" })
    }

    #[test]
    fn floats_have_the_librarys_digits() {
        let twos = (-40..60).map(|power| 2_f64.powi(power));
        let tens = (-12..18).map(|power| format!("1e{power}").parse::<f64>().unwrap());
        let edges = twos.chain(tens).flat_map(|edge| [edge.next_down(), edge, edge.next_up()]);
        for float in edges.chain([0.0, -0.0]).chain(floats()) {
            for mut misses in [0, 4] {
                let mut out = Vec::new();
                write_float(&mut out, float, &mut misses).unwrap();
                assert_eq!(String::from_utf8(out).unwrap(), by_library(float) + ",");
            }
        }
    }

    #[test]
    fn integers_are_written_as_the_standard_library_does() {
        let around_powers =
            (0..19).flat_map(|power| [-1, 0, 1].map(|step| 10_i64.pow(power) + step));
        let each_group =
            (0..1000).flat_map(|part| [part, part * 1001, part * 1_000_001_000_001_000]);
        for number in around_powers.chain(each_group).chain([i64::MAX]).flat_map(|n| [n, -n, !n]) {
            let mut out = Vec::new();
            write_int(&mut out, number);
            assert_eq!(out, format!("{number},").as_bytes());
        }
    }
}
