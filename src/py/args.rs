//! Reads arguments. A bad one is a `vorq_fast.Error` that names it and never shows it.

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBytes, PyDict, PyMemoryView, PyString, PyType};

use super::node::{Object, Still, walk};
use crate::error::{Code, Error, Result};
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

/// The contents of `bytes`, or a copy of those of a `bytearray` or `memoryview`.
pub fn bytes_of(value: &Any<'_>) -> Option<PyBackedBytes> {
    if value.is_instance_of::<PyMemoryView>() {
        return value.call_method0(intern!(value.py(), "tobytes")).ok()?.extract().ok();
    }
    value.extract().ok()
}

pub fn bytes(name: &str, value: &Any<'_>) -> Result<PyBackedBytes> {
    bytes_of(value).ok_or_else(|| Error::field(name, "must be bytes"))
}

/// Exactly `K` bytes, as they are or in hex.
pub fn fixed<const K: usize>(name: &str, value: &Any<'_>) -> Result<[u8; K]> {
    field(name, value).read(format_args!("{K} bytes, or their hex"), |node| match node.text() {
        Some(text) => loose_hex(&text),
        None => bytes_of(value)?[..].try_into().ok(),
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
    static DECIMAL: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    // A far exponent would be written out in full, and no amount has one.
    let plain = value.is_instance(DECIMAL.import(value.py(), "decimal", "Decimal")?)?
        && value.call_method0("adjusted")?.extract::<i8>().is_ok();
    plain.then(|| value.call_method1("__format__", ("f",))?.extract()).transpose()
}

pub fn usd(name: &str, value: &Any<'_>, decimals: u8) -> Result<u128> {
    usd::parse(&usd_text(name, value)?, decimals).map_err(|error| error.at(name))
}

/// JSON as Python hands it over.
pub enum Json<'py> {
    Value(Object<'py>),
    Text(PyBackedBytes),
}

impl<'py> Json<'py> {
    /// A request: a `str` is a prompt, and bytes are JSON text.
    pub fn request(value: &Any<'py>) -> Result<Self> {
        if !value.is_instance_of::<PyString>() {
            return Self::document(value);
        }
        let request = PyDict::new(value.py());
        let wrapped =
            request.set_item(intern!(value.py(), "input"), value).map(|()| request.into_any());
        Ok(Self::Value(Object(wrapped.unwrap_or_else(|_| value.clone()))))
    }

    /// A body, a row or a result: a `str` and bytes are both JSON text.
    pub fn document(value: &Any<'py>) -> Result<Self> {
        let broken = |_| Error::new(Code::LoneSurrogate, "the text holds half of a surrogate pair");
        let text = match value.cast::<PyString>() {
            Ok(text) => Some(text.encode_utf8().map_err(broken)?.into()),
            Err(_) if value.is_instance_of::<PyDict>() => None,
            Err(_) => bytes_of(value),
        };
        Ok(text.map_or_else(|| Self::Value(Object(value.clone())), Self::Text))
    }
}

/// Evaluates a `Result` with the root node of either kind of `Json`. It must run no Python code.
macro_rules! with_node {
    ($json:expr, |$node:ident| $work:expr) => {
        match &$json {
            $crate::py::args::Json::Value(root) => {
                $crate::py::call::guarded(|| $crate::py::node::walk(&root.0, |$node| $work))
            }
            $crate::py::args::Json::Text(text) => $crate::py::call::guarded(|| {
                let document = $crate::json::Document::parse(text)?;
                let $node = &document.root();
                $work
            }),
        }
    };
}
pub(super) use with_node;

/// A batch's job: one whose item was a Python value and is read, or JSON text for a worker to read.
pub enum Pending<T> {
    Read(Option<T>),
    Text(PyBackedBytes),
}

impl<T> Pending<T> {
    /// Returns the job, and how many bytes it holds.
    pub fn new<'py>(
        json: Json<'py>,
        read: impl FnOnce(&Still<'_, 'py>) -> Result<T>,
        size: impl FnOnce(&T) -> usize,
    ) -> Result<(Self, usize)> {
        match json {
            Json::Value(node) => {
                let read = walk(&node.0, read)?;
                let size = size(&read);
                Ok((Self::Read(Some(read)), size))
            }
            Json::Text(text) => {
                let size = text.len();
                Ok((Self::Text(text), size))
            }
        }
    }

    /// Called once. The text stays in the job, to be released when the thread is attached again.
    pub fn take(&mut self, read: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
        match self {
            Self::Read(read) => Ok(read.take().expect("a job is worked once")),
            Self::Text(text) => read(text),
        }
    }
}

pub fn loads<'py>(text: &Bound<'py, PyBytes>) -> PyResult<Any<'py>> {
    static LOADS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    LOADS.import(text.py(), "json", "loads")?.call1((text,))
}
