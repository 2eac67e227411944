//! Has serde_json check the grammar of a text. It alone decides what is JSON.

use std::fmt;

use serde::de::IgnoredAny;

use crate::error::{Code, Error, Result};
use crate::json::room;

/// Also takes the three words for numbers that are not finite, as Python's `json.loads` does.
pub fn check(text: &str) -> Result<()> {
    strictly(text)
        .or_else(|error| without_non_finite(text).map_or(Err(error), |patched| strictly(&patched)))
}

/// serde_json skips a value without recursion, however deep it is.
fn strictly(text: &str) -> Result<()> {
    serde_json::from_str::<IgnoredAny>(text).map(drop).map_err(|cause| misspelled(&cause, text))
}

pub fn invalid(cause: impl fmt::Display) -> Error {
    Error::new(Code::InvalidJson, format!("not valid JSON: {cause}"))
}

/// Text on one line, such as a line of a file, has columns only.
fn misspelled(cause: &serde_json::Error, text: &str) -> Error {
    let mut problem = cause.to_string();
    if !text.trim_ascii_end().contains('\n') {
        let column = if cause.line() == 1 { cause.column() } else { text.trim_ascii_end().len() };
        problem.truncate(problem.rfind(" at line ").unwrap_or(problem.len()));
        problem += &format!(" at column {column}");
    }
    if cause.is_eof() {
        problem += ": the text is cut short, or one object is spread over several lines";
    }
    invalid(problem)
}

/// A copy of the same length in which `NaN`, `Infinity` and `-Infinity`, which Python writes and
/// serde_json refuses, are a lone zero.
fn without_non_finite(text: &str) -> Option<String> {
    let (mut bytes, mut at, mut quoted, mut patched) =
        (room::copy(text.as_bytes()), 0, false, false);
    while let Some(&byte) = bytes.get(at) {
        match byte {
            b'\\' if quoted => at += 1,
            b'"' => quoted = !quoted,
            b'N' | b'I' | b'-' if !quoted => {
                let words: [&[u8]; 3] = [b"NaN", b"Infinity", b"-Infinity"];
                if let Some(word) = words.iter().find(|word| bytes[at..].starts_with(word)) {
                    bytes[at..at + word.len()].fill(b' ');
                    bytes[at + 1] = b'0';
                    patched = true;
                }
            }
            _ => {}
        }
        at += 1;
    }
    patched.then(|| String::from_utf8(bytes).ok())?
}
