//! Reads a `str`, an `int` or a `dict` in place, as the inline functions of CPython's headers do.
//!
//! That is done for the builds whose layouts are known: CPython 3.11 to 3.14 with the GIL. On any
//! other, the readers say `None`, and their callers make a call.

use pyo3::exceptions::PyImportError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyInt, PyString};

const KNOWN: bool =
    cfg!(all(target_endian = "little", not(any(Py_3_15, Py_GIL_DISABLED, PyPy, GraalPy))));

/// The bits of a string's state.
const COMPACT: u32 = 1 << 5;
const ASCII: u32 = 1 << 6;

const DIGIT_BITS: u32 = 30;

#[repr(C)]
struct Int {
    object: ffi::PyObject,
    /// The number of digits, with the sign. From 3.12 on, the three low bits hold the sign.
    size: isize,
    /// Lowest first. Zero has room for one too.
    digits: [u32; 0],
}

/// The head of a dict's table. Its indices follow, and then its entries.
#[repr(C)]
struct DictKeys {
    references: isize,
    log2_size: u8,
    log2_index_bytes: u8,
    kind: u8,
    version: u32,
    usable: isize,
    entries: isize,
}

/// The kind of table whose keys are all of type `str`, and whose entries are a key and a value.
const STRING_KEYS: u8 = 1;

/// The entries of a dict whose keys are strings, and from which none has been deleted.
///
/// # Safety
/// `dict` is a `dict`, which lives and does not change for `'a`.
#[inline(always)]
pub unsafe fn entries<'a>(dict: *mut ffi::PyObject) -> Option<&'a [[*mut ffi::PyObject; 2]]> {
    if !KNOWN {
        return None;
    }
    // SAFETY: a dict has this layout. A table that has as many entries as the dict has no holes.
    unsafe {
        let dict = dict.cast::<ffi::PyDictObject>();
        if (*dict).ma_used == 0 {
            // Empty dicts share a table that has no aligned place for entries.
            return Some(&[]);
        }
        let keys = (*dict).ma_keys.cast::<DictKeys>();
        ((*keys).kind == STRING_KEYS && (*keys).entries == (*dict).ma_used).then(|| {
            let first = keys.add(1).byte_add(1_usize.wrapping_shl((*keys).log2_index_bytes.into()));
            std::slice::from_raw_parts(first.cast(), (*dict).ma_used as usize)
        })
    }
}

/// The UTF-8 of a string that is ASCII, or that has made it before.
///
/// # Safety
/// `text` is a `str`, which lives for `'a`.
#[inline(always)]
pub unsafe fn utf8<'a>(text: *mut ffi::PyObject) -> Option<&'a str> {
    if !KNOWN {
        return None;
    }
    let (ascii, compact) =
        (text.cast::<ffi::PyASCIIObject>(), text.cast::<ffi::PyCompactUnicodeObject>());
    // SAFETY: a compact ASCII string has its bytes after the short header. Every other has the
    // longer header, whose UTF-8 is null, or valid and unchanging.
    unsafe {
        let (bytes, len) = if (*ascii).state & (COMPACT | ASCII) == COMPACT | ASCII {
            (ascii.add(1).cast::<u8>(), (*ascii).length)
        } else if (*compact).utf8.is_null() {
            return None;
        } else {
            ((*compact).utf8.cast(), (*compact).utf8_length)
        };
        Some(str::from_utf8_unchecked(std::slice::from_raw_parts(bytes, len as usize)))
    }
}

/// The value of an integer of up to 60 bits.
///
/// # Safety
/// `number` is a live `int`.
#[inline(always)]
pub unsafe fn int(number: *mut ffi::PyObject) -> Option<i64> {
    if !KNOWN {
        return None;
    }
    // SAFETY: an `int` has this layout, with as many digits as it says and one at least.
    unsafe {
        let number = number.cast::<Int>();
        let (size, digits) = ((*number).size, (&raw const (*number).digits).cast::<u32>());
        // Zero and the positive numbers of one digit share a path.
        let count = if cfg!(Py_3_12) { size >> 3 } else { size };
        if (0..=1).contains(&count) && (!cfg!(Py_3_12) || size & 2 == 0) {
            return Some((*digits & (count as u32).wrapping_neg()).into());
        }
        let sign = if cfg!(Py_3_12) { 1 - (size as i64 & 3) } else { size.signum() as i64 };
        let low = i64::from(*digits);
        match count.unsigned_abs() {
            1 => Some(sign.wrapping_mul(low)),
            2 => Some(sign.wrapping_mul(i64::from(*digits.add(1)) << DIGIT_BITS | low)),
            _ => None,
        }
    }
}

/// Refuses an interpreter that was built with other layouts, such as digits of 15 bits.
pub fn check(py: Python<'_>) -> PyResult<()> {
    let (number, text) = (PyInt::new(py, -70_000), PyString::new(py, "ASCII"));
    let dict = PyDict::new(py);
    dict.set_item(&text, &number)?;
    // SAFETY: each reader is given its type, and nothing else has the dict.
    let read = unsafe { (int(number.as_ptr()), utf8(text.as_ptr()), entries(dict.as_ptr())) };
    if KNOWN && read != (Some(-70_000), Some("ASCII"), Some(&[[text.as_ptr(), number.as_ptr()]])) {
        return Err(PyImportError::new_err("vorq_fast does not know this Python's object layout"));
    }
    Ok(())
}
