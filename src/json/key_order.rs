//! The order of an object's keys in canonical JSON: strings by code point, or integers by value.

use std::borrow::Cow;
use std::cmp::Ordering;

use super::{Node, View, room};
use crate::error::{Code, Error, Result};

/// Whether an object's keys are distinct strings that come in order.
#[inline(never)]
pub fn is_sorted<N: Node>(object: &N) -> bool {
    let mut keys = object.entries().map(|(key, _)| key);
    let Some(first) = keys.next().filter(|key| key.text().is_some()) else { return false };
    keys.try_fold(first, |last, key| {
        by_code_point(&last.text()?, &key.text()?).is_lt().then_some(key)
    })
    .is_some()
}

/// An object's entries, unless a key has no JSON form.
#[inline(never)]
pub fn entries<N: Node>(object: &N) -> Result<Vec<(N, N)>> {
    let (mut count, mut integers) = (0, 0);
    for (key, _) in object.entries() {
        match key.view() {
            View::Str(_) => {}
            View::Int(_) | View::BigInt(_) => integers += 1,
            _ => return Err(invalid_key()),
        }
        count += 1;
    }
    if integers != 0 && integers != count {
        return Err(invalid_key());
    }
    let mut entries = room::with_capacity(count);
    entries.extend(object.entries());
    Ok(entries)
}

/// The members for what `entries` gave, in order. Of equal keys, the last one stays.
#[inline(never)]
pub fn sorted<N: Node>(entries: &[(N, N)]) -> Vec<(Cow<'_, str>, &N)> {
    let (mut members, mut integers) = (room::with_capacity(entries.len()), false);
    for (key, value) in entries {
        let key = key.view();
        integers = !matches!(key, View::Str(_));
        members.push(match key {
            View::Str(text) | View::BigInt(text) => (text, value),
            View::Int(number) => (room::string(itoa::Buffer::new().format(number)).into(), value),
            _ => unreachable!("the keys were checked"),
        });
    }
    // A stable sort would allocate. The values stand in one slice, so their addresses give their order.
    members.sort_unstable_by(|(a, first), (b, second)| {
        let by_key = if integers { by_number(a, b) } else { by_code_point(a, b) };
        by_key.then_with(|| std::ptr::from_ref(*second).cmp(&std::ptr::from_ref(*first)))
    });
    members.dedup_by(|later, first| later.0 == first.0);
    members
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
