//! The order of an object's keys. Canonical JSON sorts strings by code point, and integers by value.

use std::borrow::Cow;
use std::cmp::{Ordering, Reverse};

use super::{Node, View, room};
use crate::error::{Code, Error, Result};

/// Which objects are written with sorted keys, and which with the keys as the caller gave them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyOrder {
    Sorted,
    Given,
    /// Sorted, except inside the top-level members that have these names.
    GivenUnder(&'static [&'static str]),
}

impl KeyOrder {
    /// Whether objects are sorted inside the top-level member `name`.
    #[inline]
    pub(super) fn sorts_under(self, name: &str) -> bool {
        match self {
            Self::Sorted => true,
            Self::Given => false,
            Self::GivenUnder(names) => !names.contains(&name),
        }
    }
}

/// Keys that agree for this many bytes are compared whole.
const LONGEST_PREFIX: usize = 64;

/// The low bits of a word for `sort`, which say whose key it is. They hold numbers below `limit`.
#[inline(always)]
pub fn tag_mask(limit: usize) -> u64 {
    u64::MAX >> (limit as u64 | 0xff).leading_zeros()
}

/// A word for `sort`: the first bytes of a key, above its tag.
#[inline(always)]
pub fn word(key: &[u8], tag: usize, mask: u64) -> u64 {
    let len = key.len();
    let prefix = if let Some(&first) = key.first_chunk() {
        // Two reads that may overlap serve all longer keys, with no branch.
        let end = len.min(8);
        let last = u32::from_be_bytes(key[end - 4..end].try_into().expect("these are four bytes"));
        u64::from(u32::from_be_bytes(first)) << 32 | u64::from(last) << (64 - 8 * end)
    } else if len > 0 {
        let byte = |at: usize| u64::from(key[at]) << (56 - 8 * at);
        byte(0) | byte(len / 2) | byte(len - 1)
    } else {
        0
    };
    prefix & !mask | tag as u64
}

/// Sorts words by their keys, and equal keys by their tags. Says whether all keys differ.
///
/// Most keys differ within the bytes that their words hold, so mostly integers are sorted.
#[inline(never)]
pub fn sort<'k>(words: &mut [u64], mask: u64, key: &impl Fn(usize) -> &'k [u8]) -> bool {
    words.sort_unstable();
    words.windows(2).all(|pair| pair[0] ^ pair[1] > mask) || break_ties(words, mask, key, 0)
}

/// Puts a word into the last place of `words`, the others of which are sorted, and moves it to where
/// it belongs. Says whether it ties with another, so that `sort` is needed after all.
#[inline(always)]
pub fn insert(words: &mut [u64], word: u64, mask: u64) -> bool {
    let Some((last, others)) = words.split_last_mut() else { return false };
    let (mut largest, mut ties) = (word, false);
    for other in others {
        ties |= *other ^ word <= mask;
        (*other, largest) = (largest.min(*other), largest.max(*other));
    }
    *last = largest;
    ties
}

/// Orders each run of sorted words that agree, by the bytes after the `skipped` ones and their own.
#[inline(never)]
fn break_ties<'k>(
    words: &mut [u64],
    mask: u64,
    key: &impl Fn(usize) -> &'k [u8],
    skipped: usize,
) -> bool {
    let (skipped, mut distinct) = (skipped + mask.leading_zeros() as usize / 8, true);
    let text = |word: u64| key((word & mask) as usize);
    for run in words.chunk_by_mut(|a, b| a ^ b <= mask).filter(|run| run.len() > 1) {
        if skipped < LONGEST_PREFIX {
            for one in run.iter_mut() {
                let rest = text(*one).get(skipped..).unwrap_or_default();
                *one = word(rest, (*one & mask) as usize, mask);
            }
            run.sort_unstable();
            distinct &= break_ties(run, mask, key, skipped);
        } else {
            run.sort_unstable_by_key(|&word| (text(word), word));
            distinct &= run.windows(2).all(|pair| text(pair[0]) != text(pair[1]));
        }
    }
    distinct
}

/// Whether an object's keys are distinct strings that come in order.
pub fn is_sorted<N: Node>(object: &N) -> bool {
    let mut keys = object.entries().map(|(key, _)| key);
    let Some(first) = keys.next().filter(|key| key.text().is_some()) else { return false };
    keys.try_fold(first, |last, key| {
        by_code_point(&last.text()?, &key.text()?).is_lt().then_some(key)
    })
    .is_some()
}

/// An object's entries, sorted or as they were given, unless a key has no JSON form.
///
/// Equal keys give one entry, with the last value and at the first place, as in a Python dict.
pub fn arranged<N: Node>(object: &N, sort: bool) -> Result<impl Iterator<Item = (N, N)>> {
    let entries = room::collect(object.entries());
    let (mut keys, mut integers) = (room::with_capacity(entries.len()), 0);
    for (place, (key, _)) in entries.iter().enumerate() {
        let key = key.view();
        integers += usize::from(!matches!(key, View::Str(_)));
        keys.push((text_of(key).ok_or_else(invalid_key)?, Reverse(place)));
    }
    // A stable sort would allocate, so places break ties.
    match integers {
        0 => keys.sort_unstable_by(|a, b| by_code_point(&a.0, &b.0).then(a.1.cmp(&b.1))),
        all if all == keys.len() => {
            keys.sort_unstable_by(|a, b| by_number(&a.0, &b.0).then(a.1.cmp(&b.1)))
        }
        _ => return Err(invalid_key()),
    }
    let equal_keys = keys.chunk_by(|a, b| a.0 == b.0);
    let mut places = room::collect(equal_keys.map(|run| (run[run.len() - 1].1.0, run[0].1.0)));
    drop(keys);
    if !sort {
        places.sort_unstable_by_key(|&(first, _)| (entries[first].0.place_in_text(), first));
    }
    Ok(places.into_iter().map(move |(_, last)| entries[last].clone()))
}

/// The text of a key that `arranged` or `is_sorted` has passed.
pub fn text(key: &impl Node) -> Cow<'_, str> {
    key.borrowed_text()
        .map(Cow::Borrowed)
        .or_else(|| text_of(key.view()))
        .expect("the key has a JSON form")
}

fn text_of(key: View<'_>) -> Option<Cow<'_, str>> {
    match key {
        View::Str(text) | View::BigInt(text) => Some(text),
        View::Int(number) => Some(room::string(itoa::Buffer::new().format(number)).into()),
        _ => None,
    }
}

/// UTF-8 sorts as its code points do. Most keys differ in their first byte, which saves a call.
#[inline]
fn by_code_point(a: &str, b: &str) -> Ordering {
    a.as_bytes().first().cmp(&b.as_bytes().first()).then_with(|| a.cmp(b))
}

/// Orders the decimal texts of two integers by value.
fn by_number(a: &str, b: &str) -> Ordering {
    let by_size = (a.len(), a).cmp(&(b.len(), b));
    match (a.starts_with('-'), b.starts_with('-')) {
        (false, false) => by_size,
        (true, true) => by_size.reverse(),
        (a_negative, b_negative) => b_negative.cmp(&a_negative),
    }
}

#[cold]
fn invalid_key() -> Error {
    let reason = "an object's keys must be all integers, or all strings without lone surrogates";
    Error::new(Code::InvalidObjectKey, reason)
}
