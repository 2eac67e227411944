//! A Python value as a `Node`. No Python code runs during a walk, so the value holds still.

use std::borrow::Cow;

use num_bigint::BigInt;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};
use pyo3::{ffi, intern};

use crate::json::{Entries, Flaw, MAX_DIGITS, Node, View, mend};

#[derive(Clone)]
pub struct Object<'py>(pub Bound<'py, PyAny>);

impl Node for Object<'_> {
    #[inline]
    fn view(&self) -> View<'_> {
        let object = &self.0;
        if let Ok(text) = object.cast_exact::<PyString>() {
            string(text)
        } else if object.is_exact_instance_of::<PyDict>() {
            View::Object
        } else if object.is_exact_instance_of::<PyList>() {
            View::Array
        } else {
            other(object)
        }
    }

    fn items(&self) -> impl Iterator<Item = Self> {
        let mut list = self.0.cast::<PyList>().ok().map(|list| list.iter());
        let tuple = list.is_none().then(|| self.0.cast::<PyTuple>().ok()).flatten();
        let mut tuple = tuple.map(|tuple| tuple.iter());
        std::iter::from_fn(move || match &mut list {
            Some(list) => list.next().map(Object),
            None => tuple.as_mut()?.next().map(Object),
        })
    }

    #[inline]
    fn entries(&self) -> Entries<Self> {
        let mut entries = Entries::new();
        if let Ok(dict) = self.0.cast::<PyDict>() {
            entries.extend(dict.iter().map(|(key, value)| (Object(key), Object(value))));
        }
        entries
    }

    fn identity(&self) -> Option<usize> {
        Some(self.0.as_ptr().addr())
    }

    fn is_null(&self) -> bool {
        self.0.is_none()
    }
}

/// A subclass reads as its base value, so none of its methods is called.
fn other<'a>(object: &'a Bound<'_, PyAny>) -> View<'a> {
    if object.is_none() {
        View::Null
    } else if let Ok(flag) = object.cast_exact::<PyBool>() {
        View::Bool(flag.is_true())
    } else if let Ok(number) = object.cast::<PyInt>() {
        integer(number)
    } else if let Ok(number) = object.cast::<PyFloat>() {
        View::Float(number.value())
    } else if let Ok(text) = object.cast::<PyString>() {
        string(text)
    } else if object.is_instance_of::<PyDict>() {
        View::Object
    } else if object.is_instance_of::<PyList>() || object.is_instance_of::<PyTuple>() {
        View::Array
    } else {
        View::Flawed(Flaw::Type)
    }
}

#[inline]
fn string<'a>(text: &'a Bound<'_, PyString>) -> View<'a> {
    match text.to_str() {
        Ok(text) => View::Str(Cow::Borrowed(text)),
        Err(_) => broken(text).map_or(View::Flawed(Flaw::Type), View::BrokenStr),
    }
}

#[cold]
fn broken(text: &Bound<'_, PyString>) -> PyResult<String> {
    let py = text.py();
    let encoded = py
        .get_type::<PyString>()
        .call_method1(intern!(py, "encode"), (text, "utf-8", "surrogatepass"))?;
    Ok(mend(encoded.cast::<PyBytes>()?.as_bytes().to_vec()))
}

#[allow(unsafe_code)]
fn integer(number: &Bound<'_, PyInt>) -> View<'static> {
    let mut overflow = 0;
    // SAFETY: the pointer is a live int, for which this call neither raises nor runs Python code.
    let small = unsafe { ffi::PyLong_AsLongLongAndOverflow(number.as_ptr(), &mut overflow) };
    if overflow == 0 {
        return View::Int(small);
    }
    // Python's decimal conversion can run signal handlers and obeys a global limit; hex does neither.
    // SAFETY: the pointer is a live int, and the call returns a new reference or null.
    let hex = unsafe {
        Bound::from_owned_ptr_or_err(number.py(), ffi::PyNumber_ToBase(number.as_ptr(), 16))
    };
    let digits = hex.ok().and_then(|hex| decimal(hex.cast::<PyString>().ok()?.to_str().ok()?));
    digits.map_or(View::Flawed(Flaw::LongInteger), |digits| View::BigInt(digits.into()))
}

/// The decimal text of `0x…` or `-0x…`, unless it has too many digits.
fn decimal(hex: &str) -> Option<String> {
    let (sign, hex) = hex.split_once("0x").filter(|(_, hex)| hex.len() <= MAX_DIGITS)?;
    let digits = BigInt::parse_bytes(hex.as_bytes(), 16)?.to_string();
    (digits.len() <= MAX_DIGITS).then(|| format!("{sign}{digits}"))
}
