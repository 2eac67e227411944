//! JSON text as a `Node`. serde_json checks the grammar, and scalars stay slices of the text.
//!
//! A value that Python's `json.loads` takes but canonical JSON does not (NaN, a lone surrogate) is
//! kept, and refused only where it is used. So text gets the same errors and paths as its value.

mod crowded;
mod decimal;
mod floats;
mod grammar;
mod index;
mod tape;
mod unescape;

use std::borrow::Cow;
use std::cell::OnceCell;

pub use self::crowded::CROWDED;
use self::crowded::Crowded;
use self::decimal::Decimal;
use self::floats::Floats;
pub use self::tape::Tape;
use self::tape::{CANONICAL, FLOAT, Kind, Word};
use super::{Flaw, Glance, MAX_TEXT, Node, View, mend};
use crate::error::Result;
use crate::kernels::scan;

pub struct Document<'t> {
    text: &'t str,
    tape: Tape,
    /// Sorted when the entries of such an object are first asked for.
    crowded: OnceCell<Crowded>,
}

impl<'t> Document<'t> {
    /// Parses UTF-8, with or without a byte order mark.
    pub fn parse(bytes: &'t [u8]) -> Result<Self> {
        let text = text_of(bytes)?;
        grammar::check(text)?;
        Ok(Self { text, tape: index::index(text)?, crowded: OnceCell::new() })
    }

    /// What was learned of the text, to keep beside it.
    pub fn into_tape(self) -> Tape {
        self.tape
    }

    /// The document of `bytes` again, from the tape that it gave.
    pub fn restore(bytes: &'t [u8], tape: Tape) -> Result<Self> {
        Ok(Self { text: text_of(bytes)?, tape, crowded: OnceCell::new() })
    }

    pub fn root(&self) -> Value<'_> {
        self.value(0)
    }

    #[inline(always)]
    fn value(&self, place: u32) -> Value<'_> {
        Value { document: self, place }
    }

    /// Refuses a document that Python's `json.loads` could fail on.
    pub fn require_loadable(&self) -> Result<()> {
        self.tape.flaw.map_or(Ok(()), |flaw| Err(flaw.error()))
    }

    #[inline(always)]
    fn decimal(&self, words: [u32; 2]) -> Option<Decimal<'t>> {
        let (span, places) = Tape::decimal(words)?;
        Decimal::read(self.text.as_bytes(), span, places)
    }

    /// The sorted keys of the object at `place`, if it is crowded.
    #[cold]
    fn sorted_keys(&self, place: u32) -> Option<&[u32]> {
        let number = self.tape.crowded.binary_search(&place).ok()?;
        self.crowded.get_or_init(|| Crowded::sort(self)).keys(number)
    }
}

#[inline]
fn text_of(bytes: &[u8]) -> Result<&str> {
    if bytes.len() > MAX_TEXT {
        return Err(index::too_large());
    }
    let text = simdutf8::compat::from_utf8(bytes).map_err(|cause| {
        let at = cause.valid_up_to();
        grammar::invalid(format_args!("the text stops being UTF-8 at byte {at}"))
    })?;
    Ok(text.strip_prefix('\u{feff}').unwrap_or(text))
}

/// One value of a document.
#[derive(Clone, Copy)]
pub struct Value<'d> {
    document: &'d Document<'d>,
    /// Where it starts on the tape.
    place: u32,
}

impl<'d> Value<'d> {
    #[inline(always)]
    fn tape(self) -> &'d Tape {
        &self.document.tape
    }

    #[inline(always)]
    fn kind(self) -> Kind {
        self.tape().kind(self.place)
    }

    /// The next value that is not inside this one.
    #[inline(always)]
    fn next(self) -> Self {
        Self { place: self.tape().after(self.place), ..self }
    }

    /// This key and its value.
    #[inline(always)]
    fn member(self) -> (Self, Self) {
        (self, Self { place: self.place.wrapping_add(tape::STRING_WORDS), ..self })
    }

    /// The first child and the end of the last, if this is a `kind`. Otherwise the two are equal.
    #[inline(always)]
    fn inside(self, kind: Kind) -> (Self, u32) {
        let first = Self { place: self.place.wrapping_add(1), ..self };
        (first, if self.kind() == kind { self.next().place } else { first.place })
    }

    /// An array's items, which outlive this value.
    #[inline(always)]
    pub fn elements(self) -> impl Iterator<Item = Self> {
        let (mut item, end) = self.inside(Kind::Array);
        std::iter::from_fn(move || {
            let this = Some(item).filter(|item| item.place < end)?;
            item = this.next();
            Some(this)
        })
    }

    /// An object's members as its text has them, however many they are, and repeated keys too.
    #[inline(always)]
    pub fn members(self) -> impl Iterator<Item = (Self, Self)> {
        let (mut key, end) = self.inside(Kind::Object);
        std::iter::from_fn(move || {
            let member = Some(key).filter(|key| key.place < end)?.member();
            key = member.1.next();
            Some(member)
        })
    }

    /// A string's text between its quotes, escapes and all, or a number's that is no `DECIMAL`.
    #[inline(always)]
    fn spelling(self) -> &'d str {
        &self.document.text[self.tape().span(self.place)]
    }

    /// A string in UTF-8 with its lone surrogates let through.
    pub fn string_bytes(self) -> Cow<'d, [u8]> {
        if let Some(text) = self.plain_text() {
            return Cow::Borrowed(text.as_bytes());
        }
        let mut bytes = Vec::new();
        unescape::append(&mut bytes, self.spelling().as_bytes());
        Cow::Owned(bytes)
    }

    /// A string that needs no more unescaping.
    #[inline(always)]
    pub fn plain_text(self) -> Option<&'d str> {
        match self.kind() {
            Kind::Plain => Some(self.spelling()),
            Kind::Decoded => Some(&self.tape().decoded[self.tape().span(self.place)]),
            _ => None,
        }
    }

    /// An integer that the tape holds itself.
    #[inline(always)]
    pub fn small_int(self) -> Option<i64> {
        (self.kind() == Kind::Int).then(|| self.tape().int(self.place))
    }

    /// A number with a point or an exponent.
    #[inline(never)]
    pub fn float(self) -> Option<f64> {
        (self.kind() == Kind::Number && self.tape().has(self.place, FLOAT)).then(|| {
            let decimal = self.document.decimal(self.tape().pair(self.place));
            let quick = decimal.and_then(|decimal| decimal.fraction()?.to_float());
            quick.unwrap_or_else(|| self.any_float())
        })
    }

    /// The items of an array that holds nothing but floats.
    #[inline]
    pub fn floats(self) -> Option<Floats<'d>> {
        let pairs = (self.kind() == Kind::Array).then(|| self.tape().floats(self.place))??;
        Some(Floats { array: self, pairs })
    }

    #[inline(never)]
    fn any_float(self) -> f64 {
        let decimal = Tape::decimal(self.tape().pair(self.place));
        let text = decimal.map_or_else(|| self.spelling(), |(span, _)| &self.document.text[span]);
        text.parse().expect("the grammar was checked")
    }

    /// A float's text, if that is surely its canonical JSON. Out of line, to keep loops small.
    #[inline(never)]
    fn canonical_float(self) -> Option<&'d [u8]> {
        let (text, (span, places)) =
            (self.document.text.as_bytes(), Tape::decimal(self.tape().pair(self.place))?);
        Decimal::read(text, span.clone(), places)?.is_canonical().then(|| &text[span])
    }

    /// A number or a string with so many bytes around it, if that is its canonical JSON.
    #[inline(always)]
    fn canonical(self, quotes: usize) -> Option<Glance<'d>> {
        self.tape().has(self.place, CANONICAL).then(|| {
            let span = self.tape().span(self.place);
            Glance::Canonical(
                &self.document.text.as_bytes()[span.start - quotes..span.end + quotes],
            )
        })
    }
}

impl Node for Value<'_> {
    const CAN_REPEAT: bool = false;

    fn view(&self) -> View<'_> {
        match self.kind() {
            Kind::Word => match self.tape().word(self.place) {
                Word::Null => View::Null,
                word @ (Word::False | Word::True) => View::Bool(word == Word::True),
                Word::Nan => View::Float(f64::NAN),
                Word::Infinity => View::Float(f64::INFINITY),
                Word::MinusInfinity => View::Float(f64::NEG_INFINITY),
                Word::TooDeep => View::Flawed(Flaw::TooDeep),
                Word::LongInteger => View::Flawed(Flaw::LongInteger),
            },
            Kind::Int => View::Int(self.tape().int(self.place)),
            Kind::Number => self.float().map(View::Float).unwrap_or_else(|| {
                self.spelling().parse().map_or(View::BigInt(self.spelling().into()), View::Int)
            }),
            Kind::Plain | Kind::Decoded => View::Str(self.plain_text().unwrap_or_default().into()),
            Kind::Escaped => match scan::into_string(self.string_bytes().into_owned()) {
                Ok(text) => View::Str(Cow::Owned(text)),
                Err(bytes) => View::BrokenStr(mend(bytes)),
            },
            Kind::Array => View::Array,
            Kind::Object => View::Object,
        }
    }

    #[inline(always)]
    fn glance(&self) -> Glance<'_> {
        match self.kind() {
            Kind::Word => match self.tape().word(self.place) as u8 {
                word @ 0..=2 => Glance::literal(word),
                _ => Glance::Other,
            },
            Kind::Int => Glance::Int(self.tape().int(self.place)),
            Kind::Number => match self.canonical(0) {
                Some(canonical) => canonical,
                None => self.canonical_float().map_or(Glance::Other, Glance::Canonical),
            },
            Kind::Plain => match self.canonical(1) {
                Some(canonical) => canonical,
                None => Glance::Text(self.spelling()),
            },
            Kind::Decoded => self.plain_text().map_or(Glance::Other, Glance::Text),
            Kind::Escaped => self.canonical(1).unwrap_or(Glance::Other),
            Kind::Array => Glance::Array,
            Kind::Object => Glance::Object,
        }
    }

    #[inline(always)]
    fn items(&self) -> impl Iterator<Item = Self> {
        self.elements()
    }

    #[inline(always)]
    fn entries(&self) -> impl Iterator<Item = (Self, Self)> {
        let (document, mut members) = (self.document, self.members());
        let any_crowded = !document.tape.crowded.is_empty();
        let sorted = any_crowded.then(|| document.sorted_keys(self.place)).flatten();
        let mut sorted = sorted.map(<[u32]>::iter);
        std::iter::from_fn(
            #[inline(always)]
            move || match &mut sorted {
                Some(sorted) => sorted.next().map(|&place| document.value(place).member()),
                None => members.next(),
            },
        )
    }

    #[inline(always)]
    fn borrowed_text(&self) -> Option<&str> {
        self.plain_text()
    }

    #[inline]
    fn place_in_text(&self) -> u32 {
        self.document.crowded.get().map_or(self.place, |crowded| crowded.first_place(self.place))
    }

    fn is_null(&self) -> bool {
        self.kind() == Kind::Word && self.tape().word(self.place) == Word::Null
    }

    fn is_text(&self, expected: &str) -> bool {
        // An escape takes at most six bytes for each, so a longer string need not be read.
        let may_be = self.is_string() && self.tape().span(self.place).len() <= 6 * expected.len();
        may_be && self.text().is_some_and(|text| text == expected)
    }

    fn is_string(&self) -> bool {
        matches!(self.kind(), Kind::Plain | Kind::Decoded | Kind::Escaped)
    }

    fn is_array(&self) -> bool {
        self.kind() == Kind::Array
    }

    fn is_object(&self) -> bool {
        self.kind() == Kind::Object
    }
}
