//! The two signers, and checking a plain Ed25519 signature.

mod check;

use std::sync::Arc;

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyList;

use self::check::{verify_ed25519, wallet_signed};
use super::args::{self, Any, Arg, Ours, field};
use super::batch::Batch;
use super::call::{self, guarded};
use super::keys::{self, BoxKey};
use super::network::{Network, Terms};
use super::value::{Atomic, New, exports, hex};
use crate::crypto::{Secret, random_secret};
use crate::order;

exports!(verify_ed25519, wallet_signed; Signer, WalletSigner, Ed25519Signer);

/// What both signers can do. The secret is wiped when the last user of it is dropped.
#[pyclass(subclass, frozen, module = "vorq_fast")]
pub struct Signer(pub order::Signer);

#[pymethods]
impl Signer {
    /// The checksummed address that owns this signer's orders.
    #[getter]
    fn address(&self) -> &str {
        &self.0.account().checksummed
    }

    /// The key that opens this signer's results. The same secret always gives the same one.
    #[getter]
    fn result_key(&self) -> BoxKey {
        BoxKey(Arc::clone(self.0.result_key()))
    }

    fn sign_order(&self, terms: Ours<Terms>, network: Ours<Network>) -> PyResult<String> {
        Ok(hex(guarded(|| self.0.sign_orders(&[terms.0], &network.0))?[0].bytes()))
    }

    /// `sign_order` for many terms, on all cores.
    #[pyo3(signature = (terms, network, threads=None))]
    fn sign_orders<'py>(
        &self,
        terms: &Any<'py>,
        network: Ours<Network>,
        threads: Arg<'_, 'py>,
    ) -> PyResult<Bound<'py, PyList>> {
        self.0.check(&network.0)?;
        Batch::new("terms", terms, threads, false)?.run(
            |_, item| match item.cast::<Terms>() {
                Ok(terms) => Ok((terms.get().0, 0)),
                Err(_) => Err(args::not_ours::<Terms>("terms", item)),
            },
            |chunk| {
                Ok(self
                    .0
                    .sign_orders(chunk, &network.0)?
                    .iter()
                    .map(|one| Ok(hex(one.bytes())))
                    .collect())
            },
            |_, signature| signature.into_bound_py_any(terms.py()),
        )
    }

    fn __reduce__(&self) -> PyResult<()> {
        keys::refuse_pickling()
    }

    fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
        super::value::show(this, &["address"])
    }
}

/// A secp256k1 wallet, which makes the EIP-712 signatures of the public exchange.
#[pyclass(extends = Signer, frozen, module = "vorq_fast")]
pub struct WalletSigner(Arc<order::Wallet>);

impl WalletSigner {
    fn of(name: &str, secret: impl FnOnce() -> PyResult<Secret>) -> PyResult<New<Self>> {
        let wallet =
            keys::store(|| Ok(order::Wallet::new(secret()?).map_err(|error| error.at(name))?))?;
        Ok(New::from(Signer(order::Signer::Wallet(Arc::clone(&wallet)))).add_subclass(Self(wallet)))
    }
}

#[pymethods]
impl WalletSigner {
    #[new]
    fn new(key: &Any) -> PyResult<New<Self>> {
        Self::of("key", || Ok(keys::secret("key", key)?))
    }

    /// A throwaway wallet. Its key cannot be exported, so never fund it.
    #[staticmethod]
    fn generate(py: Python<'_>) -> PyResult<Bound<'_, Self>> {
        Bound::new(py, Self::of("key", || Ok(random_secret()?))?)
    }

    #[staticmethod]
    #[pyo3(signature = (variable="VORQ_WALLET_KEY"))]
    fn from_env<'py>(py: Python<'py>, variable: &str) -> PyResult<Bound<'py, Self>> {
        Bound::new(py, Self::of(variable, || keys::secret_from_env(py, variable))?)
    }

    /// The payment for one job under rules 0.2.0: a body's `auth_sig`.
    fn sign_payment(
        &self,
        job_id: &Any,
        amount: Atomic,
        expires_at: &Any,
        network: Ours<Network>,
    ) -> PyResult<String> {
        let (job_id, expires_at) =
            (args::fixed("job_id", job_id)?, field("expires_at", expires_at).u64()?);
        Ok(hex(self.0.sign_payment(&job_id, amount.0, expires_at, &network.0)?))
    }

    fn sign_cancel(
        &self,
        job_id: &Any,
        issued_at: &Any,
        network: Ours<Network>,
    ) -> PyResult<String> {
        let (job_id, issued_at) =
            (args::fixed("job_id", job_id)?, field("issued_at", issued_at).u64()?);
        Ok(hex(self.0.sign_cancel(&job_id, issued_at, &network.0)?))
    }

    /// Answers `GET /auth/nonce`, which gives both arguments.
    fn sign_login(&self, nonce: &Any, chain_id: &Any) -> PyResult<String> {
        Ok(hex(self
            .0
            .sign_login(&field("nonce", nonce).text()?, field("chain_id", chain_id).u64()?)?))
    }

    /// Funds the prepaid balance under rules 0.3.1. `nonce` is 32 bytes that are used once.
    fn sign_deposit(
        &self,
        amount: Atomic,
        valid_before: &Any,
        nonce: &Any,
        network: Ours<Network>,
    ) -> PyResult<String> {
        let (valid_before, nonce) =
            (field("valid_before", valid_before).u64()?, args::fixed("nonce", nonce)?);
        Ok(hex(self.0.sign_deposit(amount.0, valid_before, &nonce, &network.0)?))
    }

    /// Takes from the prepaid balance under rules 0.3.1.
    fn sign_withdrawal(
        &self,
        amount: &Any,
        issued_at: &Any,
        network: Ours<Network>,
    ) -> PyResult<String> {
        let (amount, issued_at) =
            (field("amount", amount).u128()?, field("issued_at", issued_at).u64()?);
        Ok(hex(self.0.sign_withdrawal(amount, issued_at, &network.0)?))
    }
}

/// An Ed25519 key, which signs orders on a private network.
#[pyclass(extends = Signer, frozen, module = "vorq_fast")]
pub struct Ed25519Signer(Arc<order::Ed25519Signer>);

impl Ed25519Signer {
    fn of(secret: impl FnOnce() -> PyResult<Secret>) -> PyResult<New<Self>> {
        let signer = keys::store(|| Ok(order::Ed25519Signer::new(&secret()?)))?;
        let base = Signer(order::Signer::Ed25519(Arc::clone(&signer)));
        Ok(New::from(base).add_subclass(Self(signer)))
    }
}

#[pymethods]
impl Ed25519Signer {
    #[new]
    fn new(secret: &Any) -> PyResult<New<Self>> {
        Self::of(|| Ok(keys::secret("secret", secret)?))
    }

    /// A throwaway key, which cannot be exported.
    #[staticmethod]
    fn generate(py: Python<'_>) -> PyResult<Bound<'_, Self>> {
        Bound::new(py, Self::of(|| Ok(random_secret()?))?)
    }

    #[staticmethod]
    #[pyo3(signature = (variable="VORQ_ED25519_KEY"))]
    fn from_env<'py>(py: Python<'py>, variable: &str) -> PyResult<Bound<'py, Self>> {
        Bound::new(py, Self::of(|| keys::secret_from_env(py, variable))?)
    }

    #[getter]
    fn public_key(&self) -> [u8; 32] {
        self.0.public_key()
    }

    /// Signs a plain message, such as a receipt, but none that starts as an order does.
    fn sign(&self, py: Python<'_>, message: &Any) -> PyResult<[u8; 64]> {
        let message = args::bytes("message", message)?;
        Ok(call::run(py, message.len(), || self.0.sign(&message))?)
    }
}
