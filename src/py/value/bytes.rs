//! Makes `bytes` with one pass over their memory. PyO3's own ways zero it first, or panic without it.
#![allow(unsafe_code)]

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

/// New `bytes`, or a `MemoryError`.
pub fn bytes<'py>(py: Python<'py>, contents: &[u8]) -> PyResult<Bound<'py, PyBytes>> {
    // SAFETY: the call copies a live slice, and gives new `bytes` or sets an exception.
    unsafe {
        let made =
            ffi::PyBytes_FromStringAndSize(contents.as_ptr().cast(), contents.len() as isize);
        Ok(Bound::from_owned_ptr_or_err(py, made)?.cast_into_unchecked())
    }
}
