//! The provider's side: decrypt a verified order, and count its units again.

use super::sealer::{ENVELOPE_VERSION, custom_id};
use super::{Verified, container};
use crate::crypto::x25519::{PublicKey, SecretKey};
use crate::error::{Code, Error, Result};
use crate::json::field::{loose_hex, members};
use crate::json::{Document, Node};
use crate::network::Address;
use crate::rules::Rules;
use crate::units::{self, Recount, Shape};

pub struct Opened {
    pub verified: Verified,
    /// The request, as canonical JSON.
    pub input: Vec<u8>,
    pub result_key: PublicKey,
    pub custom_id: Option<String>,
    pub recount: Recount,
}

/// `shape` is that of the provider's model: the client must not pick the meter.
pub fn open(mut verified: Verified, rules: Rules, key: &SecretKey, shape: Shape) -> Result<Opened> {
    let mut container = std::mem::take(&mut verified.order.container);
    let owner = &verified.order.signed.owner.address;
    let plaintext = container::open(&mut container, key, owner)?;
    let document = Document::parse(plaintext).map_err(bad_envelope)?;
    let (request, result_key, custom_id) =
        read_envelope(&document.root(), owner).map_err(bad_envelope)?;
    let mut input = Vec::with_capacity(plaintext.len());
    let recount = units::recount(&mut input, &request, rules, shape)?;
    let declared = verified.order.signed.terms.units_in;
    if declared < recount.least_in {
        let reason =
            format!("declares {declared} units, and the request counts {}", recount.units_in);
        return Err(Error::new(Code::UnitsInShort, reason).at("units_in"));
    }
    Ok(Opened { verified, input, result_key, custom_id, recount })
}

fn read_envelope<N: Node>(
    envelope: &N,
    signer: &Address,
) -> Result<(N, PublicKey, Option<String>)> {
    envelope.require_object("it")?;
    let [version, owner, result_key, id, input] =
        members(envelope, ["v", "owner", "result_key", "custom_id", "input"]);
    version.read(ENVELOPE_VERSION, |value| value.is_text(ENVELOPE_VERSION).then_some(()))?;
    if owner.hex()? != signer.0 {
        return Err(owner.refuse("the order's owner"));
    }
    let usable = |value: &N| PublicKey::new(loose_hex(&value.text()?)?).ok();
    let result_key = result_key.read("a usable X25519 key in hex", usable)?;
    let custom_id = custom_id(&id)?;
    Ok((input.object()?.clone(), result_key, custom_id))
}

fn bad_envelope(cause: Error) -> Error {
    let error = Error::new(Code::BadEnvelope, cause.reason());
    cause.path().into_iter().fold(error, Error::at).at("envelope")
}
