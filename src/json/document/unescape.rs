//! Undoes the escapes of a string whose grammar has been checked (RFC 8259, section 7).
//!
//! serde_json would copy the string twice, and abort if memory ran out.

use crate::json::room;
use crate::kernels::scan;

const STEP: usize = 32;

/// What the letter after a backslash stands for.
static LETTERS: [u8; 256] = {
    let (mut table, letters, bytes) = ([0; 256], b"\"\\/bfnrt", b"\"\\/\x08\x0c\n\r\t");
    let mut i = 0;
    while i < letters.len() {
        table[letters[i] as usize] = bytes[i];
        i += 1;
    }
    table
};

/// Appends a string's UTF-8, and says whether it is whole. Lone surrogates are encoded as if they
/// were characters. `spelling` is what stands between the quotes.
pub fn append(text: &mut Vec<u8>, spelling: &[u8]) -> bool {
    // No escape is shorter than its character, and a step may be copied past the end.
    let (mut end, mut rest, mut whole) = (text.len(), spelling, true);
    room::reserve(text, spelling.len() + STEP);
    text.resize(end + spelling.len() + STEP, 0);
    let (out, mut spare) = (&mut text[..], [0; STEP]);
    loop {
        let (read, written) = match *rest {
            [b'\\', b'u', _, _, _, _, ref after @ ..] => {
                if let Some(two) = two_of_three_bytes(rest) {
                    out[end..][..8].copy_from_slice(&two.to_le_bytes());
                    (rest, end) = (&rest[12..], end.wrapping_add(6));
                    continue;
                }
                let (mut code, mut read) = (hex(digits_at(rest, 2).into()) as u32, 6);
                if let 0xd800..0xe000 = code {
                    match (code, low_surrogate(after)) {
                        (..0xdc00, Some(low)) => {
                            (code, read) = (0x1_0000 + ((code & 0x3ff) << 10 | low & 0x3ff), 12);
                        }
                        _ => whole = false,
                    }
                }
                let (bytes, len) = utf8(code);
                out[end..][..4].copy_from_slice(&bytes.to_le_bytes());
                (read, len)
            }
            [b'\\', letter, ..] => {
                out[end] = LETTERS[usize::from(letter)];
                (2, 1)
            }
            [] => break,
            _ => {
                let step = scan::window(rest, 0, &mut spare);
                out[end..][..STEP].copy_from_slice(step);
                let backslashes = scan::marks(step, |bytes| scan::equal(bytes, b'\\'));
                let plain = ((backslashes | 1 << STEP).trailing_zeros() as usize).min(rest.len());
                (plain, plain)
            }
        };
        (rest, end) = (&rest[read..], end.wrapping_add(written));
    }
    text.truncate(end);
    whole
}

#[inline(always)]
fn digits_at(text: &[u8], at: usize) -> u32 {
    u32::from_be_bytes(*text[at..].first_chunk().expect("an escape has four digits"))
}

/// The value of the four hex digits in each half of a word. A letter has bit 6 set, and is nine
/// more than its low four bits.
#[inline(always)]
fn hex(digits: u64) -> u64 {
    const ONES: u64 = u64::MAX / 255;
    let values = (digits & (15 * ONES)).wrapping_add((digits >> 6 & ONES).wrapping_mul(9));
    let pairs = (values | values >> 4) & 0x00ff_00ff_00ff_00ff;
    (pairs | pairs >> 8) & 0xffff_0000_ffff
}

/// The UTF-8 of two `\u` escapes in a row, if both take three bytes, as in East Asian text.
#[inline(always)]
fn two_of_three_bytes(text: &[u8]) -> Option<u64> {
    const BOTH: u64 = 1 << 32 | 1;
    let text = text.first_chunk::<12>().filter(|text| text[6..8] == *b"\\u")?;
    let codes = hex(u64::from(digits_at(text, 2)) | u64::from(digits_at(text, 8)) << 32);
    let takes_three = |code: u64| !matches!(code >> 11 & 31, 0 | 27);
    let six = |shift: u32| codes >> shift & (0x3f * BOTH);
    let bytes = (0x80_80e0 * BOTH) | six(12) | six(6) << 8 | six(0) << 16;
    (takes_three(codes) && takes_three(codes >> 32))
        .then_some(bytes & 0xff_ffff | bytes >> 32 << 24)
}

fn low_surrogate(text: &[u8]) -> Option<u32> {
    let low = hex(digits_at(text.strip_prefix(b"\\u")?, 0).into()) as u32;
    (0xdc00..0xe000).contains(&low).then_some(low)
}

/// The bytes of a code point, lowest first, and their number. `char` would refuse a surrogate.
#[inline(always)]
fn utf8(code: u32) -> (u32, usize) {
    let six = |shift: u32| code >> shift & 0x3f;
    match code {
        ..0x80 => (code, 1),
        0x80..0x800 => (0x80c0 | six(6) | six(0) << 8, 2),
        0x800..0x1_0000 => (0x80_80e0 | six(12) | six(6) << 8 | six(0) << 16, 3),
        _ => (0x8080_80f0 | six(18) | six(12) << 8 | six(6) << 16 | six(0) << 24, 4),
    }
}
