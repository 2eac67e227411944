//! Makes the tape of a text whose grammar has been checked, so it only finds where each value ends.

use wide::u8x16;

use super::tape::{CANONICAL, FLOAT, Kind, STRING_WORDS, Tape, Word};
use super::{CROWDED, unescape};
use crate::error::{Code, Error, Result};
use crate::json::{Flaw, MAX_BYTES, MAX_DEPTH, MAX_DIGITS, room};
use crate::kernels::scan::{self, between, equal};

/// Two words stand for three bytes at least, as in `"",`, so more than this are past the size limit.
const MAX_WORDS: u32 = MAX_BYTES as u32 / 3 * 2 + 64;

/// An envelope or a batch line puts one level around a request.
const KEPT_DEPTH: usize = MAX_DEPTH + 1;

/// A string is copied as it stands only if it takes more bytes than this, so that it has over the
/// twenty that a `Sink` is promised.
const SHORT_STRING: usize = 40;

/// A string that must be unescaped is kept so if it is a key, or takes at most this many bytes.
const DECODED_STRING: usize = 256;

const DIGIT_BITS: u64 = 0x0f0f_0f0f_0f0f_0f0f;

pub fn too_large() -> Error {
    Error::new(Code::TooLarge, format!("the JSON text holds more than {} MiB", MAX_BYTES >> 20))
}

pub fn index(text: &str) -> Result<Tape> {
    let text = text.as_bytes();
    let (mut tape, mut decoded) = (Tape::for_text(text.len()), Vec::new());
    // Until a container is closed, its payload is the place of the one around it.
    let (mut at, mut depth, mut innermost) = (0, 0_usize, 0);
    while let Some(&byte) = text.get(at) {
        let next = at.wrapping_add(1);
        at = match byte {
            b'"' => string(text, next, &mut tape, &mut decoded),
            // One range, so that no branch depends on the sign. No value starts with `.` or `/`.
            b'-'..=b'9' => number(text, at, &mut tape),
            b'[' | b'{' if depth < KEPT_DEPTH => {
                let around = std::mem::replace(&mut innermost, tape.end());
                tape.push(if byte == b'[' { Kind::Array } else { Kind::Object }, around);
                depth += 1;
                next
            }
            b'[' | b'{' => too_deep(text, at, &mut tape),
            b']' | b'}' => {
                let place = innermost;
                innermost = tape.close(place);
                if byte == b'}' && tape.end().wrapping_sub(place) as usize > 3 * CROWDED {
                    note_if_crowded(&mut tape, place);
                }
                depth -= 1;
                next
            }
            b'f'..=b't' => {
                let word = u32::from(byte == b't') + 2 * u32::from(byte == b'n');
                tape.push(Kind::Word, word);
                next.wrapping_add(3 + usize::from(byte == b'f'))
            }
            b'N' | b'I' => not_finite(text, at, &mut tape),
            _ => next,
        };
        if let Some(b',' | b':') = text.get(at) {
            at += 1;
        }
        while let Some(..=b' ') = text.get(at) {
            at += 1;
        }
        if tape.end() > MAX_WORDS {
            return Err(too_large());
        }
    }
    tape.crowded.sort_unstable();
    if !decoded.is_empty() {
        tape.decoded = scan::into_string(decoded).expect("only whole strings were kept");
    }
    Ok(tape)
}

#[cold]
fn note_if_crowded(tape: &mut Tape, object: u32) {
    let next_key = |&key: &u32| Some(tape.after(key + STRING_WORDS)).filter(|&at| at < tape.end());
    if std::iter::successors(Some(object + 1), next_key).nth(CROWDED).is_some() {
        room::push(&mut tape.crowded, object);
    }
}

// Each of the functions that push a value returns the place in the text after it.

#[cold]
fn too_deep(text: &[u8], mut at: usize, tape: &mut Tape) -> usize {
    tape.flaw.get_or_insert(Flaw::TooDeep);
    tape.push(Kind::Word, Word::TooDeep as u32);
    let mut depth = 0_usize;
    loop {
        match text[at] {
            b'"' => at = string_end(text, at + 1).0,
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth -= 1,
            _ => {}
        }
        at += 1;
        if depth == 0 {
            return at;
        }
    }
}

#[cold]
fn not_finite(text: &[u8], at: usize, tape: &mut Tape) -> usize {
    let (word, spelling) = match text[at] {
        b'N' => (Word::Nan, "NaN"),
        b'I' => (Word::Infinity, "Infinity"),
        _ => (Word::MinusInfinity, "-Infinity"),
    };
    tape.push(Kind::Word, word as u32);
    at + spelling.len()
}

/// `start` is after the opening quote.
#[inline(always)]
fn string(text: &[u8], start: usize, tape: &mut Tape, decoded: &mut Vec<u8>) -> usize {
    if let Some(block) = text[start..].first_chunk::<32>() {
        let stops = scan::marks(block, |bytes| equal(bytes, b'"') | equal(bytes, b'\\'));
        let len = stops.trailing_zeros() as usize;
        if block.get(len) == Some(&b'"') {
            let end = start.wrapping_add(len);
            tape.push_span(Kind::Plain, start..end, 0);
            return end.wrapping_add(1);
        }
    }
    any_string(text, start, tape, decoded)
}

#[inline(never)]
fn any_string(text: &[u8], start: usize, tape: &mut Tape, decoded: &mut Vec<u8>) -> usize {
    let (end, escapes) = string_end(text, start);
    let flags = if end - start > SHORT_STRING && escapes != Escapes::Any { CANONICAL } else { 0 };
    if escapes == Escapes::None {
        tape.push_span(Kind::Plain, start..end, flags);
        return end + 1;
    }
    if (flags == 0 && end - start <= DECODED_STRING)
        || text[end + 1..].trim_ascii_start().starts_with(b":")
    {
        let first = decoded.len();
        room::reserve(decoded, 2 * DECODED_STRING);
        if unescape::append(decoded, &text[start..end]) {
            tape.push_span(Kind::Decoded, first..decoded.len(), 0);
            return end + 1;
        }
        decoded.truncate(first);
    }
    tape.push_span(Kind::Escaped, start..end, flags);
    end + 1
}

#[derive(Clone, Copy, PartialEq)]
enum Escapes {
    None,
    /// Neither `\u` nor `\/`, so only those that canonical JSON has too.
    Canonical,
    Any,
}

/// The place of a string's closing quote.
///
/// A subtraction carries along each run of backslashes, and so tells which of them escape the next
/// byte. The method is from Langdale and Lemire, "Parsing gigabytes of JSON per second" (2019).
#[inline(always)]
fn string_end(text: &[u8], mut at: usize) -> (usize, Escapes) {
    const ODD: u64 = 0xaaaa_aaaa_aaaa_aaaa;
    let (mut first_is_escaped, mut all, mut unusual, mut spare) = (0, 0, 0, [0; 64]);
    loop {
        let block = scan::window(text, at, &mut spare);
        if first_is_escaped != 0
            || scan::any(block, |bytes| equal(bytes, b'"') | equal(bytes, b'\\'))
        {
            let backslashes = scan::marks(block, |bytes| equal(bytes, b'\\'));
            let starts = backslashes & !first_is_escaped;
            let escapes_and_ends = (starts << 1 | ODD).wrapping_sub(starts) ^ ODD;
            let escaped = escapes_and_ends ^ (backslashes | first_is_escaped);
            first_is_escaped = (escapes_and_ends & backslashes) >> 63;

            let quotes = scan::marks(block, |bytes| equal(bytes, b'"')) & !escaped;
            let inside = escaped & quotes.wrapping_sub(1) & !quotes;
            all |= inside;
            unusual |= inside & scan::marks(block, |bytes| equal(bytes, b'u') | equal(bytes, b'/'));
            if quotes != 0 {
                let escapes = match (all, unusual) {
                    (0, _) => Escapes::None,
                    (_, 0) => Escapes::Canonical,
                    _ => Escapes::Any,
                };
                return (at + quotes.trailing_zeros() as usize, escapes);
            }
        }
        at = at.wrapping_add(block.len());
    }
}

#[inline(always)]
fn number(text: &[u8], start: usize, tape: &mut Tape) -> usize {
    let Some(block) = text[start..].first_chunk::<32>() else {
        return any_number(text, start, tape);
    };
    // White space and the comma are below all bytes of a number but `+`, and `]` and `}` differ
    // in one bit.
    let ends = |bytes| {
        (between(bytes, 0, b',') & !equal(bytes, b'+')) | equal(bytes | u8x16::splat(0x20), b'}')
    };
    let len = scan::marks(block, ends).trailing_zeros() as usize;
    if len >= block.len() || block[1] == b'I' {
        return any_number(text, start, tape);
    }
    let (end, sign) = (start.wrapping_add(len), usize::from(block[0] == b'-'));
    let digits = scan::marks(block, |bytes| between(bytes, b'0', b'9')) | sign as u64;
    let (others, point) = (!digits & ((1 << len) - 1), digits.trailing_ones() as usize);
    if others != 0 {
        if others & (others - 1) == 0 && block.get(point) == Some(&b'.') {
            tape.push_decimal(start, len, len.wrapping_sub(point).wrapping_sub(1));
        } else {
            tape.push_span(Kind::Number, start..end, FLOAT);
        }
    } else if len <= 8 {
        let word = u64::from_le_bytes(block.as_chunks().0[0]) & !(sign as u64 * 0xff);
        let size = eight_digits(word.wrapping_shl((len as u32 * 8).wrapping_neg()) & DIGIT_BITS);
        tape.push(Kind::Int, if sign == 1 { size.wrapping_neg() } else { size } as u32);
    } else {
        tape.push_span(Kind::Number, start..end, CANONICAL);
    }
    end
}

/// The number whose digits are the bytes of `digits`, lowest byte first. Each step joins pairs.
#[inline(always)]
fn eight_digits(digits: u64) -> u64 {
    let twos = digits.wrapping_mul(10 << 8 | 1) >> 8 & 0x00ff_00ff_00ff_00ff;
    let fours = twos.wrapping_mul(100 << 16 | 1) >> 16 & 0x0000_ffff_0000_ffff;
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
}

#[inline(never)]
fn any_number(text: &[u8], start: usize, tape: &mut Tape) -> usize {
    if text[start..].starts_with(b"-I") {
        return not_finite(text, start, tape);
    }
    let part = |byte: &&u8| matches!(byte, b'0'..=b'9' | b'-' | b'+' | b'.' | b'e' | b'E');
    let end = start + text[start..].iter().take_while(part).count();
    let digits = text[start..end].strip_prefix(b"-").unwrap_or(&text[start..end]);
    if !digits.iter().all(u8::is_ascii_digit) {
        tape.push_span(Kind::Number, start..end, FLOAT);
    } else if digits.len() > MAX_DIGITS {
        tape.flaw.get_or_insert(Flaw::LongInteger);
        tape.push(Kind::Word, Word::LongInteger as u32);
    } else {
        // `-0` is the one integer that Python writes differently.
        tape.push_span(Kind::Number, start..end, if digits == b"0" { 0 } else { CANONICAL });
    }
    end
}
