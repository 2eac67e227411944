//! A document's values in the order of its text, in four bytes each and eight for a string.
//!
//! So the tape is under three times the size of the text, however short the values are.

use std::ops::Range;

use crate::json::{MAX_TEXT, room};

/// A word is a kind in its low bits and a payload in the rest.
const KIND_BITS: u32 = 3;
const _: () = assert!(MAX_TEXT < 1 << (u32::BITS - KIND_BITS));

pub const STRING_WORDS: u32 = 2;

/// Each says what its payload is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Null,
    /// 1 for true.
    Bool,
    /// Where it starts in the text.
    Number,
    /// Where its inside starts in the text. The next word is where that ends.
    Str,
    /// The place on the tape after its last descendant.
    Array,
    /// As for an array. Keys and values take turns.
    Object,
    TooDeep,
    LongInteger,
}

pub struct Tape(Vec<u32>);

impl Tape {
    pub fn new() -> Self {
        Self(Vec::with_capacity(64))
    }

    /// The place of the next word.
    #[inline]
    pub fn end(&self) -> u32 {
        self.0.len() as u32
    }

    #[inline]
    pub fn push(&mut self, kind: Kind, payload: usize) {
        room::push(&mut self.0, (payload as u32) << KIND_BITS | kind as u32);
    }

    #[inline]
    pub fn push_string(&mut self, inside: Range<usize>) {
        self.push(Kind::Str, inside.start);
        room::push(&mut self.0, inside.end as u32);
    }

    /// Ends the container at `place`, which was pushed with a payload of zero.
    #[inline]
    pub fn close(&mut self, place: u32) {
        self.0[place as usize] |= self.end() << KIND_BITS;
    }

    #[inline]
    pub fn kind(&self, place: u32) -> Kind {
        use Kind::*;
        let kinds = [Null, Bool, Number, Str, Array, Object, TooDeep, LongInteger];
        kinds[self.0[place as usize] as usize % kinds.len()]
    }

    #[inline]
    pub fn payload(&self, place: u32) -> u32 {
        self.0[place as usize] >> KIND_BITS
    }

    #[inline]
    pub fn string(&self, place: u32) -> Range<usize> {
        self.payload(place) as usize..self.0[place as usize + 1] as usize
    }

    /// The place of the next value that is not inside the one at `place`.
    #[inline]
    pub fn after(&self, place: u32) -> u32 {
        match self.kind(place) {
            Kind::Array | Kind::Object => self.payload(place),
            Kind::Str => place + STRING_WORDS,
            _ => place + 1,
        }
    }
}
