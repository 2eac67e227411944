//! JSON as Python hands it over: a value, which is read attached, or text, which need not be.

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyDict, PyString};

use super::{Any, bytes_of};
use crate::error::{Code, Error, Result};
use crate::json::{Document, Value};
use crate::py::call::{self, carry, imports};
use crate::py::node::{self, Object, Still};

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
        request.set_item(&imports().input, value).map_err(carry)?;
        Ok(Self::Value(Object(request.into_any())))
    }

    /// A body, a row or a result: a `str` and bytes are both JSON text.
    pub fn document(value: &Any<'py>) -> Result<Self> {
        let broken = || Error::new(Code::LoneSurrogate, "the text holds half of a surrogate pair");
        let text = match value.cast::<PyString>() {
            Ok(text) => Some(node::encode(text)?.ok_or_else(broken)?.into()),
            Err(_) if value.is_instance_of::<PyDict>() => None,
            Err(_) => bytes_of(value)?,
        };
        Ok(text.map_or_else(|| Self::Value(Object(value.clone())), Self::Text))
    }

    /// Gives the root to the reader for its kind of node. `read_json!` writes both at once.
    pub fn read<T: Send>(
        &self,
        value: impl Fn(&Still<'_, 'py>) -> Result<T>,
        text: impl FnOnce(&Value<'_>) -> Result<T> + Send,
    ) -> Result<T> {
        match self {
            Self::Value(root) => node::read(&root.0, value),
            Self::Text(bytes) => Python::attach(|py| {
                call::run(py, bytes.len(), || text(&Document::parse(bytes)?.root()))
            }),
        }
    }
}

/// Evaluates a `Result` with the root node of a `Json`. Large text is read without the GIL, and a
/// value may be read twice, so the work can neither use Python nor change what it captures.
macro_rules! read_json {
    ($json:expr, |$node:ident| $work:expr) => {
        $json.read(|$node| $work, |$node| $work)
    };
}
pub(crate) use read_json;

/// A job whose item was a Python value and is read, or JSON text that is read later, detached.
pub enum Pending<T> {
    Read(Option<T>),
    Text(PyBackedBytes),
}

impl<T> Pending<T> {
    /// Returns the job, and how many bytes it holds.
    pub fn new<'py>(
        json: Json<'py>,
        read: impl Fn(&Still<'_, 'py>) -> Result<T>,
        size: impl FnOnce(&T) -> usize,
    ) -> Result<(Self, usize)> {
        match json {
            Json::Value(root) => {
                let read = node::read(&root.0, read)?;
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
