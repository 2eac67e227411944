//! Reads Python's scalars. A subclass reads as its base value, as it does in `json.dumps`.
//!
//! This keeps to CPython's own calls: PyO3's error handling can let go of the GIL, which a walk
//! must never do.

use std::borrow::Cow;

use num_bigint::BigInt;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyFloat, PyInt, PyString};

use super::layout;
use crate::json::{Flaw, MAX_DIGITS, View, mend, room};

/// Anything but a scalar is flawed, and `on_flaw` is called.
pub fn view<'a>(object: &'a Bound<'_, PyAny>, on_flaw: impl FnOnce()) -> View<'a> {
    if let Ok(text) = object.cast::<PyString>() {
        utf8(text).map_or_else(|| broken(text), |text| View::Str(Cow::Borrowed(text)))
    } else if object.is_none() {
        View::Null
    } else if let Ok(flag) = object.cast_exact::<PyBool>() {
        View::Bool(flag.is_true())
    } else if let Ok(number) = object.cast::<PyInt>() {
        integer(number)
    } else if let Ok(number) = object.cast::<PyFloat>() {
        View::Float(number.value())
    } else {
        on_flaw();
        View::Flawed(Flaw::Type)
    }
}

/// `None` for a string with lone surrogates.
#[inline(always)]
pub fn utf8<'a>(text: &'a Bound<'_, PyString>) -> Option<&'a str> {
    // SAFETY: the string lives for as long as its reference.
    unsafe { layout::utf8(text.as_ptr()) }.or_else(|| make_utf8(text.as_borrowed()))
}

#[inline(never)]
fn make_utf8<'a>(text: Borrowed<'a, '_, PyString>) -> Option<&'a str> {
    let mut len = 0;
    // SAFETY: a `str` keeps its UTF-8 form, `len` bytes long, for as long as it lives.
    (!has_surrogates(&text)).then(|| unsafe {
        let bytes = ffi::PyUnicode_AsUTF8AndSize(text.as_ptr(), &mut len);
        if bytes.is_null() {
            out_of_memory(text.py());
        }
        str::from_utf8_unchecked(std::slice::from_raw_parts(bytes.cast(), len as usize))
    })
}

/// Encoding a surrogate would call the "strict" error handler, which a program can replace, and make
/// an exception, which can set off the collector. Either would run Python code, so we look first.
pub fn has_surrogates(text: &Bound<'_, PyString>) -> bool {
    fn among<T: Copy + Into<u32>>(units: &[T]) -> bool {
        units.iter().fold(false, |found, &unit| found | (unit.into() & !0x7ff == 0xd800))
    }
    // SAFETY: once its length has been taken, a `str` has that many units of its kind.
    unsafe {
        let len = usize::try_from(ffi::PyUnicode_GetLength(text.as_ptr()));
        let len = len.unwrap_or_else(|_| out_of_memory(text.py()));
        let units = || ffi::PyUnicode_DATA(text.as_ptr());
        match ffi::PyUnicode_KIND(text.as_ptr()) {
            ffi::PyUnicode_2BYTE_KIND => {
                among::<u16>(std::slice::from_raw_parts(units().cast(), len))
            }
            ffi::PyUnicode_4BYTE_KIND => {
                among::<u32>(std::slice::from_raw_parts(units().cast(), len))
            }
            _ => false,
        }
    }
}

#[cold]
fn out_of_memory(_attached: Python<'_>) -> ! {
    // SAFETY: the thread is attached.
    unsafe { ffi::PyErr_Clear() };
    room::exhausted()
}

/// Takes the result of a call that can only fail for want of memory.
///
/// # Safety
/// `result` is a new reference, or null.
#[inline(always)]
pub unsafe fn made(py: Python<'_>, result: *mut ffi::PyObject) -> Bound<'_, PyAny> {
    // SAFETY: as the caller promises.
    unsafe { Bound::from_owned_ptr_or_opt(py, result) }.unwrap_or_else(|| out_of_memory(py))
}

#[cold]
fn broken(text: &Bound<'_, PyString>) -> View<'static> {
    let (codec, errors) = (c"utf-8".as_ptr(), c"surrogatepass".as_ptr());
    // SAFETY: the arguments are a `str` and two C strings, and the result is new `bytes`.
    unsafe {
        let bytes = made(text.py(), ffi::PyUnicode_AsEncodedString(text.as_ptr(), codec, errors));
        View::BrokenStr(mend(room::copy(bytes.cast_unchecked::<PyBytes>().as_bytes())))
    }
}

fn integer(number: &Bound<'_, PyInt>) -> View<'static> {
    let mut overflow = 0;
    // SAFETY: given an `int`, neither call runs Python code, and the second makes a new `str`.
    unsafe {
        let small = ffi::PyLong_AsLongLongAndOverflow(number.as_ptr(), &mut overflow);
        if overflow == 0 {
            return View::Int(small);
        }
        // Python's decimal conversion can run signal handlers and obeys a global limit.
        let hex = made(number.py(), ffi::PyNumber_ToBase(number.as_ptr(), 16));
        let digits = utf8(hex.cast_unchecked()).and_then(decimal);
        digits.map_or(View::Flawed(Flaw::LongInteger), |digits| View::BigInt(digits.into()))
    }
}

/// The decimal text of `0x…` or `-0x…`, unless it has too many digits.
fn decimal(hex: &str) -> Option<String> {
    let (sign, hex) = hex.split_once("0x").filter(|(_, hex)| hex.len() <= MAX_DIGITS)?;
    let digits = BigInt::parse_bytes(hex.as_bytes(), 16)?.to_string();
    (digits.len() <= MAX_DIGITS).then(|| format!("{sign}{digits}"))
}
