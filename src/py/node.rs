//! A Python value as a `Node`. No Python code runs during a walk, so the value holds still.
#![allow(unsafe_code)]

use std::borrow::Cow;
use std::ptr::{null, null_mut};

use num_bigint::BigInt;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};

use crate::json::{Flaw, Gap, MAX_DIGITS, Node, View, mend, outline};

/// A node that holds its own reference, and so may outlive a walk.
#[derive(Clone)]
pub struct Object<'py>(pub Bound<'py, PyAny>);

impl Node for Object<'_> {
    fn view(&self) -> View<'_> {
        view(&self.0)
    }

    fn items(&self) -> impl Iterator<Item = Self> {
        walk(&self.0, |node| node.items().map(Still::keep).collect::<Vec<_>>()).into_iter()
    }

    fn entries(&self) -> impl Iterator<Item = (Self, Self)> {
        walk(&self.0, |node| {
            node.entries().map(|(key, value)| (key.keep(), value.keep())).collect::<Vec<_>>()
        })
        .into_iter()
    }

    fn identity(&self) -> Option<usize> {
        Some(self.0.as_ptr().addr())
    }
}

/// A node that borrows its reference from its parent, which saves counting it.
#[derive(Clone, Copy)]
pub struct Still<'a, 'py>(Borrowed<'a, 'py, PyAny>);

/// Lends `root` as a node. `work` must neither run Python code nor detach.
///
/// Then nothing can change the value or free a part of it: other threads wait for the GIL, and the
/// collector, whose finalizers an allocation could set off, is paused.
pub fn walk<'py, T>(root: &Bound<'py, PyAny>, work: impl FnOnce(&Still<'_, 'py>) -> T) -> T {
    struct Resume;
    impl Drop for Resume {
        fn drop(&mut self) {
            // SAFETY: the thread is still attached.
            unsafe { ffi::PyGC_Enable() };
        }
    }
    // SAFETY: `root` shows that the thread is attached.
    let _resume = (unsafe { ffi::PyGC_Disable() } == 1).then(|| Resume);
    work(&Still(root.as_borrowed()))
}

impl<'py> Still<'_, 'py> {
    fn keep(self) -> Object<'py> {
        Object(self.0.to_owned())
    }

    /// # Safety
    /// `child` is an item, key or value of this node.
    #[inline(always)]
    unsafe fn child(self, child: *mut ffi::PyObject) -> Self {
        // SAFETY: the parent holds a reference for as long as the walk lasts, which the lifetime
        // of a `Still` cannot exceed.
        Self(unsafe { Borrowed::from_ptr(self.0.py(), child) })
    }
}

impl Node for Still<'_, '_> {
    #[inline(always)]
    fn view(&self) -> View<'_> {
        view(&self.0)
    }

    #[inline(always)]
    fn items(&self) -> impl Iterator<Item = Self> {
        let (len, get): (_, unsafe extern "C" fn(_, _) -> _) = match self.0.cast::<PyList>() {
            Ok(list) => (list.len(), ffi::PyList_GetItem),
            Err(_) => (self.0.cast::<PyTuple>().map_or(0, |all| all.len()), ffi::PyTuple_GetItem),
        };
        let this = *self;
        // SAFETY: `get` fits the type, and the length cannot change during a walk.
        (0..len as isize).map(move |index| unsafe { this.child(get(this.0.as_ptr(), index)) })
    }

    #[inline(always)]
    fn entries(&self) -> impl Iterator<Item = (Self, Self)> {
        let (this, mut place) = (*self, 0);
        std::iter::from_fn(move || {
            let (mut key, mut value) = (null_mut(), null_mut());
            // SAFETY: the call takes any live object, and says 1 only with an entry of a dict.
            unsafe {
                (ffi::PyDict_Next(this.0.as_ptr(), &mut place, &mut key, &mut value) == 1)
                    .then(|| (this.child(key), this.child(value)))
            }
        })
    }

    #[inline(always)]
    fn borrowed_text(&self) -> Option<&str> {
        let exact = self.0.is_exact_instance_of::<PyString>();
        // SAFETY: the type was just checked.
        exact.then(|| unsafe { utf8(&self.0) })?
    }

    fn identity(&self) -> Option<usize> {
        Some(self.0.as_ptr().addr())
    }

    fn is_null(&self) -> bool {
        self.0.is_none()
    }
}

// What follows keeps to CPython's own calls. PyO3's error handling and its cached names set
// themselves up on first use, and let go of the GIL to do so, which a walk must never do.

/// An outline with its strings, unless one of them needs an escape or memory is short.
pub fn filled<'py>(outline: &[u8], gaps: &[Gap<Still<'_, 'py>>]) -> Option<Bound<'py, PyBytes>> {
    let (py, size) = (gaps.first()?.string.0.py(), outline::filled_size(outline, gaps));
    // SAFETY: given no source, the call makes new `bytes` with `size` unwritten bytes that nothing
    // else can see. They are returned only once `fill` has written them all.
    unsafe {
        let bytes = made(py, ffi::PyBytes_FromStringAndSize(null(), size as isize))?;
        let start = ffi::PyBytes_AsString(bytes.as_ptr()).cast();
        outline::fill(outline, gaps, std::slice::from_raw_parts_mut(start, size))?;
        Some(bytes.cast_into_unchecked())
    }
}

/// A subclass reads as its base value, so none of its methods is called.
#[inline(always)]
fn view<'a>(object: &'a Bound<'_, PyAny>) -> View<'a> {
    if object.is_exact_instance_of::<PyDict>() {
        View::Object
    } else if object.is_exact_instance_of::<PyList>() {
        View::Array
    } else {
        scalar_or_subclass(object)
    }
}

fn scalar_or_subclass<'a>(object: &'a Bound<'_, PyAny>) -> View<'a> {
    let pointer = object.as_ptr();
    // SAFETY: the pointer is live, and each reader is given the type that it asks for.
    unsafe {
        if object.is_none() {
            View::Null
        } else if object.is_exact_instance_of::<PyBool>() {
            View::Bool(pointer == ffi::Py_True())
        } else if object.is_instance_of::<PyInt>() {
            integer(object)
        } else if object.is_instance_of::<PyFloat>() {
            View::Float(ffi::PyFloat_AsDouble(pointer))
        } else if object.is_instance_of::<PyString>() {
            utf8(object).map_or_else(|| broken(object), |text| View::Str(Cow::Borrowed(text)))
        } else if object.is_instance_of::<PyDict>() {
            View::Object
        } else if object.is_instance_of::<PyList>() || object.is_instance_of::<PyTuple>() {
            View::Array
        } else {
            View::Flawed(Flaw::Type)
        }
    }
}

/// `None` for a string with lone surrogates.
///
/// # Safety
/// `text` is a `str`.
#[inline(always)]
unsafe fn utf8<'a>(text: &'a Bound<'_, PyAny>) -> Option<&'a str> {
    let mut len = 0;
    // SAFETY: a `str` keeps its UTF-8 form, `len` bytes long, for as long as it lives.
    unsafe {
        let bytes = ffi::PyUnicode_AsUTF8AndSize(text.as_ptr(), &mut len);
        if bytes.is_null() {
            ffi::PyErr_Clear();
            return None;
        }
        Some(str::from_utf8_unchecked(std::slice::from_raw_parts(bytes.cast(), len as usize)))
    }
}

/// Takes the result of a call that can only fail for want of memory.
///
/// # Safety
/// `result` is a new reference, or null.
unsafe fn made(py: Python<'_>, result: *mut ffi::PyObject) -> Option<Bound<'_, PyAny>> {
    // SAFETY: as the caller promises, and `py` shows that the thread is attached.
    unsafe {
        ffi::PyErr_Clear();
        Bound::from_owned_ptr_or_opt(py, result)
    }
}

/// # Safety
/// `text` is a `str`.
#[cold]
unsafe fn broken(text: &Bound<'_, PyAny>) -> View<'static> {
    let (codec, errors) = (c"utf-8".as_ptr(), c"surrogatepass".as_ptr());
    // SAFETY: the arguments are a `str` and two C strings, and the result is new `bytes`.
    unsafe {
        match made(text.py(), ffi::PyUnicode_AsEncodedString(text.as_ptr(), codec, errors)) {
            Some(bytes) => {
                View::BrokenStr(mend(bytes.cast_unchecked::<PyBytes>().as_bytes().into()))
            }
            None => View::Flawed(Flaw::Type),
        }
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
        let digits = hex.and_then(|hex| decimal(utf8(&hex)?));
        digits.map_or(View::Flawed(Flaw::LongInteger), |digits| View::BigInt(digits.into()))
    }
}

/// The decimal text of `0x…` or `-0x…`, unless it has too many digits.
fn decimal(hex: &str) -> Option<String> {
    let (sign, hex) = hex.split_once("0x").filter(|(_, hex)| hex.len() <= MAX_DIGITS)?;
    let digits = BigInt::parse_bytes(hex.as_bytes(), 16)?.to_string();
    (digits.len() <= MAX_DIGITS).then(|| format!("{sign}{digits}"))
}
