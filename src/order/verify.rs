//! Checks an order as the coordinator does, cheapest check first.

use std::collections::HashSet;

use super::body::ed25519_message;
use super::{Received, Signature, Signed, container};
use crate::crypto::{ecdsa, ed25519};
use crate::error::{Code, Error, Result};
use crate::money::{Amount, Fees};
use crate::network::{Address, Ask, Network, Terms, Venue, eip712};
use crate::rules::DAY;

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
        if self.owners.is_none() && matches!(network.venue, Venue::Private(_)) {
            let reason = "anyone can make an Ed25519 key: pass the addresses that may order";
            return Err(Error::new(Code::OwnersRequired, reason).at("owners"));
        }
        self.ask.as_ref().map_or(Ok(()), |ask| network.check_ask(ask))
    }
}

pub struct Verified {
    pub order: Received,
    pub cap: Amount,
    /// What the order locks: signed with its payment, or else worked out from the given fees.
    pub amount: Option<Amount>,
}

/// Gives each order its own outcome. The containers are hashed together.
pub fn verify_many(
    orders: Vec<Result<Received>>,
    network: &Network,
    checks: &Checks,
) -> Result<Vec<Result<Verified>>> {
    checks.suit(network)?;
    let screen = |order: Received| check_terms(&order, checks).map(|cap| (order, cap));
    let screened: Vec<_> = orders.into_iter().map(|order| screen(order?)).collect();
    let containers: Vec<_> =
        screened.iter().flatten().map(|(order, _)| &order.container[..]).collect();
    let mut commitments = container::commitments(&containers).into_iter();
    let finish = |screened: Result<(Received, Amount)>| {
        let (order, cap) = screened?;
        let committed = commitments.next() == Some(order.signed.terms.c);
        require(
            committed,
            Code::CommitmentMismatch,
            "container",
            "is not the one that c commits to",
        )?;
        check_signatures(&order.signed, network)?;
        let amount = check_amount(&order.signed, cap, checks.fees)?;
        checks.ask.iter().try_for_each(|ask| check_ask(&order.signed.terms, ask))?;
        Ok(Verified { order, cap, amount })
    };
    Ok(screened.into_iter().map(finish).collect())
}

/// The checks that cost next to nothing. Returns the cap.
fn check_terms(Received { signed, container }: &Received, checks: &Checks) -> Result<Amount> {
    let (terms, owner) = (&signed.terms, &signed.owner.address);
    let follows = terms.job_id(owner) == signed.job_id;
    require(follows, Code::JobIdMismatch, "job_id", "does not follow from owner and c")?;
    let left = terms.expires_at.saturating_sub(checks.now);
    require(left > 0, Code::OrderExpired, "expires_at", "has passed")?;
    require(left <= DAY.into(), Code::ExpiryTooFar, "expires_at", "is more than a day ahead")?;
    let cap = terms.rates.order_cap(terms.units_in, terms.units_out)?;
    let allowed = checks.owners.as_ref().is_none_or(|owners| owners.contains(owner));
    require(allowed, Code::UnknownOwner, "owner", "is not among those who may order")?;
    container::check_form(container).map(|()| cap)
}

fn check_amount(signed: &Signed, cap: Amount, fees: Option<Fees>) -> Result<Option<Amount>> {
    let due = fees.map(|fees| fees.quote(cap).amount());
    let paid = signed.auth_sig.map(|_| signed.amount);
    let enough = due.or(paid.and(Some(cap))).is_none_or(|least| signed.amount >= least);
    require(enough, Code::InsufficientPayment, "amount", "does not cover the cap and the fees")?;
    Ok(paid.or(due))
}

fn require(holds: bool, code: Code, field: &str, reason: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::new(code, reason).at(field)) }
}

fn check_signatures(signed: &Signed, network: &Network) -> Result<()> {
    let Signed { terms, owner, job_id, .. } = signed;
    let by_owner = |message, signature| {
        let key = ecdsa::recover(&eip712::digests(&[message])[0], signature);
        key.is_some_and(|key| Address::of_key(&key) == owner.address)
    };
    let valid = match &signed.signature {
        Signature::Wallet(signature) => by_owner(network.chain()?.jobs.order(terms), signature),
        Signature::Ed25519(signature) => {
            let message = ed25519_message(terms, job_id, owner, network)?;
            let key = owner.ed25519_key.filter(|key| Address::of_key(key) == owner.address);
            key.is_some_and(|key| ed25519::verify(&key, &message, signature))
        }
    };
    require(valid, Code::InvalidOrderSignature, "signature", "is not the owner's for these terms")?;
    let Some(chain) = network.paying_chain() else { return Ok(()) };
    let payment = chain.payment(&owner.address, signed.amount, job_id, terms.expires_at);
    let valid = signed.auth_sig.as_ref().is_some_and(|signature| by_owner(payment, signature));
    require(valid, Code::InvalidPaymentSignature, "auth_sig", "is not the owner's for this amount")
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
