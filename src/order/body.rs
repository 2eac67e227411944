//! The body of `POST /v1/jobs`, written and read, and the message that Ed25519 signs.

use std::sync::Arc;

use super::Signature;
use super::sealer::short_name;
use crate::crypto::ecdsa;
use crate::crypto::keccak::Hash;
use crate::error::{Code, Error, Result};
use crate::json::field::{Field, members};
use crate::json::{Framed, Members, Node, decode_base64, room};
use crate::money::{Amount, Rates, usd};
use crate::network::{Account, Address, Network, Terms, Venue};

const SCHEME: &str = "ed25519-v1";

/// The start of every signed order on a private network, and of no other signed message.
pub const ORDER_LINE: &[u8] = b"vorq-fast order v1\n";

/// A paid order's body, less its container.
#[derive(Clone, Debug)]
pub struct Paid {
    pub terms: Terms,
    pub owner: Arc<Account>,
    pub job_id: Hash,
    pub signature: Signature,
    pub amount: Amount,
    pub auth_sig: Option<ecdsa::Signature>,
}

fn rate_text(rate: u128, decimals: u8) -> impl FnOnce(&mut Vec<u8>) {
    move |out| usd::write(out, Amount::from(rate), decimals)
}

impl Paid {
    /// The body with its container inline. With `url`, it is a line of a batch file.
    pub fn body(&self, network: &Network, container: Vec<u8>, url: Option<&str>) -> Framed {
        Framed::new(container, |body| {
            self.head().write(body, network);
            if let Some(url) = url {
                body.text("url", url);
            }
            let gap = body.gap("container");
            self.write_payment(body, network);
            gap
        })
    }

    /// What `body` gives with `url`, from what it gave without: the base64 is only copied.
    pub fn line_of(&self, network: &Network, body: &[u8], url: &str) -> Vec<u8> {
        let mut start = Vec::with_capacity(1000);
        let mut members = Members::open(&mut start);
        self.head().write(&mut members, network);
        let rest = &body[members.written()..];
        members.text("url", url);
        room::concat(&[&start, rest])
    }

    /// The body that names an uploaded container.
    pub fn body_with_cid(&self, network: &Network, cid: &str) -> Vec<u8> {
        let mut out = Vec::new();
        let mut body = Members::open(&mut out);
        self.head().write(&mut body, network);
        self.write_payment(body.text("container_cid", cid), network);
        body.close();
        out
    }

    pub fn head(&self) -> Head<'_> {
        let Self { terms, owner, job_id, signature, .. } = self;
        Head { terms, owner, job_id, signature }
    }

    fn write_payment(&self, body: &mut Members<'_>, network: &Network) {
        body.quoted("amount", |out| usd::write(out, self.amount, network.decimals));
        if let Some(auth_sig) = &self.auth_sig {
            body.hex("auth_sig", auth_sig);
        }
    }
}

/// The members that every body starts with: an order that is signed, less its payment.
pub struct Head<'a> {
    pub terms: &'a Terms,
    pub owner: &'a Account,
    pub job_id: &'a Hash,
    pub signature: &'a Signature,
}

impl Head<'_> {
    /// The body that asks the coordinator for a quote.
    pub fn quote_body(&self, network: &Network) -> Vec<u8> {
        let mut out = Vec::new();
        let mut body = Members::open(&mut out);
        self.write(&mut body, network);
        body.close();
        out
    }

    fn write(&self, body: &mut Members<'_>, network: &Network) {
        let (terms, decimals) = (self.terms, network.decimals);
        body.hex("c", &terms.c).text("owner", &self.owner.checksummed).hex("job_id", self.job_id);
        body.int("model_id", terms.model_id).int("sla_secs", terms.sla_secs);
        body.quoted("rate_in", rate_text(terms.rates.rate_in, decimals));
        body.quoted("rate_out", rate_text(terms.rates.rate_out, decimals));
        body.int("units_in", terms.units_in).int("units_out", terms.units_out);
        body.int("designated", terms.designated).int("expires_at", terms.expires_at);
        match self.signature {
            Signature::Wallet(bytes) => body.hex("signature", bytes),
            Signature::Ed25519(bytes) => body.hex("signature", bytes),
        };
        if let (Venue::Private(name), Some(key)) = (&network.venue, &self.owner.ed25519_key) {
            body.text("scheme", SCHEME).text("audience", name).text("rules", network.rules.name());
            body.int("decimals", decimals).hex("public_key", key);
        }
    }
}

/// The order line, then the canonical JSON of the sixteen signed members.
pub fn ed25519_message(
    terms: &Terms,
    job_id: &Hash,
    owner: &Account,
    network: &Network,
) -> Result<Vec<u8>> {
    let mut out = Vec::with_capacity(1024);
    out.extend_from_slice(ORDER_LINE);
    let mut signed = Members::open(&mut out);
    signed.text("audience", network.audience()?).hex("c", &terms.c);
    signed.int("decimals", network.decimals).int("designated", terms.designated);
    signed.int("expires_at", terms.expires_at).hex("job_id", job_id);
    signed.int("model_id", terms.model_id).text("owner", &owner.checksummed);
    signed.hex("public_key", &owner.ed25519_key.unwrap_or_default());
    signed.quoted("rate_in", rate_text(terms.rates.rate_in, network.decimals));
    signed.quoted("rate_out", rate_text(terms.rates.rate_out, network.decimals));
    signed.text("rules", network.rules.name()).text("scheme", SCHEME);
    signed.int("sla_secs", terms.sla_secs).int("units_in", terms.units_in);
    signed.int("units_out", terms.units_out).close();
    Ok(out)
}

/// A body whose fields have the right types. Nothing else about it has been checked.
pub struct Received {
    pub signed: Paid,
    pub container: Vec<u8>,
}

impl Received {
    /// `uploaded` is the container of a body that names it by `container_cid`.
    pub fn read(body: &impl Node, network: &Network, uploaded: Option<&[u8]>) -> Result<Self> {
        body.require_object("an order")?;
        let ed25519_key = read_scheme(body, network)?;
        #[rustfmt::skip]
        let [
            c, owner, job_id, model_id, sla_secs, rate_in, rate_out, units_in, units_out,
            designated, expires_at, signature, container, cid, amount, auth_sig,
        ] = members(body, [
            "c", "owner", "job_id", "model_id", "sla_secs", "rate_in", "rate_out", "units_in",
            "units_out", "designated", "expires_at", "signature", "container", "container_cid",
            "amount", "auth_sig",
        ]);
        let decimals = network.decimals;
        let signed = Paid {
            terms: Terms {
                c: c.hex()?,
                model_id: model_id.u32()?,
                sla_secs: sla_secs.u32()?,
                rates: Rates { rate_in: rate_in.usd(decimals)?, rate_out: rate_out.usd(decimals)? },
                units_in: units_in.u32()?,
                units_out: units_out.u32()?,
                designated: designated.u32()?,
                expires_at: expires_at.u64()?,
            },
            owner: Arc::new(Account::new(Address(owner.hex()?), ed25519_key)),
            job_id: job_id.hex()?,
            signature: match ed25519_key {
                Some(_) => Signature::Ed25519(signature.hex()?),
                None => Signature::Wallet(signature.hex()?),
            },
            amount: Amount::from(amount.usd(decimals)?),
            auth_sig: network.paying_chain().map(|_| auth_sig.hex()).transpose()?,
        };
        if ed25519_key.is_some() {
            [c, job_id, signature].iter().try_for_each(require_lowercase)?;
            owner.read("checksummed", |text| {
                text.is_text(&signed.owner.checksummed).then_some(())
            })?;
            [rate_in, rate_out].iter().try_for_each(require_trimmed)?;
        }
        Ok(Self { signed, container: read_container(&container, &cid, uploaded)? })
    }
}

fn read_container<N: Node>(
    inline: &Field<'_, N>,
    cid: &Field<'_, N>,
    uploaded: Option<&[u8]>,
) -> Result<Vec<u8>> {
    let refuse = |code, name, reason| Err(Error::new(code, reason).at(name));
    if inline.given().is_some() {
        return match cid.given() {
            Some(_) => refuse(Code::ContainerAmbiguous, inline.name, "stands beside container_cid"),
            None => decode_base64(inline),
        };
    }
    match (cid.given().map(short_name).transpose()?, uploaded) {
        (_, Some(bytes)) => Ok(room::copy(bytes)),
        (Some(_), None) => {
            let reason = "names an upload: fetch it, and pass its bytes as container=";
            refuse(Code::ContainerRequired, cid.name, reason)
        }
        (None, None) => refuse(Code::ContainerRequired, inline.name, "is missing"),
    }
}

/// Checks that the body was made for this network, and returns its key on a private one.
fn read_scheme(body: &impl Node, network: &Network) -> Result<Option<[u8; 32]>> {
    let [scheme, audience, rules, decimals, public_key] =
        members(body, ["scheme", "audience", "rules", "decimals", "public_key"]);
    let says =
        |field: &Field<'_, _>, text| field.value.as_ref().is_some_and(|v| Node::is_text(v, text));
    if !says(&scheme, SCHEME) {
        return network.chain().map(|_| None).map_err(|error| error.at(scheme.name));
    }
    let name = network.audience().map_err(|error| error.at(scheme.name))?;
    let same_decimals = decimals.u32().is_ok_and(|stated| stated == u32::from(network.decimals));
    let agreements = [
        (audience.name, says(&audience, name)),
        (rules.name, says(&rules, network.rules.name())),
        (decimals.name, same_decimals),
    ];
    if let Some((name, _)) = agreements.iter().find(|(_, agrees)| !agrees) {
        return Err(Error::new(Code::WrongNetwork, "is not this network's").at(name));
    }
    let key = public_key.hex()?;
    require_lowercase(&public_key)?;
    Ok(Some(key))
}

// Ed25519 signs the text of each field, so a private network takes one spelling of it.

fn require_lowercase(field: &Field<'_, impl Node>) -> Result<()> {
    let lower = |text: &str| !text.bytes().any(|byte| byte.is_ascii_uppercase());
    field.read("in lowercase", |value| lower(&value.text()?).then_some(()))
}

fn require_trimmed(field: &Field<'_, impl Node>) -> Result<()> {
    let trimmed = |text: &str| usd::trim(text) == Ok(text);
    field.read("without trailing zeros", |value| trimmed(&value.text()?).then_some(()))
}
