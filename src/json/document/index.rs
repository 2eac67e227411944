//! Makes a document's tape, by following serde_json through the text as it checks the grammar.

use std::fmt;

use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::crowded;
use super::tape::{Kind, Tape};
use crate::error::{Code, Error, Result};
use crate::json::{Flaw, MAX_BYTES, MAX_DEPTH, MAX_DIGITS, room};

/// Two words stand for three bytes at least, as in `"",`, so more than this are past the size limit.
const MAX_WORDS: u32 = MAX_BYTES as u32 / 3 * 2 + 64;

/// An envelope or a batch line puts one level around a request.
const KEPT_DEPTH: usize = MAX_DEPTH + 1;

pub struct Index {
    pub tape: Tape,
    pub flaw: Option<Flaw>,
    /// The places of the objects that are crowded.
    pub crowded: Vec<u32>,
}

pub fn index(text: &str) -> Result<Index> {
    strictly(text).or_else(|error| {
        let patched = (error.code() == Code::InvalidJson).then(|| without_non_finite(text));
        patched.flatten().map_or(Err(error), |patched| strictly(&patched))
    })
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

pub fn too_large() -> Error {
    Error::new(Code::TooLarge, format!("the JSON text holds more than {} MiB", MAX_BYTES >> 20))
}

fn strictly(text: &str) -> Result<Index> {
    let mut parser = serde_json::Deserializer::from_str(text);
    parser.disable_recursion_limit();
    let made = Index { tape: Tape::new(), flaw: None, crowded: Vec::new() };
    let mut indexer = Indexer { text, cursor: 0, depth: 0, made };
    match (&mut indexer).deserialize(&mut parser).and_then(|()| parser.end()) {
        Ok(()) => Ok(indexer.made),
        Err(_) if indexer.made.tape.end() > MAX_WORDS => Err(too_large()),
        Err(cause) => Err(misspelled(&cause, text)),
    }
}

/// A copy of the same length in which `NaN`, `Infinity` and `-Infinity`, which Python writes and
/// serde_json refuses, are a lone zero. In the real text that place holds a letter.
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

/// Knowing the next byte, it asks for scalars raw, so numbers keep all their digits and no key has a
/// special meaning.
struct Indexer<'t> {
    text: &'t str,
    /// The end of the last token.
    cursor: usize,
    depth: usize,
    made: Index,
}

impl Indexer<'_> {
    /// Moves the cursor to the next token and returns its first byte.
    fn peek(&mut self) -> Option<u8> {
        let bytes = self.text.as_bytes();
        while let Some(b' ' | b'\t' | b'\r' | b'\n' | b',' | b':') = bytes.get(self.cursor) {
            self.cursor += 1;
        }
        bytes.get(self.cursor).copied()
    }

    /// Kept out of line, since each level of the text has a frame of its caller on the stack.
    #[inline(never)]
    fn push_unopened<'de, D: Deserializer<'de>>(
        &mut self,
        parser: D,
    ) -> std::result::Result<(), D::Error> {
        <&RawValue>::deserialize(parser).map(|raw| self.push_raw(raw.get()))
    }

    fn push_raw(&mut self, raw: &str) {
        let long = |digits: &str| {
            digits.len() > MAX_DIGITS && digits.bytes().all(|byte| byte.is_ascii_digit())
        };
        let (first, start) = (self.peek(), self.cursor);
        self.cursor += raw.len();
        match first {
            Some(b'"') => self.made.tape.push_string(start + 1..self.cursor - 1),
            Some(b'n') => self.made.tape.push(Kind::Null, 0),
            Some(b't' | b'f') => self.made.tape.push(Kind::Bool, usize::from(first == Some(b't'))),
            Some(b'[' | b'{') => self.push_flaw(Kind::TooDeep, Flaw::TooDeep),
            _ if long(raw.trim_start_matches('-')) => {
                self.push_flaw(Kind::LongInteger, Flaw::LongInteger)
            }
            _ => self.made.tape.push(Kind::Number, start),
        }
    }

    #[cold]
    fn push_flaw(&mut self, kind: Kind, flaw: Flaw) {
        self.made.flaw.get_or_insert(flaw);
        self.made.tape.push(kind, 0);
    }
}

impl<'de> DeserializeSeed<'de> for &mut Indexer<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> std::result::Result<(), D::Error> {
        if self.made.tape.end() > MAX_WORDS {
            return Err(de::Error::custom("too many values"));
        }
        let kind = match self.peek() {
            Some(b'[') if self.depth < KEPT_DEPTH => Kind::Array,
            Some(b'{') if self.depth < KEPT_DEPTH => Kind::Object,
            // serde_json skips a raw value without recursion, however deep it is.
            _ => return self.push_unopened(parser),
        };
        let place = self.made.tape.end();
        self.made.tape.push(kind, 0);
        self.cursor += 1;
        self.depth += 1;
        match kind {
            Kind::Array => parser.deserialize_seq(&mut *self)?,
            _ => parser.deserialize_map(&mut *self)?,
        }
        self.depth -= 1;
        self.peek();
        self.cursor += 1;
        self.made.tape.close(place);
        Ok(())
    }
}

impl<'de> Visitor<'de> for &mut Indexer<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an array or an object")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut array: A) -> std::result::Result<(), A::Error> {
        while array.next_element_seed(&mut *self)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> std::result::Result<(), A::Error> {
        let (place, mut members) = (self.made.tape.end() - 1, 0);
        while let Some(key) = object.next_key::<&RawValue>()? {
            self.push_raw(key.get());
            object.next_value_seed(&mut *self)?;
            members += 1;
        }
        if members > crowded::MEMBERS {
            room::push(&mut self.made.crowded, place);
        }
        Ok(())
    }
}
