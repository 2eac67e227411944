//! The order of an object's keys in canonical JSON: strings by code point, or integers by value.

use std::borrow::Cow;
use std::cmp::{Ordering, Reverse};

use super::{Node, View, room};
use crate::error::{Code, Error, Result};

/// Whether an object's keys are distinct strings that come in order.
pub fn is_sorted<N: Node>(object: &N) -> bool {
    let mut keys = object.entries().map(|(key, _)| key);
    let Some(first) = keys.next().filter(|key| key.text().is_some()) else { return false };
    keys.try_fold(first, |last, key| {
        by_code_point(&last.text()?, &key.text()?).is_lt().then_some(key)
    })
    .is_some()
}

/// An object's entries in order, unless a key has no JSON form. Of equal keys, the last one stays.
pub fn sorted<N: Node>(object: &N) -> Result<impl Iterator<Item = (N, N)>> {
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
    keys.dedup_by(|later, first| later.0 == first.0);
    let places = room::collect(keys.into_iter().map(|(_, Reverse(place))| place));
    Ok(places.into_iter().map(move |place| entries[place].clone()))
}

/// The text of a key that `sorted` or `is_sorted` has passed.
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
pub fn by_code_point(a: &str, b: &str) -> Ordering {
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
