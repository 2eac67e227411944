//! Keeps Python code from running while a value is read.
//!
//! Other threads wait for the GIL. That leaves two ways in: the finalizers that an allocation can
//! set off, and a replaced "strict" error handler, which encoding a lone surrogate would call.

use pyo3::ffi;
use pyo3::prelude::*;

use super::scalar::made;
use crate::json::room;
use crate::py::call::imports;

/// Until it is dropped, the collector is paused and the "strict" handler is Python's own.
pub struct Hold<'py> {
    collecting: bool,
    replaced: Option<Bound<'py, PyAny>>,
}

impl<'py> Hold<'py> {
    pub fn new(py: Python<'py>) -> Self {
        let own = imports().strict.as_ptr();
        // SAFETY: `py` shows that the thread is attached. The lookup gives a new reference, since
        // the name is always registered, and neither call runs Python code.
        unsafe {
            let mut hold = Self { collecting: ffi::PyGC_Disable() == 1, replaced: None };
            let handler = made(py, ffi::PyCodec_LookupError(c"strict".as_ptr()));
            if handler.as_ptr() != own {
                if ffi::PyCodec_RegisterError(c"strict".as_ptr(), own) != 0 {
                    ffi::PyErr_Clear();
                    room::exhausted();
                }
                hold.replaced = Some(handler);
            }
            hold
        }
    }
}

impl Drop for Hold<'_> {
    fn drop(&mut self) {
        // SAFETY: the thread is still attached, and the handler is a live callable.
        unsafe {
            if let Some(handler) = &self.replaced
                && ffi::PyCodec_RegisterError(c"strict".as_ptr(), handler.as_ptr()) != 0
            {
                ffi::PyErr_Clear();
            }
            if self.collecting {
                ffi::PyGC_Enable();
            }
        }
    }
}
