//! JSON text as a `Node`. serde_json checks the grammar, and scalars stay slices of the text.
//!
//! A value that Python's `json.loads` takes but canonical JSON does not (NaN, a lone surrogate) is
//! kept, and refused only where it is used. So text gets the same errors and paths as its value.

mod crowded;
mod index;
mod tape;
mod unescape;

use std::borrow::Cow;

use self::crowded::Crowded;
use self::tape::{Kind, Tape};
use super::{Flaw, MAX_TEXT, Node, View};
use crate::error::Result;

pub struct Document<'t> {
    text: &'t str,
    tape: Tape,
    /// The first value that can be neither read nor written.
    flaw: Option<Flaw>,
    crowded: Crowded,
}

impl<'t> Document<'t> {
    /// Parses UTF-8, with or without a byte order mark.
    pub fn parse(bytes: &'t [u8]) -> Result<Self> {
        if bytes.len() > MAX_TEXT {
            return Err(index::too_large());
        }
        let text = simdutf8::compat::from_utf8(bytes).map_err(|cause| {
            let at = cause.valid_up_to();
            index::invalid(format_args!("the text stops being UTF-8 at byte {at}"))
        })?;
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let index::Index { tape, flaw, crowded } = index::index(text)?;
        let mut document = Self { text, tape, flaw, crowded: Crowded::default() };
        document.crowded = Crowded::sort(&document, crowded);
        Ok(document)
    }

    pub fn root(&self) -> Value<'_> {
        self.value(0)
    }

    fn value(&self, place: u32) -> Value<'_> {
        Value { document: self, place }
    }

    /// Refuses a document that Python's `json.loads` could fail on.
    pub fn require_loadable(&self) -> Result<()> {
        self.flaw.map_or(Ok(()), |flaw| Err(flaw.error()))
    }
}

/// One value of a document.
#[derive(Clone, Copy)]
pub struct Value<'d> {
    document: &'d Document<'d>,
    /// Where it starts on the tape.
    place: u32,
}

impl<'d> Value<'d> {
    #[inline]
    fn kind(self) -> Kind {
        self.document.tape.kind(self.place)
    }

    /// The next value that is not inside this one.
    #[inline]
    fn next(self) -> Self {
        Self { place: self.document.tape.after(self.place), ..self }
    }

    /// The value of this key.
    #[inline]
    fn member(self) -> (Self, Self) {
        (self, Self { place: self.place + tape::STRING_WORDS, ..self })
    }

    /// The first child and the end of the last, if this is a `kind`. Otherwise the two are equal.
    #[inline]
    fn inside(self, kind: Kind) -> (Self, u32) {
        let first = Self { place: self.place + 1, ..self };
        (first, if self.kind() == kind { self.next().place } else { first.place })
    }

    /// A string's text between its quotes, escapes and all.
    #[inline]
    fn spelling(self) -> &'d str {
        &self.document.text[self.document.tape.string(self.place)]
    }

    fn number(self) -> View<'d> {
        let rest = &self.document.text[self.document.tape.payload(self.place) as usize..];
        let part = |byte: &u8| matches!(byte, b'0'..=b'9' | b'-' | b'+' | b'.' | b'e' | b'E');
        let raw = &rest[..rest.bytes().take_while(part).count()];
        if raw.is_empty() || raw.contains(['.', 'e', 'E']) {
            // NaN and the infinities start at a letter, and so are empty.
            return View::Float(raw.parse().unwrap_or(f64::NAN));
        }
        raw.parse().map_or(View::BigInt(Cow::Borrowed(raw)), View::Int)
    }
}

impl Node for Value<'_> {
    const CAN_REPEAT: bool = false;

    fn view(&self) -> View<'_> {
        match self.kind() {
            Kind::Null => View::Null,
            Kind::Bool => View::Bool(self.document.tape.payload(self.place) == 1),
            Kind::Number => self.number(),
            Kind::Str => unescape::view(self.spelling()),
            Kind::Array => View::Array,
            Kind::Object => View::Object,
            Kind::TooDeep => View::Flawed(Flaw::TooDeep),
            Kind::LongInteger => View::Flawed(Flaw::LongInteger),
        }
    }

    #[inline]
    fn items(&self) -> impl Iterator<Item = Self> {
        let (mut item, end) = self.inside(Kind::Array);
        std::iter::from_fn(move || {
            let this = Some(item).filter(|item| item.place < end)?;
            item = this.next();
            Some(this)
        })
    }

    #[inline]
    fn entries(&self) -> impl Iterator<Item = (Self, Self)> {
        let (mut key, end) = self.inside(Kind::Object);
        let mut sorted = self.document.crowded.keys(self.place).map(<[u32]>::iter);
        std::iter::from_fn(move || {
            if let Some(sorted) = &mut sorted {
                return sorted.next().map(|&place| Self { place, ..key }.member());
            }
            let member = Some(key).filter(|key| key.place < end)?.member();
            key = member.1.next();
            Some(member)
        })
    }

    #[inline]
    fn borrowed_text(&self) -> Option<&str> {
        let spelling = (self.kind() == Kind::Str).then(|| self.spelling())?;
        memchr::memchr(b'\\', spelling.as_bytes()).is_none().then_some(spelling)
    }

    fn place_in_text(&self) -> u32 {
        self.document.crowded.first_place(self.place)
    }

    fn is_null(&self) -> bool {
        self.kind() == Kind::Null
    }

    fn is_text(&self, expected: &str) -> bool {
        // An escape takes at most six bytes for each, so a longer string need not be read.
        let may_be = self.is_string() && self.spelling().len() <= 6 * expected.len();
        may_be && self.text().is_some_and(|text| text == expected)
    }

    fn is_string(&self) -> bool {
        self.kind() == Kind::Str
    }

    fn is_array(&self) -> bool {
        self.kind() == Kind::Array
    }

    fn is_object(&self) -> bool {
        self.kind() == Kind::Object
    }
}
