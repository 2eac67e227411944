//! Reads Python's scalars. A subclass reads as its base value, as it does in `json.dumps`.
//!
//! This keeps to CPython's own calls: PyO3's error handling can let go of the GIL, which a walk
//! must never do.

use std::borrow::Cow;

use num_bigint::BigInt;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyFloat, PyInt, PyString};

use crate::json::{Flaw, MAX_DIGITS, View, mend, room};

/// Anything but a scalar is flawed, and `on_flaw` is called.
///
/// # Safety
/// If `object` is a `str`, it is held still.
pub unsafe fn view<'a>(object: &'a Bound<'_, PyAny>, on_flaw: impl FnOnce()) -> View<'a> {
    let pointer = object.as_ptr();
    // SAFETY: the pointer is live, and each reader is given the type that it asks for.
    unsafe {
        if object.is_none() {
            View::Null
        } else if object.is_exact_instance_of::<PyBool>() {
            View::Bool(pointer == ffi::Py_True())
        } else if object.is_instance_of::<PyInt>() {
            integer(object)
        } else if object.is_instance_of::<PyString>() {
            utf8(object).map_or_else(|| broken(object), |text| View::Str(Cow::Borrowed(text)))
        } else if object.is_instance_of::<PyFloat>() {
            View::Float(ffi::PyFloat_AsDouble(pointer))
        } else {
            on_flaw();
            View::Flawed(Flaw::Type)
        }
    }
}

/// `None` for a string with lone surrogates.
///
/// # Safety
/// `text` is a `str`, and the value is held still.
#[inline(always)]
pub unsafe fn utf8<'a>(text: &'a Bound<'_, PyAny>) -> Option<&'a str> {
    let mut len = 0;
    // SAFETY: a `str` keeps its UTF-8 form, `len` bytes long, for as long as it lives.
    unsafe {
        let bytes = ffi::PyUnicode_AsUTF8AndSize(text.as_ptr(), &mut len);
        if bytes.is_null() {
            let short_of_memory = ffi::PyErr_ExceptionMatches(ffi::PyExc_MemoryError) == 1;
            ffi::PyErr_Clear();
            return if short_of_memory { room::exhausted() } else { None };
        }
        Some(str::from_utf8_unchecked(std::slice::from_raw_parts(bytes.cast(), len as usize)))
    }
}

/// Takes the result of a call that can only fail for want of memory.
///
/// # Safety
/// `result` is a new reference, or null.
pub unsafe fn made(py: Python<'_>, result: *mut ffi::PyObject) -> Bound<'_, PyAny> {
    // SAFETY: as the caller promises, and `py` shows that the thread is attached.
    unsafe {
        Bound::from_owned_ptr_or_opt(py, result).unwrap_or_else(|| {
            ffi::PyErr_Clear();
            room::exhausted()
        })
    }
}

/// # Safety
/// `text` is a `str`.
#[cold]
unsafe fn broken(text: &Bound<'_, PyAny>) -> View<'static> {
    let (codec, errors) = (c"utf-8".as_ptr(), c"surrogatepass".as_ptr());
    // SAFETY: the arguments are a `str` and two C strings, and the result is new `bytes`.
    unsafe {
        let bytes = made(text.py(), ffi::PyUnicode_AsEncodedString(text.as_ptr(), codec, errors));
        View::BrokenStr(mend(room::copy(bytes.cast_unchecked::<PyBytes>().as_bytes())))
    }
}

/// # Safety
/// `number` is an `int`.
unsafe fn integer(number: &Bound<'_, PyAny>) -> View<'static> {
    let mut overflow = 0;
    // SAFETY: given an `int`, neither call runs Python code, and the second makes a new `str`.
    unsafe {
        let small = ffi::PyLong_AsLongLongAndOverflow(number.as_ptr(), &mut overflow);
        if overflow == 0 {
            return View::Int(small);
        }
        // Python's decimal conversion can run signal handlers and obeys a global limit.
        let hex = made(number.py(), ffi::PyNumber_ToBase(number.as_ptr(), 16));
        let digits = utf8(&hex).and_then(decimal);
        digits.map_or(View::Flawed(Flaw::LongInteger), |digits| View::BigInt(digits.into()))
    }
}

/// The decimal text of `0x…` or `-0x…`, unless it has too many digits.
fn decimal(hex: &str) -> Option<String> {
    let (sign, hex) = hex.split_once("0x").filter(|(_, hex)| hex.len() <= MAX_DIGITS)?;
    let digits = BigInt::parse_bytes(hex.as_bytes(), 16)?.to_string();
    (digits.len() <= MAX_DIGITS).then(|| format!("{sign}{digits}"))
}
