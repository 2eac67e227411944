//! JSON text as a `Node`. serde_json checks the grammar, and scalars stay slices of the text.
//!
//! A value that Python's `json.loads` takes but canonical JSON does not (NaN, a lone surrogate) is
//! kept, and refused only where it is used. So text gets the same errors and paths as its value.

use std::borrow::Cow;
use std::fmt;

use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::{Flaw, MAX_BYTES, MAX_DEPTH, MAX_DIGITS, MAX_TEXT, Node, View, mend};
use crate::error::{Code, Error, Result};

/// Each value or key takes two bytes at least, so more than this are past the size limit.
const MAX_ITEMS: usize = MAX_BYTES / 2 + 64;

/// An envelope or a batch line puts one level around a request.
const KEPT_DEPTH: usize = MAX_DEPTH + 1;

#[derive(Clone, Copy)]
enum Kind {
    Null,
    Bool(bool),
    Number,
    Str,
    Array,
    Object,
    Flawed(Flaw),
}

/// A scalar spans `start..end` of the text. A container's descendants are the items up to `end`.
#[derive(Clone, Copy)]
struct Item {
    kind: Kind,
    start: u32,
    end: u32,
}

pub struct Document<'t> {
    text: &'t str,
    items: Vec<Item>,
}

impl<'t> Document<'t> {
    /// Parses UTF-8, with or without a byte order mark.
    pub fn parse(bytes: &'t [u8]) -> Result<Self> {
        if bytes.len() > MAX_TEXT {
            return Err(too_large());
        }
        let text = simdutf8::compat::from_utf8(bytes).map_err(|cause| {
            invalid(format_args!("the text stops being UTF-8 at byte {}", cause.valid_up_to()))
        })?;
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let items = index(text).or_else(|error| match without_non_finite(text) {
            Some(patched) if error.code() == Code::InvalidJson => index(&patched),
            _ => Err(error),
        })?;
        Ok(Self { text, items })
    }

    pub fn root(&self) -> Value<'_> {
        Value { document: self, index: 0 }
    }

    /// Refuses a document that Python's `json.loads` could fail on.
    pub fn require_loadable(&self) -> Result<()> {
        self.items.iter().try_for_each(|item| match item.kind {
            Kind::Flawed(flaw) => Err(flaw.error()),
            _ => Ok(()),
        })
    }
}

fn invalid(cause: impl fmt::Display) -> Error {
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

fn too_large() -> Error {
    Error::new(Code::TooLarge, format!("the JSON text holds more than {} MiB", MAX_BYTES >> 20))
}

fn index(text: &str) -> Result<Vec<Item>> {
    let mut parser = serde_json::Deserializer::from_str(text);
    parser.disable_recursion_limit();
    let mut indexer = Indexer { text, cursor: 0, depth: 0, items: Vec::with_capacity(32) };
    match (&mut indexer).deserialize(&mut parser).and_then(|()| parser.end()) {
        Ok(()) => Ok(indexer.items),
        Err(_) if indexer.items.len() > MAX_ITEMS => Err(too_large()),
        Err(cause) => Err(misspelled(&cause, text)),
    }
}

/// A copy of the same length in which `NaN`, `Infinity` and `-Infinity`, which Python writes and
/// serde_json refuses, are a lone zero. In the real text that place holds a letter.
fn without_non_finite(text: &str) -> Option<String> {
    let (mut bytes, mut at, mut quoted, mut patched) = (text.as_bytes().to_vec(), 0, false, false);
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

/// Follows serde_json through the text. Knowing the next byte, it asks for scalars raw, so numbers
/// keep all their digits and no key has a special meaning.
struct Indexer<'t> {
    text: &'t str,
    /// The end of the last token.
    cursor: usize,
    depth: usize,
    items: Vec<Item>,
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

    fn push_raw(&mut self, raw: &str) {
        let long = |digits: &str| {
            digits.len() > MAX_DIGITS && digits.bytes().all(|byte| byte.is_ascii_digit())
        };
        let kind = match self.peek() {
            Some(b'"') => Kind::Str,
            Some(b'n') => Kind::Null,
            Some(b't') => Kind::Bool(true),
            Some(b'f') => Kind::Bool(false),
            Some(b'[' | b'{') => Kind::Flawed(Flaw::TooDeep),
            _ if long(raw.trim_start_matches('-')) => Kind::Flawed(Flaw::LongInteger),
            _ => Kind::Number,
        };
        let start = self.cursor as u32;
        self.cursor += raw.len();
        self.items.push(Item { kind, start, end: self.cursor as u32 });
    }
}

impl<'de> DeserializeSeed<'de> for &mut Indexer<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> std::result::Result<(), D::Error> {
        if self.items.len() > MAX_ITEMS {
            return Err(de::Error::custom("too many values"));
        }
        let kind = match self.peek() {
            Some(b'[') if self.depth < KEPT_DEPTH => Kind::Array,
            Some(b'{') if self.depth < KEPT_DEPTH => Kind::Object,
            // serde_json skips a raw value without recursion, however deep it is.
            _ => return <&RawValue>::deserialize(parser).map(|raw| self.push_raw(raw.get())),
        };
        let place = self.items.len();
        self.items.push(Item { kind, start: 0, end: 0 });
        self.cursor += 1;
        self.depth += 1;
        parser.deserialize_any(&mut *self)?;
        self.depth -= 1;
        self.peek();
        self.cursor += 1;
        self.items[place].end = self.items.len() as u32;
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
        while let Some(key) = object.next_key::<&RawValue>()? {
            self.push_raw(key.get());
            object.next_value_seed(&mut *self)?;
        }
        Ok(())
    }
}

/// One value of a document.
#[derive(Clone, Copy)]
pub struct Value<'d> {
    document: &'d Document<'d>,
    index: u32,
}

impl<'d> Value<'d> {
    fn item(&self) -> Item {
        self.document.items[self.index as usize]
    }

    /// The index of the next value that is not inside this one.
    fn end(&self) -> u32 {
        match self.item() {
            Item { kind: Kind::Array | Kind::Object, end, .. } => end,
            _ => self.index + 1,
        }
    }

    fn children(self) -> impl Iterator<Item = Self> {
        let end = self.end();
        let at = move |index| (index < end).then_some(Self { index, ..self });
        std::iter::successors(at(self.index + 1), move |child| at(child.end()))
    }
}

impl Node for Value<'_> {
    fn view(&self) -> View<'_> {
        let Item { kind, start, end } = self.item();
        let raw = || &self.document.text[start as usize..end as usize];
        match kind {
            Kind::Null => View::Null,
            Kind::Bool(value) => View::Bool(value),
            Kind::Number => number(raw()),
            Kind::Str => {
                self.borrowed_text().map_or_else(|| unescape(raw()), |text| View::Str(text.into()))
            }
            Kind::Array => View::Array,
            Kind::Object => View::Object,
            Kind::Flawed(flaw) => View::Flawed(flaw),
        }
    }

    fn items(&self) -> impl Iterator<Item = Self> {
        matches!(self.item().kind, Kind::Array).then(|| self.children()).into_iter().flatten()
    }

    fn entries(&self) -> impl Iterator<Item = (Self, Self)> {
        let mut children = self.is_object().then(|| self.children());
        std::iter::from_fn(move || children.as_mut().and_then(|all| all.next().zip(all.next())))
    }

    fn borrowed_text(&self) -> Option<&str> {
        let Item { kind: Kind::Str, start, end } = self.item() else { return None };
        let inside = &self.document.text[start as usize + 1..end as usize - 1];
        memchr::memchr(b'\\', inside.as_bytes()).is_none().then_some(inside)
    }

    fn is_null(&self) -> bool {
        matches!(self.item().kind, Kind::Null)
    }

    fn is_object(&self) -> bool {
        matches!(self.item().kind, Kind::Object)
    }
}

fn number(raw: &str) -> View<'_> {
    if raw.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-') {
        return raw.parse().map_or(View::BigInt(Cow::Borrowed(raw)), View::Int);
    }
    // Only the letter that `without_non_finite` covered fails to parse.
    View::Float(raw.parse().unwrap_or(f64::NAN))
}

fn unescape(quoted: &str) -> View<'_> {
    match serde_json::from_str(quoted) {
        Ok(text) => View::Str(Cow::Owned(text)),
        // The escapes are known to be well formed, so one is a lone surrogate.
        Err(_) => {
            let bytes = serde_json::Deserializer::from_str(quoted).deserialize_bytes(Bytes);
            View::BrokenStr(mend(bytes.unwrap_or_default()))
        }
    }
}

/// Asked for bytes, serde_json lets lone surrogates through.
struct Bytes;

impl Visitor<'_> for Bytes {
    type Value = Vec<u8>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> std::result::Result<Vec<u8>, E> {
        Ok(bytes.to_vec())
    }
}
