//! The provider's side: decrypt verified orders, and count their units again.

mod header;
mod references;

use super::sealer::{ENVELOPE_VERSION, custom_id};
use super::{Paid, Verified, container};
use crate::crypto::x25519::{PublicKey, SecretKey};
use crate::error::{Code, Error, Result};
use crate::json::field::{loose_hex, members};
use crate::json::{Document, Node, room};
use crate::network::{Address, Ask};
use crate::rules::Rules;
use crate::units::{self, Recount, Shape};

pub struct Opened {
    pub verified: Verified,
    /// The request, as JSON that is canonical but for the order inside its schemas.
    pub input: Vec<u8>,
    pub result_key: PublicKey,
    pub custom_id: Option<String>,
    pub recount: Recount,
}

/// The shape of the provider's model, which is text unless the provider says otherwise. It never
/// comes from the request, or the client would pick the meter.
pub fn model_shape(expect: Option<Shape>, ask: Option<&Ask>) -> Shape {
    expect.or(ask.and_then(|ask| ask.shape)).unwrap_or(Shape::Text)
}

/// Gives each order its own outcome. The seeds are unwrapped together.
pub fn open_many(
    orders: Vec<Result<Verified>>,
    rules: Rules,
    key: &SecretKey,
    shape: Shape,
) -> Result<Vec<Result<Opened>>> {
    let containers: Vec<_> = orders.iter().flatten().map(|one| &one.order.container[..]).collect();
    let seeds = container::unwrap_seeds(&containers, key)?;
    let mut seeds = seeds.iter();
    let open_next = |verified: Result<Verified>| {
        let verified = verified?;
        let seed = seeds.next().expect("each order has a seed").as_ref().map_err(Error::clone)?;
        open(verified, seed, rules, shape)
    };
    Ok(orders.into_iter().map(open_next).collect())
}

fn open(mut verified: Verified, seed: &[u8; 32], rules: Rules, shape: Shape) -> Result<Opened> {
    let mut container = std::mem::take(&mut verified.order.container);
    let Paid { terms, owner, .. } = &verified.order.signed;
    let plaintext = container::decrypt(&mut container, seed, &owner.address)?;
    let document = Document::parse(plaintext).map_err(bad_envelope)?;
    let (request, result_key, custom_id) =
        read_envelope(&document.root(), &owner.address).map_err(bad_envelope)?;
    let mut input = room::with_capacity(plaintext.len());
    let recount = units::recount(&mut input, &request, rules, shape)?;
    if terms.units_in < recount.least_in {
        let short = shortfall(terms.units_in, recount.units_in);
        return Err(Error::new(Code::UnitsInShort, short).at("units_in"));
    }
    if shape != Shape::Text {
        check_units_out(terms.units_out, recount.units_out)?;
        references::check(&request)?;
    }
    Ok(Opened { verified, input, result_key, custom_id, recount })
}

/// Text can stop at any ceiling, but an image or a clip has the size that the request asks for.
fn check_units_out(declared: u32, counted: Option<u32>) -> Result<()> {
    let reason = match counted {
        Some(counted) if declared >= counted => return Ok(()),
        Some(counted) => shortfall(declared, counted),
        None => "cannot cover a request whose size or length is malformed".into(),
    };
    Err(Error::new(Code::UnitsOutShort, reason).at("units_out"))
}

fn shortfall(declared: u32, counted: u32) -> String {
    format!("declares {declared} units, and the request counts {counted}")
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
