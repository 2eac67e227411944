//! Checks one signature: a plain Ed25519 one, or a wallet's on any of the exchange's messages.

use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::crypto::{ecdsa, ed25519};
use crate::error::{Code, Error};
use crate::network::{Address, eip712};
use crate::order::Wallet;
use crate::py::args::{self, Any, Ours, field, ours};
use crate::py::call;
use crate::py::network::{Network, Terms};

/// Raises unless `signature` is strictly valid for `message`.
#[pyfunction]
pub fn verify_ed25519(
    py: Python<'_>,
    public_key: &Any,
    message: &Any,
    signature: &Any,
) -> PyResult<()> {
    let (key, message) = (args::fixed("public_key", public_key)?, args::bytes("message", message)?);
    let signature = args::fixed("signature", signature)?;
    if call::run(py, message.len(), || Ok(ed25519::verify(&key, &message, &signature)))? {
        return Ok(());
    }
    let error = Error::new(Code::InvalidSignature, "is not this key's for this message");
    Err(error.at("signature").into())
}

/// Whether `owner` signed a message, given as its kind and then the arguments of that `sign_` call.
#[pyfunction]
pub fn wallet_signed(
    owner: &Any,
    signature: &Any,
    network: Ours<Network>,
    message: &Bound<'_, PyTuple>,
) -> PyResult<bool> {
    let (owner, chain) = (Address(args::fixed("owner", owner)?), network.0.chain()?);
    let part = |name, at| PyResult::Ok(field(name, &message.get_item(at)?));
    let id = |name, at| PyResult::Ok(args::fixed::<32>(name, &message.get_item(at)?)?);
    let message = match &*part("kind", 0)?.text()? {
        "order" => chain.jobs.order(&ours::<Terms>("terms", &message.get_item(1)?)?.0),
        "payment" => {
            let (amount, expires_at) =
                (part("amount", 2)?.amount()?, part("expires_at", 3)?.u64()?);
            chain.payment(&owner, amount, &id("job_id", 1)?, expires_at)
        }
        "cancel" => chain.jobs.cancel(&id("job_id", 1)?, part("issued_at", 2)?.u64()?),
        "deposit" => {
            let (amount, before) = (part("amount", 1)?.amount()?, part("valid_before", 2)?.u64()?);
            chain.transfer(&owner, amount, before.into(), &id("nonce", 3)?)
        }
        "withdrawal" => {
            chain.jobs.withdraw(part("amount", 1)?.u128()?, part("issued_at", 2)?.u64()?)
        }
        "login" => {
            Wallet::login_message(&owner, &part("nonce", 1)?.text()?, part("chain_id", 2)?.u64()?)
        }
        _ => return Err(Error::field("kind", "is no kind of message").into()),
    };
    let (digest, signature) =
        (&eip712::digests(&[message])[0], &args::fixed("signature", signature)?);
    Ok(ecdsa::verify_many(&[ecdsa::Claim { owner: &owner.0, digest, signature }])?[0])
}
