//! Runs the core for Python: errors become `vorq_fast.Error`, and large work lets go of the GIL.

mod imports;

use std::cell::Cell;
use std::time::{SystemTime, UNIX_EPOCH};

use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;

pub use self::imports::{imports, prepare};
use crate::error::{Code, Error, Result};
pub use crate::json::room::recover as guarded;

/// A call on fewer bytes keeps the GIL, since winning it back from a busy thread takes longer.
pub const LARGE: usize = 64 << 10;

thread_local!(static CARRIED: Cell<Option<PyErr>> = const { Cell::new(None) });

/// Carries an exception that is no fault of the input, such as a `MemoryError` or Ctrl-C, through
/// code that returns our own errors. It ends a whole batch, and is raised as it was.
pub fn carry(exception: PyErr) -> Error {
    CARRIED.set(Some(exception));
    Error::new(Code::OutOfMemory, "Python could not go on")
}

/// Whether an error ends a batch even where refusals are returned in place.
pub fn is_fatal(error: &Error) -> bool {
    error.code() == Code::OutOfMemory
}

/// `index` is the place in a batch of the item at fault.
pub fn exception(error: &Error, index: Option<usize>) -> PyErr {
    if is_fatal(error) {
        return CARRIED.take().unwrap_or_else(|| PyMemoryError::new_err(()));
    }
    raised_as(&imports().error, error, index)
}

/// A refusal that is a `TypeError` too.
pub fn wrong_type(error: &Error) -> PyErr {
    raised_as(&imports().wrong_type, error, None)
}

// Made at once, because PyO3 lets go of the GIL to finish an exception that it has put off.
fn raised_as(class: &Py<PyAny>, error: &Error, index: Option<usize>) -> PyErr {
    let arguments = (error.code().name(), error.reason(), error.path(), index);
    Python::attach(|py| class.bind(py).call1(arguments).map_or_else(|e| e, PyErr::from_value))
}

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        exception(&error, None)
    }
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
