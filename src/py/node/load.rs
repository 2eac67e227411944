//! Makes Python objects from parsed text: those that `json.loads` would make.

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyInt};

use super::scalar::made;
use crate::error::Result;
use crate::json::{Document, Node, Value, View, room};
use crate::py::args::Any;
use crate::py::call::{carry, guarded};

/// How many keys are remembered, so that records share their keys' objects and hashes.
const KEYS: usize = 128;

pub fn load<'py>(py: Python<'py>, document: &Document<'_>) -> Result<Any<'py>> {
    guarded(|| Loader { py, keys: room::collect((0..KEYS).map(|_| None)) }.value(document.root()))
}

struct Loader<'d, 'py> {
    py: Python<'py>,
    keys: Vec<Option<(&'d str, Any<'py>)>>,
}

impl<'d, 'py> Loader<'d, 'py> {
    #[inline(always)]
    fn value(&mut self, value: Value<'d>) -> Result<Any<'py>> {
        if let Some(number) = value.small_int() {
            Ok(self.int(number))
        } else if value.is_array() {
            self.list(value)
        } else if value.is_object() {
            self.dict(value)
        } else if value.is_string() {
            Ok(self.string(value))
        } else if let Some(number) = value.float() {
            Ok(self.float(number))
        } else {
            self.scalar(value)
        }
    }

    #[inline(never)]
    fn scalar(&self, value: Value<'d>) -> Result<Any<'py>> {
        match value.view() {
            View::Bool(flag) => Ok(PyBool::new(self.py, flag).to_owned().into_any()),
            View::Int(number) => Ok(self.int(number)),
            View::BigInt(digits) => self.py.get_type::<PyInt>().call1((&*digits,)).map_err(carry),
            View::Float(number) => Ok(self.float(number)),
            View::Flawed(flaw) => Err(flaw.error()),
            _ => Ok(self.py.None().into_bound(self.py)),
        }
    }

    // These call CPython itself, because PyO3's constructors panic when memory runs out.

    #[inline(always)]
    fn float(&self, number: f64) -> Any<'py> {
        // SAFETY: the call gives a new reference, or null.
        unsafe { made(self.py, ffi::PyFloat_FromDouble(number)) }
    }

    #[inline(always)]
    fn int(&self, number: i64) -> Any<'py> {
        // SAFETY: the call gives a new reference, or null.
        unsafe { made(self.py, ffi::PyLong_FromLongLong(number)) }
    }

    #[inline(never)]
    fn string(&self, value: Value<'d>) -> Any<'py> {
        string(self.py, &value.string_bytes())
    }

    #[inline(never)]
    fn list(&mut self, array: Value<'d>) -> Result<Any<'py>> {
        let floats = array.floats().filter(|floats| floats.count() >= 8);
        let len = floats.as_ref().map_or_else(|| array.elements().count(), |all| all.count());
        // SAFETY: the call gives a new list with a place for each item, and each place is given
        // one reference. A list that is dropped early may have empty places.
        unsafe {
            let (list, mut filled) = (made(self.py, ffi::PyList_New(len as isize)), 0_isize);
            let mut append = |item: Any<'py>| {
                ffi::PyList_SET_ITEM(list.as_ptr(), filled, item.into_ptr());
                filled = filled.wrapping_add(1);
            };
            if let Some(floats) = floats {
                floats.for_each(|number| append(self.float(number)));
            } else {
                for item in array.elements() {
                    append(self.value(item)?);
                }
            }
            Ok(list)
        }
    }

    #[inline(never)]
    fn dict(&mut self, object: Value<'d>) -> Result<Any<'py>> {
        // SAFETY: the first call gives a new dict or null, and the second is given live objects.
        unsafe {
            let dict = made(self.py, ffi::PyDict_New());
            for (key, value) in object.members() {
                let (key, value) = (self.key(key), self.value(value)?);
                if ffi::PyDict_SetItem(dict.as_ptr(), key.as_ptr(), value.as_ptr()) != 0 {
                    return Err(carry(PyErr::fetch(self.py)));
                }
            }
            Ok(dict)
        }
    }

    #[inline(never)]
    fn key(&mut self, key: Value<'d>) -> Any<'py> {
        let Some(text) = key.plain_text() else { return self.string(key) };
        let slot = slot_of(text.as_bytes());
        if let Some((_, object)) = self.keys[slot].as_ref().filter(|(known, _)| *known == text) {
            return object.clone();
        }
        let object = self.string(key);
        self.keys[slot] = Some((text, object.clone()));
        object
    }
}

/// Any mix would do: two keys that share a slot only cost time.
fn slot_of(key: &[u8]) -> usize {
    let byte = |at: usize| u32::from(key.get(at).copied().unwrap_or_default());
    let len = key.len();
    let ends = byte(0) | byte(len / 2) << 8 | byte(len.wrapping_sub(2)) << 16;
    let mixed = (ends | byte(len.wrapping_sub(1)) << 24).wrapping_add(len as u32 * 7);
    (mixed.wrapping_mul(0x9e37_79b1) >> (u32::BITS - KEYS.ilog2())) as usize
}

/// A `str` of UTF-8 in which surrogates may have been let through.
#[inline]
pub fn string<'py>(py: Python<'py>, bytes: &[u8]) -> Any<'py> {
    let (start, len) = (bytes.as_ptr(), bytes.len() as isize);
    // SAFETY: each call gives a new reference, or null. A new ASCII string has room for `len`
    // bytes, which are filled before anything else can see it.
    unsafe {
        if !bytes.is_ascii() {
            let errors = c"surrogatepass".as_ptr();
            return made(py, ffi::PyUnicode_DecodeUTF8(start.cast(), len, errors));
        }
        let text = made(py, ffi::PyUnicode_New(len, 127));
        start.copy_to_nonoverlapping(ffi::PyUnicode_DATA(text.as_ptr()).cast(), bytes.len());
        text
    }
}
