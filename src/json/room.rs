//! Memory that grows with the input. When there is none, the call ends and the process lives on.
//!
//! Rust's own collections abort when an allocation fails. These functions unwind instead, as far as
//! `recover`, so that a writer need not return a result for each byte.

mod pages;

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

pub use self::pages::{announce, map_pages};
use crate::error::{Code, Error, Result};

struct Exhausted;

/// Ends the work that `recover` is running. No panic hook runs, so nothing is printed.
#[cold]
pub fn exhausted() -> ! {
    resume_unwind(Box::new(Exhausted))
}

/// Runs `work`, and turns a want of memory or a panic into an error.
pub fn recover<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|cause| {
        Err(match cause.is::<Exhausted>() {
            true => Error::new(Code::OutOfMemory, "there is not enough memory"),
            false => Error::new(Code::Internal, "a bug in vorq_fast: please report it"),
        })
    })
}

/// Makes room for `more` items.
#[inline(always)]
pub fn reserve<T>(items: &mut Vec<T>, more: usize) {
    // As a loop, this tells the compiler that there is room afterwards.
    while items.spare_capacity_mut().len() < more {
        grow(items, more);
    }
}

#[cold]
#[inline(never)]
fn grow<T>(items: &mut Vec<T>, more: usize) {
    items.try_reserve(more).unwrap_or_else(|_| exhausted());
}

pub fn with_capacity<T>(capacity: usize) -> Vec<T> {
    let mut items = Vec::new();
    items.try_reserve_exact(capacity).unwrap_or_else(|_| exhausted());
    items
}

#[inline(always)]
pub fn push<T>(items: &mut Vec<T>, item: T) {
    reserve(items, 1);
    items.push(item);
}

pub fn collect<T>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut all = Vec::new();
    items.into_iter().for_each(|item| push(&mut all, item));
    all
}

/// The parts, one after another.
pub fn concat(parts: &[&[u8]]) -> Vec<u8> {
    let mut all = with_capacity(parts.iter().map(|part| part.len()).sum());
    map_pages(all.spare_capacity_mut());
    parts.iter().for_each(|part| all.extend_from_slice(part));
    all
}

pub fn copy(bytes: &[u8]) -> Vec<u8> {
    concat(&[bytes])
}

pub fn string(text: &str) -> String {
    let mut owned = String::new();
    owned.try_reserve_exact(text.len()).unwrap_or_else(|_| exhausted());
    owned + text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_allocation_is_an_error() {
        let refused = recover(|| Ok(with_capacity::<u8>(1 << 62)));
        assert_eq!(refused.unwrap_err().code(), Code::OutOfMemory);
    }
}
