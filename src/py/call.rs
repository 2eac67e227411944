//! Runs the core for Python: errors become `vorq_fast.Error`, and large work lets go of the GIL.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{SystemTime, UNIX_EPOCH};

use pyo3::prelude::*;

use crate::error::{Code, Error, Result};

/// A call on fewer bytes keeps the GIL, since winning it back from a busy thread takes longer.
pub const LARGE: usize = 64 << 10;

mod python {
    pyo3::import_exception!(vorq_fast.errors, Error);
}

/// `index` is the place in a batch of the item at fault.
pub fn exception(error: &Error, index: Option<usize>) -> PyErr {
    let path = error.path().map(String::from);
    python::Error::new_err((error.code().name(), error.reason().to_owned(), path, index))
}

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        exception(&error, None)
    }
}

/// Turns a panic into an error.
pub fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(Error::new(Code::Internal, "a bug in vorq_fast: please report it")))
}

/// Runs work on about `size` bytes, detached if they are many.
pub fn run<T: Send>(
    py: Python<'_>,
    size: usize,
    work: impl FnOnce() -> Result<T> + Send,
) -> Result<T> {
    if size < LARGE { guarded(work) } else { py.detach(|| guarded(work)) }
}

/// Seconds since 1970.
pub fn clock() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs())
}
