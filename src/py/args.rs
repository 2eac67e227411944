//! Reads arguments. A bad one is a `vorq_fast.Error` that names it and never shows it.

mod json;

use std::ops::Deref;

use pyo3::PyClass;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::pyclass::boolean_struct::True;
use pyo3::types::{PyByteArray, PyBytes, PyMemoryView};

pub(super) use self::json::read_json;
pub use self::json::{Json, Pending};
use super::call::{self, carry, imports};
use super::node::Object;
use crate::error::{Error, Result};
use crate::json::Node;
use crate::json::field::{Field, loose_hex};
use crate::money::usd::{self, MAX_DECIMALS};
use crate::rules::Rules;
use crate::units::{Hints, Shape};

pub type Any<'py> = Bound<'py, PyAny>;

/// An argument that is `None` by default.
pub type Arg<'a, 'py> = Option<&'a Any<'py>>;

/// USDC's.
const DEFAULT_DECIMALS: u8 = 6;

pub fn field<'n, 'py>(name: &'n str, value: &Any<'py>) -> Field<'n, Object<'py>> {
    Field::new(name, Some(Object(value.clone())))
}

pub fn optional<'n, 'py, T>(
    name: &'n str,
    value: Arg<'_, 'py>,
    read: impl FnOnce(&Field<'n, Object<'py>>) -> Result<T>,
) -> Result<Option<T>> {
    value.map(|value| read(&field(name, value))).transpose()
}

/// One of our frozen classes.
pub trait Class: PyClass<Frozen = True> + Sync {}
impl<T: PyClass<Frozen = True> + Sync> Class for T {}

/// An argument of one of our classes. The error for any other type calls the argument by the last
/// word of the class's name: `ask` for an `Ask`, and `key` for a `BoxKey`.
pub struct Ours<'a, T> {
    value: &'a T,
}

impl<'a, T> Ours<'a, T> {
    pub fn get(self) -> &'a T {
        self.value
    }
}

impl<T> Clone for Ours<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Ours<'_, T> {}

impl<T> Deref for Ours<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.get()
    }
}

impl<'a, 'py, T: Class> FromPyObject<'a, 'py> for Ours<'a, T> {
    type Error = PyErr;

    fn extract(value: Borrowed<'a, 'py, PyAny>) -> PyResult<Self> {
        value.cast::<T>().map(|value| Self { value: value.get() }).map_err(|_| {
            let class = <T as PyClass>::NAME;
            let word = &class[class.rfind(char::is_uppercase).unwrap_or(0)..];
            call::wrong_type(&not_ours::<T>(&word.to_lowercase(), &value))
        })
    }
}

/// As `Ours`, for an argument of any name.
pub fn ours<'a, T: Class>(name: &str, value: &'a Any<'_>) -> PyResult<&'a T> {
    value.cast().map(Bound::get).map_err(|_| call::wrong_type(&not_ours::<T>(name, value)))
}

pub fn not_ours<T: PyClass>(name: &str, value: &Any<'_>) -> Error {
    let given = value.get_type().fully_qualified_name().map(|given| format!(", not {given}"));
    let class = <T as PyClass>::NAME;
    Error::field(name, format!("must be a vorq_fast.{class}{}", given.unwrap_or_default()))
}

/// The contents of `bytes`, or a copy of those of a `bytearray` or `memoryview`.
pub fn bytes_of(value: &Any<'_>) -> Result<Option<PyBackedBytes>> {
    if !value.is_instance_of::<PyByteArray>() && !value.is_instance_of::<PyMemoryView>() {
        return Ok(value.cast::<PyBytes>().ok().map(|bytes| bytes.clone().into()));
    }
    match value.py().get_type::<PyBytes>().call1((value,)) {
        Ok(copy) => bytes_of(&copy),
        // A view that has been released.
        Err(error) if error.is_instance_of::<PyValueError>(value.py()) => Ok(None),
        Err(error) => Err(carry(error)),
    }
}

pub fn bytes(name: &str, value: &Any<'_>) -> Result<PyBackedBytes> {
    bytes_of(value)?.ok_or_else(|| Error::field(name, "must be bytes"))
}

/// Exactly `K` bytes, as they are or in hex.
pub fn fixed<const K: usize>(name: &str, value: &Any<'_>) -> Result<[u8; K]> {
    let bytes = bytes_of(value)?;
    field(name, value).read(format_args!("{K} bytes, or their hex"), |node| match bytes {
        Some(bytes) => bytes[..].try_into().ok(),
        None => loose_hex(&node.text()?),
    })
}

pub fn decimals(value: Arg<'_, '_>) -> Result<u8> {
    let decimals = optional("decimals", value, |field| field.int(0..=MAX_DECIMALS))?;
    Ok(decimals.unwrap_or(DEFAULT_DECIMALS))
}

pub fn rules(value: Arg<'_, '_>) -> Result<Option<Rules>> {
    optional("rules", value, |field| Rules::parse(&field.text()?))
}

pub fn shape(name: &str, value: &Any<'_>) -> Result<Shape> {
    field(name, value).read(r#""text", "image" or "video""#, |node| Shape::parse(&node.text()?))
}

pub fn hints(units_out: Arg<'_, '_>, expect: Arg<'_, '_>) -> Result<Hints> {
    Ok(Hints {
        units_out: optional("units_out", units_out, Field::u32)?,
        expect: expect.map(|expect| shape("expect", expect)).transpose()?,
    })
}

/// The text of a `str` or a `Decimal`, for the USD grammar to judge.
pub fn usd_text(name: &str, value: &Any<'_>) -> Result<String> {
    let text = Object(value.clone()).text().map(String::from);
    text.or_else(|| decimal_text(value).ok()?).ok_or_else(|| usd::not_usd().at(name))
}

fn decimal_text(value: &Any<'_>) -> PyResult<Option<String>> {
    // A far exponent would be written out in full, and no amount has one.
    let plain = value.is_instance(imports().decimal.bind(value.py()))?
        && value.call_method0("adjusted")?.extract::<i8>().is_ok();
    plain.then(|| value.call_method1("__format__", ("f",))?.extract()).transpose()
}

pub fn usd(name: &str, value: &Any<'_>, decimals: u8) -> Result<u128> {
    usd::parse(&usd_text(name, value)?, decimals).map_err(|error| error.at(name))
}
