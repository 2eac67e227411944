//! Makes `bytes` with one pass over their memory. PyO3's own ways zero it first, or panic without it.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::json::{Framed, room};

/// Writing this many bytes takes long enough to let other threads run meanwhile.
const DETACHED: usize = 4 << 20;

/// New `bytes`, or a `MemoryError`.
pub fn bytes<'py>(py: Python<'py>, contents: &[u8]) -> PyResult<Bound<'py, PyBytes>> {
    // SAFETY: the call copies a live slice, and gives new `bytes` or sets an exception.
    unsafe {
        let made =
            ffi::PyBytes_FromStringAndSize(contents.as_ptr().cast(), contents.len() as isize);
        Ok(Bound::from_owned_ptr_or_err(py, made)?.cast_into_unchecked())
    }
}

impl<'py> IntoPyObject<'py> for Framed {
    type Target = PyBytes;
    type Output = Bound<'py, PyBytes>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        let size = self.size();
        // SAFETY: given no source, the call makes new `bytes` with `size` unwritten bytes that
        // nothing else can see. They are returned only once `fill` has written them all.
        unsafe {
            let made = ffi::PyBytes_FromStringAndSize(std::ptr::null(), size as isize);
            let bytes = Bound::from_owned_ptr_or_err(py, made)?.cast_into_unchecked();
            let out = std::slice::from_raw_parts_mut(ffi::PyBytes_AsString(made).cast(), size);
            if size < DETACHED {
                fill(self, out)
            } else {
                py.detach(|| fill(self, out))
            };
            Ok(bytes)
        }
    }
}

fn fill(framed: Framed, mut out: &mut [MaybeUninit<u8>]) {
    room::map_pages(out);
    framed.fill_in_pieces(|length| {
        let piece = out.split_off_mut(..length).expect("the room is exact");
        piece.fill(MaybeUninit::new(0));
        // SAFETY: each byte was just written.
        unsafe { &mut *(std::ptr::from_mut(piece) as *mut [u8]) }
    });
    assert!(out.is_empty());
}
