//! Reads secrets, and holds X25519 keys. No Python frame of ours ever has a secret as a local.

use std::sync::Arc;

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyString;

use super::args::{self, Any, bytes_of};
use super::call;
use crate::crypto::x25519::{PublicKey, SecretKey};
use crate::crypto::{Secret, random_secret, sealed_box, stack};
use crate::error::{Code, Error, Result};
use crate::json::field::loose_hex;
use crate::results::sealed;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(seal_box, module)?)?;
    module.add_class::<BoxKey>()
}

/// Exactly 32 bytes, or 64 hex digits with optional `0x` and surrounding white space.
pub fn secret(name: &str, value: &Any) -> Result<Secret> {
    let bytes = match value.cast::<PyString>() {
        Ok(text) => text.to_str().ok().and_then(|text| loose_hex(text.trim_ascii())),
        Err(_) => bytes_of(value).and_then(|bytes| bytes[..].try_into().ok()),
    };
    let reason = "must be 32 bytes, or exactly 64 hex digits with no quotes";
    bytes.map(Secret::new).ok_or_else(|| Error::new(Code::InvalidKey, reason).at(name))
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
fn seal_box(py: Python<'_>, public_key: &Any, message: &Any) -> PyResult<Vec<u8>> {
    let (key, message) =
        (box_public_key("public_key", public_key)?, args::bytes("message", message)?);
    let boxed = [&[0; sealed_box::OVERHEAD][..], &message].concat();
    Ok(call::run(py, boxed.len(), || sealed::seal_box(boxed, key))?)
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
    fn decrypt(&self, py: Python<'_>, ciphertext: &Any) -> PyResult<Vec<u8>> {
        let boxed = args::bytes("ciphertext", ciphertext)?.to_vec();
        Ok(call::run(py, boxed.len(), || sealed::open(boxed, Some(&self.0)))?)
    }

    fn __reduce__(&self) -> PyResult<()> {
        refuse_pickling()
    }

    fn __repr__(&self) -> String {
        format!("BoxKey(public_key='{}')", self.public_key())
    }
}
