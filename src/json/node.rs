//! The `Node` trait, over which the writer and every rule are written once.

use std::borrow::Cow;

use super::{MAX_DEPTH, MAX_DIGITS};
use crate::error::{Code, Error, Result};

/// What a node holds.
#[derive(Debug)]
pub enum View<'a> {
    Null,
    Bool(bool),
    Int(i64),
    /// The decimal text of an integer that does not fit `Int`.
    BigInt(Cow<'a, str>),
    /// May be NaN or infinite.
    Float(f64),
    Str(Cow<'a, str>),
    /// A string with lone surrogates, each shown as U+FFFD. It can be measured, but not written.
    BrokenStr(String),
    Array,
    Object,
    Flawed(Flaw),
}

/// What the writer can tell of a node at once. It owns nothing, so it stays in registers.
#[derive(Clone, Copy)]
pub enum Glance<'a> {
    /// Null, false or true.
    Literal(Option<bool>),
    Int(i64),
    Float(f64),
    Text(&'a str),
    /// A number or a long string whose JSON text is canonical as it stands.
    Canonical(&'a [u8]),
    Array,
    Object,
    /// Only `view` can tell.
    Other,
}

impl Glance<'_> {
    /// False for 0, true for 1 and null for 2, with no branch.
    #[inline(always)]
    pub fn literal(number: u8) -> Self {
        static LITERALS: [Option<bool>; 4] = [Some(false), Some(true), None, None];
        Self::Literal(LITERALS[usize::from(number % 4)])
    }
}

/// Why a value can be neither read nor written.
#[derive(Clone, Copy, Debug)]
pub enum Flaw {
    LongInteger,
    TooDeep,
    Type,
}

impl Flaw {
    pub fn error(self) -> Error {
        match self {
            Self::LongInteger => {
                Error::new(Code::LongInteger, format!("an integer has at most {MAX_DIGITS} digits"))
            }
            Self::TooDeep => Error::new(Code::TooDeep, format!("nested past {MAX_DEPTH} levels")),
            Self::Type => Error::new(Code::InvalidType, "this value has no JSON form"),
        }
    }
}

pub trait Node: Clone {
    /// Whether one part can stand in many places, so that the JSON is far larger than the value.
    const CAN_REPEAT: bool = true;

    /// Whether the keys of an object that have a `borrowed_text` are sure to differ.
    const DISTINCT_KEYS: bool = false;

    fn view(&self) -> View<'_>;

    /// A shortcut past `view`, for the writer. It may always say `Other`.
    fn glance(&self) -> Glance<'_> {
        Glance::Other
    }

    /// An array's items. Anything else has none.
    fn items(&self) -> impl Iterator<Item = Self>;

    /// An object's keys and values. Of equal keys, the last one counts. Anything else has none.
    ///
    /// They come in their own order, except that text with over a thousand gives them sorted.
    fn entries(&self) -> impl Iterator<Item = (Self, Self)>;

    /// A shortcut past `view`, for a string that is at hand as it is. It may always say `None`.
    fn borrowed_text(&self) -> Option<&str> {
        None
    }

    /// For a key of parsed text, a number that restores the order that `entries` may have changed.
    fn place_in_text(&self) -> u32 {
        u32::MAX
    }

    /// What tells this array or object from all others, where one can hold itself.
    fn identity(&self) -> Option<usize> {
        None
    }

    /// The values under `names`, null ones too, found in one pass.
    fn fields<const K: usize>(&self, names: [&str; K]) -> [Option<Self>; K] {
        let mut found = [const { None }; K];
        for (key, value) in self.entries() {
            if let Some(place) = key.text().and_then(|key| names.iter().position(|&n| n == key)) {
                found[place] = Some(value);
            }
        }
        found
    }

    /// The value under `name`, unless it is missing or null.
    fn get(&self, name: &str) -> Option<Self> {
        let [value] = self.fields([name]);
        value.filter(|value| !value.is_null())
    }

    fn is_null(&self) -> bool {
        matches!(self.view(), View::Null)
    }

    /// Whether it is a string, which some nodes can tell without reading it.
    fn is_string(&self) -> bool {
        matches!(self.view(), View::Str(_) | View::BrokenStr(_))
    }

    fn is_array(&self) -> bool {
        matches!(self.view(), View::Array)
    }

    fn is_object(&self) -> bool {
        matches!(self.view(), View::Object)
    }

    /// A string without lone surrogates.
    fn text(&self) -> Option<Cow<'_, str>> {
        if let Some(text) = self.borrowed_text() {
            return Some(Cow::Borrowed(text));
        }
        match self.view() {
            View::Str(text) => Some(text),
            _ => None,
        }
    }

    fn is_text(&self, expected: &str) -> bool {
        self.text().is_some_and(|text| text == expected)
    }

    /// An integer of at least 0, given as an integer. One past 128 bits reads as `u128::MAX`.
    fn natural(&self) -> Option<u128> {
        match self.view() {
            View::Int(number) => number.try_into().ok(),
            View::BigInt(text) => digits(&text),
            _ => None,
        }
    }

    /// As `natural`, and also a whole float or a string of ASCII digits.
    fn count(&self) -> Option<u128> {
        match self.view() {
            View::Float(number) => {
                (number >= 0.0 && number.fract() == 0.0).then_some(number as u128)
            }
            View::Str(text) => digits(&text),
            _ => self.natural(),
        }
    }

    /// Refuses anything but an object, which `what` names.
    fn require_object(&self, what: &str) -> Result<()> {
        if self.is_object() {
            return Ok(());
        }
        Err(Error::new(Code::NotAnObject, format!("{what} must be a JSON object")))
    }
}

fn digits(text: &str) -> Option<u128> {
    let plain = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    plain.then(|| text.parse().unwrap_or(u128::MAX))
}

/// Text from UTF-8 in which surrogates were let through, with U+FFFD for each of them.
pub fn mend(mut bytes: Vec<u8>) -> String {
    for at in 2..bytes.len() {
        if bytes[at - 2] == 0xed && bytes[at - 1] >= 0xa0 {
            bytes[at - 2..=at].copy_from_slice("\u{fffd}".as_bytes());
        }
    }
    String::from_utf8(bytes).expect("only surrogates were let through")
}

/// An object seen without some of its own keys.
#[derive(Clone)]
pub struct Without<N>(pub N, pub &'static [&'static str]);

impl<N: Node> Node for Without<N> {
    const CAN_REPEAT: bool = N::CAN_REPEAT;
    const DISTINCT_KEYS: bool = N::DISTINCT_KEYS;

    #[inline(always)]
    fn glance(&self) -> Glance<'_> {
        self.0.glance()
    }

    fn view(&self) -> View<'_> {
        self.0.view()
    }

    fn items(&self) -> impl Iterator<Item = Self> {
        self.0.items().map(|item| Self(item, &[]))
    }

    fn entries(&self) -> impl Iterator<Item = (Self, Self)> {
        let hidden = |key: &N| key.text().is_some_and(|key| self.1.contains(&&*key));
        let shown = self.0.entries().filter(move |(key, _)| self.1.is_empty() || !hidden(key));
        shown.map(|(key, value)| (Self(key, &[]), Self(value, &[])))
    }

    fn borrowed_text(&self) -> Option<&str> {
        self.0.borrowed_text()
    }

    fn is_null(&self) -> bool {
        self.0.is_null()
    }

    fn is_text(&self, expected: &str) -> bool {
        self.0.is_text(expected)
    }

    fn is_string(&self) -> bool {
        self.0.is_string()
    }

    fn place_in_text(&self) -> u32 {
        self.0.place_in_text()
    }

    fn identity(&self) -> Option<usize> {
        self.0.identity()
    }
}
