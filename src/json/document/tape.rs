//! A document's values in the order of its text, in four or eight bytes each.
//!
//! So the tape is under three times the size of the text, however short the values are.

use std::ops::Range;

use crate::json::{Flaw, MAX_TEXT, room};

/// A word is a kind in its low bits and a payload in the rest.
const KIND_BITS: u32 = 3;
const _: () = assert!(MAX_TEXT < 1 << (u32::BITS - KIND_BITS));

pub const STRING_WORDS: u32 = 2;

/// The flags of a span, under its end.
pub const CANONICAL: u32 = 1;
pub const FLOAT: u32 = 2;
/// A float that `Decimal` can read. In place of its end stand its length and its places.
pub const DECIMAL: u32 = 4;

/// Each of the first four says what its payload is. The others are spans of two words: the payload
/// is where the span starts, and the next word has where it ends, with flags.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// A `Word`.
    Word,
    /// The value of an integer of up to eight characters.
    Int,
    /// The place on the tape after its last descendant.
    Array,
    /// As for an array. Keys and values take turns.
    Object,
    /// Any other number.
    Number,
    /// The inside of a string without escapes.
    Plain,
    /// A key or a short string that had escapes. Its span is in `Tape::decoded`.
    Decoded,
    /// The inside of any other string.
    Escaped,
}

/// The values that need no text.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Word {
    False,
    True,
    Null,
    Nan,
    Infinity,
    MinusInfinity,
    TooDeep,
    LongInteger,
}

pub struct Tape {
    words: Vec<u32>,
    pub(super) decoded: String,
    /// The first value that can be neither read nor written.
    pub(super) flaw: Option<Flaw>,
    /// The places of the objects that are crowded, in order.
    pub(super) crowded: Vec<u32>,
}

impl Tape {
    pub(super) fn for_text(len: usize) -> Self {
        let words = room::with_capacity((len / 2).clamp(16, 256));
        Self { words, decoded: String::new(), flaw: None, crowded: Vec::new() }
    }

    /// The place of the next word.
    #[inline(always)]
    pub(super) fn end(&self) -> u32 {
        self.words.len() as u32
    }

    #[inline(always)]
    pub(super) fn push(&mut self, kind: Kind, payload: u32) {
        room::push(&mut self.words, payload << KIND_BITS | kind as u32);
    }

    #[inline(always)]
    pub(super) fn push_span(&mut self, kind: Kind, span: Range<usize>, flags: u32) {
        let [start, end] = [(span.start as u32) << KIND_BITS, (span.end as u32) << KIND_BITS];
        room::reserve(&mut self.words, 2);
        self.words.extend_from_slice(&[start | kind as u32, end | flags]);
    }

    /// `len` and `places` are below 32.
    #[inline(always)]
    pub(super) fn push_decimal(&mut self, start: usize, len: usize, places: usize) {
        self.push_span(Kind::Number, start..len << 5 | places, FLOAT | DECIMAL);
    }

    /// The span of a `DECIMAL`, and how many of its digits follow the point.
    #[inline(always)]
    pub(super) fn decimal(words: [u32; 2]) -> Option<(Range<usize>, usize)> {
        let [start, shape] = [words[0] as usize >> KIND_BITS, words[1] as usize >> KIND_BITS];
        (words[1] & DECIMAL != 0).then_some((start..start + (shape >> 5), shape % 32))
    }

    /// The two words of each item of the array at `place`, if all of them are floats.
    #[inline(always)]
    pub(super) fn floats(&self, place: u32) -> Option<&[[u32; 2]]> {
        let (pairs, rest) =
            self.words[place as usize + 1..self.payload(place) as usize].as_chunks();
        let is_float =
            |&[first, second]: &[u32; 2]| first % 8 == Kind::Number as u32 && second & FLOAT != 0;
        (rest.is_empty() && pairs.iter().all(is_float)).then_some(pairs)
    }

    #[inline(always)]
    pub(super) fn pair(&self, place: u32) -> [u32; 2] {
        *self.words[place as usize..].first_chunk().expect("a span has two words")
    }

    /// Ends the container at `place`, and returns the payload that it was pushed with.
    #[inline(always)]
    pub(super) fn close(&mut self, place: u32) -> u32 {
        let (earlier, word) =
            (self.payload(place), self.end() << KIND_BITS | self.kind(place) as u32);
        self.words[place as usize] = word;
        earlier
    }

    #[inline(always)]
    pub(super) fn kind(&self, place: u32) -> Kind {
        match self.words[place as usize] % 8 {
            0 => Kind::Word,
            1 => Kind::Int,
            2 => Kind::Array,
            3 => Kind::Object,
            4 => Kind::Number,
            5 => Kind::Plain,
            6 => Kind::Decoded,
            _ => Kind::Escaped,
        }
    }

    #[inline(always)]
    fn payload(&self, place: u32) -> u32 {
        self.words[place as usize] >> KIND_BITS
    }

    #[inline(always)]
    pub(super) fn word(&self, place: u32) -> Word {
        use Word::*;
        static ALL: [Word; 8] =
            [False, True, Null, Nan, Infinity, MinusInfinity, TooDeep, LongInteger];
        ALL[self.payload(place) as usize % 8]
    }

    #[inline(always)]
    pub(super) fn int(&self, place: u32) -> i64 {
        (self.words[place as usize].cast_signed() >> KIND_BITS).into()
    }

    #[inline(always)]
    pub(super) fn span(&self, place: u32) -> Range<usize> {
        self.payload(place) as usize..(self.words[place as usize + 1] >> KIND_BITS) as usize
    }

    #[inline(always)]
    pub(super) fn has(&self, place: u32, flag: u32) -> bool {
        self.words[place as usize + 1] & flag != 0
    }

    /// The place of the next value that is not inside the one at `place`.
    #[inline(always)]
    pub(super) fn after(&self, place: u32) -> u32 {
        match self.kind(place) {
            Kind::Array | Kind::Object => self.payload(place),
            kind => place.wrapping_add(1 + u32::from(kind as u32 >= Kind::Number as u32)),
        }
    }
}
