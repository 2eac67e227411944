//! Reads one typed value from a body, a batch line or a Python argument. Errors never quote it.

use std::borrow::Cow;
use std::fmt::Display;
use std::ops::RangeInclusive;

use super::Node;
use crate::error::{Error, Result};

/// A value that may be missing, with the name that an error gives it.
pub struct Field<'a, N> {
    pub name: &'a str,
    pub value: Option<N>,
}

/// The members `names` of an object. A null one counts as missing.
pub fn members<'a, N: Node, const K: usize>(object: &N, names: [&'a str; K]) -> [Field<'a, N>; K] {
    let mut values = object.fields(names);
    std::array::from_fn(|i| Field::new(names[i], values[i].take()))
}

impl<'a, N: Node> Field<'a, N> {
    pub fn new(name: &'a str, value: Option<N>) -> Self {
        Self { name, value: value.filter(|value| !value.is_null()) }
    }

    /// The field, unless it is missing.
    pub fn given(&self) -> Option<&Self> {
        self.value.as_ref().map(|_| self)
    }

    /// Says that the field must be `what`.
    pub fn refuse(&self, what: impl Display) -> Error {
        let missing = if self.value.is_none() { "is missing, and " } else { "" };
        Error::field(self.name, format!("{missing}must be {what}"))
    }

    pub fn read<'s, T>(
        &'s self,
        what: impl Display,
        reader: impl FnOnce(&'s N) -> Option<T>,
    ) -> Result<T> {
        self.value.as_ref().and_then(reader).ok_or_else(|| self.refuse(what))
    }

    pub fn object(&self) -> Result<&N> {
        self.read("an object", |value| value.is_object().then_some(value))
    }

    pub fn text(&self) -> Result<Cow<'_, str>> {
        self.read("a string that is not empty", |value| value.text().filter(|t| !t.is_empty()))
    }

    /// An integer in a range, of up to 64 bits.
    pub fn int<T>(&self, range: RangeInclusive<T>) -> Result<T>
    where
        T: TryFrom<u128> + PartialOrd + Display,
    {
        let what = format_args!("an integer from {} to {}", range.start(), range.end());
        self.read(what, |value| value.natural()?.try_into().ok().filter(|n| range.contains(n)))
    }

    pub fn u32(&self) -> Result<u32> {
        self.int(0..=u32::MAX)
    }

    pub fn u64(&self) -> Result<u64> {
        self.int(0..=u64::MAX)
    }

    /// A reported count, of any size.
    pub fn count(&self) -> Result<u128> {
        self.read("a whole number of at least 0", Node::count)
    }

    /// `0x` and the hex of `K` bytes, in either case.
    pub fn hex<const K: usize>(&self) -> Result<[u8; K]> {
        let what = format_args!("0x and {} hex digits", 2 * K);
        self.read(what, |value| bare_hex(value.text()?.strip_prefix("0x")?))
    }
}

/// Exactly `K` bytes of hex, with or without `0x`.
pub fn loose_hex<const K: usize>(text: &str) -> Option<[u8; K]> {
    bare_hex(text.strip_prefix("0x").or(text.strip_prefix("0X")).unwrap_or(text))
}

fn bare_hex<const K: usize>(digits: &str) -> Option<[u8; K]> {
    (digits.len() == 2 * K).then(|| const_hex::decode_to_array(digits).ok())?
}
