//! Reads a number that has a point and no exponent, as most floats in JSON do, by exact arithmetic.
//!
//! That gives its float, and tells whether the text is the one that Python would write for it, in
//! a fraction of the time of parsing and writing. Any case in doubt is left to those two.

use std::ops::Range;

use wide::bytemuck::cast;
use wide::{i16x8, u8x16, u16x8};

/// The most digits that are read. With the point, they lie within the last `TAIL` bytes of a number.
const MOST_DIGITS: usize = 23;
const TAIL: usize = 32;

/// A decimal with at most this many digits is the shortest text of the float nearest to it.
const EXACT_DIGITS: usize = f64::DIGITS as usize;
const EXACT_BELOW: u64 = 10_u64.pow(f64::DIGITS);

/// Each power of five, and that of ten as a float. Both are exact.
static POWERS: [(i64, f64); MOST_DIGITS] = {
    let (mut powers, mut i) = ([(1, 1.0); MOST_DIGITS], 1);
    while i < MOST_DIGITS {
        powers[i] = (powers[i - 1].0 * 5, powers[i - 1].1 * 10.0);
        i += 1;
    }
    powers
};

/// `TAIL` bytes from `n` on are a mask for the last `n` bytes of a tail.
static LAST: [[u8; TAIL]; 2] = [[0; TAIL], [0x0f; TAIL]];

pub struct Decimal<'t> {
    tail: &'t [u8; TAIL],
    negative: bool,
    /// How many digits it has, and how many of them follow the point.
    digits: usize,
    places: usize,
}

/// A decimal's value: `significand` divided by ten to the `places`.
#[derive(Clone, Copy)]
pub struct Fraction {
    significand: u64,
    places: u8,
    negative: bool,
}

/// The float nearest to a decimal. Lengths are integers, in units of 2^e / 5^places.
struct Nearest {
    /// It is m * 2^e, with m of 53 bits.
    float: f64,
    /// The decimal less the float.
    error: i64,
    /// From the float to each of its neighbours.
    float_step: i64,
    /// One in the decimal's last place.
    decimal_step: i64,
}

impl<'t> Decimal<'t> {
    /// `span` holds digits around a point, which so many `places` follow, and may start with `-`.
    #[inline(always)]
    pub fn read(text: &'t [u8], span: Range<usize>, places: usize) -> Option<Self> {
        let (tail, negative) = (text[..span.end].last_chunk::<TAIL>()?, text[span.start] == b'-');
        let digits = span.end.wrapping_sub(span.start).wrapping_sub(1 + usize::from(negative));
        (digits <= MOST_DIGITS && places < digits).then_some(Self {
            tail,
            negative,
            digits,
            places,
        })
    }

    /// Whether Python surely writes this decimal's float with this very text.
    #[inline(always)]
    pub fn is_canonical(&self) -> bool {
        // Python ends in no zero but that of `.0`, and writes an exponent below 0.0001.
        let trailing_zero = (self.tail[TAIL - 1] == b'0') & (self.places > 1);
        if trailing_zero || self.tail[TAIL - 1 - self.digits..].starts_with(b"0.0000") {
            return false;
        }
        self.digits <= EXACT_DIGITS
            || self.fraction().is_some_and(|fraction| {
                fraction.significand < EXACT_BELOW
                    || fraction.nearest().is_some_and(|it| it.is_written(self.tail[TAIL - 1]))
            })
    }

    /// `None` for more than 18 significant digits.
    #[inline(always)]
    pub fn fraction(&self) -> Option<Fraction> {
        if cfg!(target_endian = "big") {
            return None;
        }
        let part =
            |bytes: &[u8], at: usize| u8x16::new(*bytes[at..].first_chunk().expect("it is inside"));
        let masks = LAST.as_flattened();
        let sixteen = |at: usize| {
            // The digits before the point move up by one, over it.
            let (after, before) = (part(self.tail, at), part(self.tail, at - 1));
            (before ^ (before ^ after) & part(masks, self.places + at))
                & part(masks, self.digits + at)
        };
        let first = cast::<_, [u64; 2]>(sixteen(8))[0];
        let high = (first >> 48 & 15) * 10 + (first >> 56);
        (first << 16 == 0).then_some(Fraction {
            significand: high
                .wrapping_mul(10_u64.pow(16))
                .wrapping_add(sixteen_digits(sixteen(16))),
            places: self.places as u8,
            negative: self.negative,
        })
    }
}

impl Fraction {
    #[inline(always)]
    pub fn to_float(self) -> Option<f64> {
        // With exact operands, the division's one rounding is right.
        let size =
            if self.significand < EXACT_BELOW { self.quotient() } else { self.nearest()?.float };
        Some(f64::from_bits(size.to_bits() | u64::from(self.negative) << 63))
    }

    #[inline(always)]
    fn quotient(self) -> f64 {
        self.significand as i64 as f64 / POWERS[usize::from(self.places)].1
    }

    /// For a significand of at least `EXACT_BELOW`.
    #[inline(always)]
    fn nearest(self) -> Option<Nearest> {
        // Two roundings leave this within two floats of the decimal.
        let (guess, float_step) = (self.quotient().to_bits(), POWERS[usize::from(self.places)].0);
        let (m, minus_e) = (guess & ((1 << 52) - 1) | 1 << 52, 1075_u64.wrapping_sub(guess >> 52));
        let shift = minus_e.wrapping_sub(self.places.into());
        // Floats are not evenly spaced around a power of two.
        if shift > 56 || !((1 << 52) + 4..(1 << 53) - 4).contains(&m) {
            return None;
        }
        // Both terms overflow, but their difference is below 2 * 5^22.
        let error =
            (self.significand << shift).wrapping_sub(m.wrapping_mul(float_step as u64)) as i64;
        // The step is odd, so no decimal lies halfway.
        let half = float_step >> 1;
        let steps = i64::from(error > half) - i64::from(error < -half);
        let error = error.wrapping_sub(steps.wrapping_mul(float_step));
        let float = f64::from_bits(guess.wrapping_add_signed(steps));
        (error.wrapping_abs() <= half).then_some(Nearest {
            float,
            error,
            float_step,
            decimal_step: 1 << shift,
        })
    }
}

impl Nearest {
    /// Python writes the shortest decimal that reads back as the float, and of those the nearest.
    /// If a shorter one did, so would one of the two around this one that end in zero.
    #[inline(always)]
    fn is_written(&self, last_digit: u8) -> bool {
        let below =
            self.error.wrapping_sub(self.decimal_step.wrapping_mul((last_digit & 15).into()));
        let above = below.wrapping_add(self.decimal_step.wrapping_mul(10));
        let half = self.float_step >> 1;
        (below < -half) & (above > half) & (self.error.wrapping_abs() << 1 < self.decimal_step)
    }
}

/// The number whose digits are these bytes. Each step joins pairs of parts.
#[inline(always)]
fn sixteen_digits(digits: u8x16) -> u64 {
    let twos = (cast::<_, u16x8>(digits) * u16x8::splat(10 << 8 | 1)) >> 8_u32;
    let fours = cast::<_, i16x8>(twos).dot(i16x8::new([100, 1, 100, 1, 100, 1, 100, 1]));
    let [high, low] = cast::<_, [u64; 2]>(fours);
    let eight = |fours: u64| fours.wrapping_mul(10_000 << 32 | 1) >> 32;
    eight(high).wrapping_mul(100_000_000).wrapping_add(eight(low))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::json::number::tests::{by_library, floats};

    /// Holds both answers to the libraries, and returns whether each was given.
    fn check(number: &str) -> [bool; 2] {
        let text = format!("{}{number}", "7.1,".repeat(8));
        let places =
            number.split_once('.').filter(|_| !number.contains('e')).map(|(_, end)| end.len());
        let decimal =
            places.and_then(|places| Decimal::read(text.as_bytes(), 32..text.len(), places));
        let Some(decimal) = decimal else { return [false; 2] };
        let read = decimal.fraction().and_then(Fraction::to_float);
        let float: f64 = number.parse().unwrap();
        assert!(read.is_none_or(|ours| ours.to_bits() == float.to_bits()), "{number}");
        assert!(!decimal.is_canonical() || by_library(float) == number, "{number}");
        [read.is_some(), decimal.is_canonical()]
    }

    #[test]
    fn decimals_around_floats_agree_with_the_libraries() {
        let (mut count, mut given) = (0, [0; 2]);
        for float in floats().filter(|&float| float != 0.0) {
            let shortest = check(&by_library(float));
            (count, given) = (count + 1, [0, 1].map(|i| given[i] + i32::from(shortest[i])));
            for digits in [count % 15, 15, 16, 17, 18] {
                let places = (digits - 1 - float.abs().log10().floor() as i32).max(1) as usize;
                let mut number = format!("{float:.places$}");
                check(&number);
                for last in '0'..='9' {
                    number.pop();
                    number.push(last);
                    check(&number);
                }
            }
        }
        assert!(given.iter().all(|&given| given > count / 2), "{given:?}");
    }

    #[test]
    fn short_and_long_decimals() {
        assert_eq!(check("0.00000000000000000000001"), [false; 2]);
        for number in ["0.0", "-0.0", "100.0", "0.0001", "0.30000000000000004"] {
            assert_eq!(check(number), [true; 2], "{number}");
        }
        for number in ["0.00", "1.50", "0.00001", "0.10000000000000001"] {
            assert_eq!(check(number), [true, false], "{number}");
        }
    }
}
