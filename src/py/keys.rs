//! Reads secrets, and holds X25519 keys. No Python frame of ours ever has a secret as a local.

use std::sync::Arc;

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyBytes, PyMemoryView};

use super::args::{self, Any};
use super::call;
use super::node::Object;
use super::value::{self, exports};
use crate::crypto::x25519::{PublicKey, SecretKey};
use crate::crypto::{Secret, random_secret, sealed_box, stack};
use crate::error::{Code, Error, Result};
use crate::json::{Node, key_text, room};
use crate::results::sealed;

exports!(seal_box; BoxKey);

/// Exactly 32 bytes, or their hex.
pub fn secret(name: &str, value: &Any) -> Result<Secret> {
    let bytes = match Object(value.clone()).text() {
        Some(text) => key_text::parse(&text),
        None => in_place(value).ok_or_else(key_text::not_a_key),
    };
    bytes.map(Secret::new).map_err(|error| error.at(name))
}

/// Reads a buffer a byte at a time: a copy of it would stay in the heap after its owner wiped it.
fn in_place(value: &Any) -> Option<[u8; 32]> {
    let buffer = value.is_instance_of::<PyBytes>()
        || value.is_instance_of::<PyByteArray>()
        || value.is_instance_of::<PyMemoryView>();
    let view = PyMemoryView::from(buffer.then_some(value)?).ok()?.into_any();
    // Only a view without gaps can be cast, and a strided one may hold bytes already.
    let view = view.call_method1("cast", ("B",)).unwrap_or(view);
    let mut bytes = [0; 32];
    for (index, byte) in bytes.iter_mut().enumerate() {
        *byte = view.get_item(index).ok()?.extract().ok()?;
    }
    (view.getattr("nbytes").ok()?.extract::<usize>().ok()? == 32).then_some(bytes)
}

pub fn secret_from_env(py: Python<'_>, variable: &str) -> PyResult<Secret> {
    let value = py.import("os")?.call_method1("getenv", (variable,))?;
    if value.is_none() {
        return Err(Error::new(Code::KeyRequired, "is not set").at(variable).into());
    }
    Ok(secret(variable, &value)?)
}

/// Puts a new key on the heap, and wipes the copies that its moves leave on the stack.
pub fn store<Key>(make: impl FnOnce() -> PyResult<Key>) -> PyResult<Arc<Key>> {
    stack::wiped::<{ stack::LIBRARY }, _>(|| make().map(Arc::new))
}

pub fn refuse_pickling() -> PyResult<()> {
    Err(PyTypeError::new_err("a secret key is never pickled: make it again in each process"))
}

/// A `BoxKey`'s public half, or a public key as bytes or hex.
pub fn box_public_key(name: &str, value: &Any) -> Result<PublicKey> {
    match value.cast::<BoxKey>() {
        Ok(key) => Ok(*key.get().0.public()),
        Err(_) => PublicKey::new(args::fixed(name, value)?).map_err(|error| error.at(name)),
    }
}

/// A libsodium sealed box of `message`.
#[pyfunction]
fn seal_box<'py>(
    py: Python<'py>,
    public_key: &Any,
    message: &Any,
) -> PyResult<Bound<'py, PyBytes>> {
    let (key, message) =
        (box_public_key("public_key", public_key)?, args::bytes("message", message)?);
    let seal = || sealed::seal_box(room::concat(&[&[0; sealed_box::OVERHEAD], &message]), key);
    value::bytes(py, &call::run(py, message.len(), seal)?)
}

/// An X25519 secret: a provider's, which opens orders, or a client's, which opens results.
#[pyclass(frozen, module = "vorq_fast")]
pub struct BoxKey(pub Arc<SecretKey>);

impl BoxKey {
    fn of(secret: impl FnOnce() -> PyResult<Secret>) -> PyResult<Self> {
        store(|| secret().map(SecretKey::new)).map(Self)
    }
}

#[pymethods]
impl BoxKey {
    #[new]
    fn new(secret: &Any) -> PyResult<Self> {
        Self::of(|| Ok(self::secret("secret", secret)?))
    }

    /// A throwaway key, which cannot be exported.
    #[staticmethod]
    fn generate() -> PyResult<Self> {
        Self::of(|| Ok(random_secret()?))
    }

    #[staticmethod]
    #[pyo3(signature = (variable="VORQ_BOX_KEY"))]
    fn from_env(py: Python<'_>, variable: &str) -> PyResult<Self> {
        Self::of(|| secret_from_env(py, variable))
    }

    /// 64 lowercase hex digits, without `0x`.
    #[getter]
    fn public_key(&self) -> String {
        const_hex::encode(self.0.public().bytes())
    }

    /// Opens a libsodium sealed box.
    fn decrypt<'py>(&self, py: Python<'py>, ciphertext: &Any) -> PyResult<Bound<'py, PyBytes>> {
        let boxed = args::bytes("ciphertext", ciphertext)?;
        let open = || sealed::open(room::copy(&boxed), Some(&self.0));
        value::bytes(py, &call::run(py, boxed.len(), open)?)
    }

    fn __reduce__(&self) -> PyResult<()> {
        refuse_pickling()
    }

    fn __repr__(&self) -> String {
        format!("BoxKey(public_key='{}')", self.public_key())
    }
}
