//! Undoes the escapes of a string whose grammar has been checked (RFC 8259, section 7).
//!
//! serde_json would copy the string twice, and abort if memory ran out.

use std::borrow::Cow;

use crate::json::{View, room};

/// `spelling` is what stands between the quotes.
pub fn view(spelling: &str) -> View<'_> {
    if memchr::memchr(b'\\', spelling.as_bytes()).is_none() {
        return View::Str(Cow::Borrowed(spelling));
    }
    let mut text = String::new();
    match append(&mut text, spelling) {
        true => View::Str(Cow::Owned(text)),
        false => View::BrokenStr(text),
    }
}

/// Says whether the string is whole. Each lone surrogate becomes U+FFFD.
pub fn append(text: &mut String, spelling: &str) -> bool {
    // No escape is shorter than its character.
    text.try_reserve(spelling.len()).unwrap_or_else(|_| room::exhausted());
    let (mut rest, mut whole) = (spelling, true);
    while let Some(at) = memchr::memchr(b'\\', rest.as_bytes()) {
        text.push_str(&rest[..at]);
        let (character, length) = match rest.as_bytes()[at + 1] {
            b'b' => (Some('\x08'), 2),
            b'f' => (Some('\x0c'), 2),
            b'n' => (Some('\n'), 2),
            b'r' => (Some('\r'), 2),
            b't' => (Some('\t'), 2),
            b'u' => code_point(&rest[at..]),
            itself => (Some(itself.into()), 2),
        };
        text.push(character.unwrap_or(char::REPLACEMENT_CHARACTER));
        whole &= character.is_some();
        rest = &rest[at + length..];
    }
    text.push_str(rest);
    whole
}

/// The character of a `\uXXXX` escape or a pair of them, and how many bytes spell it.
fn code_point(escapes: &str) -> (Option<char>, usize) {
    let unit =
        |at: usize| u16::from_str_radix(escapes.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let character =
        char::decode_utf16([0, 6].into_iter().map_while(unit)).next().and_then(Result::ok);
    (character, 6 * character.map_or(1, char::len_utf16))
}
