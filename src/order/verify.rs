//! Checks orders as the coordinator does, cheapest check first.

use std::collections::HashSet;

use super::body::ed25519_message;
use super::{Paid, Received, Signature, container};
use crate::crypto::{ecdsa, ed25519};
use crate::error::{Code, Error, Result};
use crate::json::field::Field;
use crate::json::{Node, View};
use crate::money::{Amount, Fees};
use crate::network::{Address, Ask, Network, Terms, Venue, eip712};
use crate::rules::{DAY, ENDPOINTS};

/// A body as it was posted, or a line of a batch file. Only its fields' types have been checked.
pub struct Submission {
    pub order: Received,
    /// The endpoint that a line of a batch file names.
    pub url: Option<&'static str>,
}

impl Submission {
    /// `uploaded` is the container of a body that names it by `container_cid`.
    pub fn read(body: &impl Node, network: &Network, uploaded: Option<&[u8]>) -> Result<Self> {
        let order = Received::read(body, network, uploaded)?;
        let [url] = body.fields(["url"]);
        let endpoint = |url| {
            ENDPOINTS.into_iter().find(|endpoint| Node::is_text(&url, endpoint)).ok_or_else(|| {
                let reason = format!("a batch's endpoint is {}", ENDPOINTS.join(" or "));
                Error::new(Code::EndpointMismatch, reason).at("url")
            })
        };
        Ok(Self { order, url: url.map(endpoint).transpose()? })
    }
}

/// A time as `time.time()` gives it, or in whole seconds.
pub fn read_time(now: &Field<'_, impl Node>) -> Result<u64> {
    now.read("seconds since 1970", |time| match time.view() {
        View::Float(seconds) if seconds >= 0.0 => Some(seconds as u64),
        _ => time.natural()?.try_into().ok(),
    })
}

/// What the verifier knows.
pub struct Checks {
    pub now: u64,
    /// Who may order. A private network requires it, since anyone can make a key.
    pub owners: Option<HashSet<Address>>,
    pub fees: Option<Fees>,
    pub ask: Option<Ask>,
}

impl Checks {
    /// Refuses checks that no order on `network` could be held to.
    pub fn suit(&self, network: &Network) -> Result<()> {
        if self.owners.is_none() && !on_a_chain(network) {
            let reason = "anyone can make an Ed25519 key: pass the addresses that may order";
            return Err(Error::new(Code::OwnersRequired, reason).at("owners"));
        }
        self.ask.as_ref().map_or(Ok(()), |ask| network.check_ask(ask))
    }
}

pub struct Verified {
    pub order: Received,
    pub url: Option<&'static str>,
    pub cap: Amount,
    /// What the order locks: signed with its payment, or else worked out from the given fees.
    pub amount: Option<Amount>,
}

/// Gives each order its own outcome. The containers are hashed together, and then the signatures
/// are checked together.
pub fn verify_many(
    submissions: Vec<Result<Submission>>,
    network: &Network,
    checks: &Checks,
) -> Result<Vec<Result<Verified>>> {
    checks.suit(network)?;
    let screen = |Submission { order, url }| {
        let cap = check_terms(&order, network, checks)?;
        Ok(Verified { order, url, cap, amount: None })
    };
    let mut orders: Vec<_> = submissions.into_iter().map(|one| screen(one?)).collect();

    let containers: Vec<_> = orders.iter().flatten().map(|one| &one.order.container[..]).collect();
    let commitments = container::commitments(&containers);
    sift(&mut orders, commitments, |one, c| {
        let reason = "is not the one that c commits to";
        require(c == one.order.signed.terms.c, Code::CommitmentMismatch, "container", reason)
    });

    let signed: Vec<_> = orders.iter().flatten().map(|one| &one.order.signed).collect();
    let verdicts = match on_a_chain(network) {
        true => wallet_verdicts(&signed, network)?,
        false => ed25519_verdicts(&signed, network)?,
    };
    sift(&mut orders, verdicts, |one, Verdict { order, payment }| {
        let reason = "is not the owner's for these terms";
        require(order, Code::InvalidOrderSignature, "signature", reason)?;
        let reason = "is not the owner's for this amount";
        require(payment, Code::InvalidPaymentSignature, "auth_sig", reason)?;
        one.amount = check_amount(&one.order.signed, one.cap, checks.fees, network)?;
        checks.ask.iter().try_for_each(|ask| check_ask(&one.order.signed.terms, ask))
    });
    Ok(orders)
}

/// Judges each order that has passed so far, by the finding that was made for it.
fn sift<T>(
    orders: &mut [Result<Verified>],
    findings: Vec<T>,
    judge: impl Fn(&mut Verified, T) -> Result<()>,
) {
    let mut findings = findings.into_iter();
    for outcome in orders {
        let Ok(order) = outcome else { continue };
        if let Err(error) = judge(order, findings.next().expect("each order has a finding")) {
            *outcome = Err(error);
        }
    }
}

fn on_a_chain(network: &Network) -> bool {
    matches!(network.venue, Venue::Chain(_))
}

fn require(holds: bool, code: Code, field: &str, reason: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::new(code, reason).at(field)) }
}

/// The checks that cost next to nothing. Returns the cap.
fn check_terms(order: &Received, network: &Network, checks: &Checks) -> Result<Amount> {
    let (terms, owner) = (&order.signed.terms, &order.signed.owner.address);
    let follows = terms.job_id(owner) == order.signed.job_id;
    require(follows, Code::JobIdMismatch, "job_id", "does not follow from owner and c")?;
    let left = terms.expires_at.saturating_sub(checks.now);
    require(left > 0, Code::OrderExpired, "expires_at", "has passed")?;
    require(left <= DAY.into(), Code::ExpiryTooFar, "expires_at", "is more than a day ahead")?;
    require(terms.sla_secs <= DAY, Code::SlaTooLong, "sla_secs", "is more than a day")?;
    let offered = network.check_window(terms.sla_secs).is_ok();
    require(offered, Code::WindowNotOffered, "sla_secs", "is no window of the exchange")?;
    let cap = terms.rates.order_cap(terms.units_in, terms.units_out)?;
    let allowed = checks.owners.as_ref().is_none_or(|owners| owners.contains(owner));
    require(allowed, Code::UnknownOwner, "owner", "is not among those who may order")?;
    container::check_form(&order.container).map(|()| cap)
}

/// The coordinator wants the exact amount. A private network takes any that covers the fees.
fn check_amount(
    signed: &Paid,
    cap: Amount,
    fees: Option<Fees>,
    network: &Network,
) -> Result<Option<Amount>> {
    let due = fees.map(|fees| fees.quote(cap).amount());
    let (holds, reason) = match (due, on_a_chain(network)) {
        (Some(due), true) => (signed.amount == due, "is not exactly the cap plus today's fees"),
        (Some(due), false) => (signed.amount >= due, "does not cover the cap and the fees"),
        (None, on_a_chain) => (signed.amount >= cap || !on_a_chain, "does not cover the cap"),
    };
    require(holds, Code::InsufficientPayment, "amount", reason)?;
    Ok(signed.auth_sig.map(|_| signed.amount).or(due))
}

/// Which of an order's signatures are its owner's. `payment` is true where none is due.
struct Verdict {
    order: bool,
    payment: bool,
}

fn wallet_verdicts(all: &[&Paid], network: &Network) -> Result<Vec<Verdict>> {
    const NO_SIGNATURE: &ecdsa::Signature = &[0; 65];
    let (chain, paid) = (network.chain()?, network.paying_chain().is_some());
    let each = 1 + usize::from(paid);
    let mut messages = Vec::with_capacity(each * all.len());
    let mut signatures = Vec::with_capacity(each * all.len());
    for Paid { terms, owner, job_id, signature, amount, auth_sig } in all {
        messages.push(chain.jobs.order(terms));
        signatures.push((&owner.address.0, signature.bytes().try_into().unwrap_or(NO_SIGNATURE)));
        if paid {
            messages.push(chain.payment(&owner.address, *amount, job_id, terms.expires_at));
            signatures.push((&owner.address.0, auth_sig.as_ref().unwrap_or(NO_SIGNATURE)));
        }
    }
    let digests = eip712::digests(&messages);
    let claim = |((owner, signature), digest)| ecdsa::Claim { owner, digest, signature };
    let claims: Vec<_> = signatures.into_iter().zip(&digests).map(claim).collect();
    let verdict = |holds: &[bool]| Verdict { order: holds[0], payment: !paid || holds[1] };
    Ok(ecdsa::verify_many(&claims)?.chunks(each).map(verdict).collect())
}

fn ed25519_verdicts(all: &[&Paid], network: &Network) -> Result<Vec<Verdict>> {
    let message = |one: &&Paid| ed25519_message(&one.terms, &one.job_id, &one.owner, network);
    let messages = all.iter().map(message).collect::<Result<Vec<_>>>()?;
    let claims: Vec<_> = all.iter().zip(&messages).map(ed25519_claim).collect();
    let made: Vec<_> = claims.iter().map(Option::is_some).collect();
    let claims: Vec<_> = claims.into_iter().flatten().collect();
    let mut holds = ed25519::verify_many(&claims)?.into_iter();
    let verdict = |made| Verdict { order: made && holds.next() == Some(true), payment: true };
    Ok(made.into_iter().map(verdict).collect())
}

/// `None` where the key that the body states is not its owner's.
fn ed25519_claim<'a>((signed, message): (&&'a Paid, &'a Vec<u8>)) -> Option<ed25519::Claim<'a>> {
    let Signature::Ed25519(signature) = &signed.signature else { return None };
    let key = signed.owner.ed25519_key.as_ref()?;
    (Address::of_key(key) == signed.owner.address).then_some(ed25519::Claim {
        key,
        message,
        signature,
    })
}

fn check_ask(terms: &Terms, ask: &Ask) -> Result<()> {
    let (other, lower) = ("is not the ask's", "is below the ask's");
    let demands = [
        (terms.model_id == ask.model_id, "model_id", other),
        (terms.designated == ask.provider_id, "designated", other),
        (terms.sla_secs == ask.sla_secs, "sla_secs", other),
        (terms.rates.rate_in >= ask.rates.rate_in, "rate_in", lower),
        (terms.rates.rate_out >= ask.rates.rate_out, "rate_out", lower),
    ];
    demands
        .iter()
        .try_for_each(|&(holds, field, reason)| require(holds, Code::AskMismatch, field, reason))
}
