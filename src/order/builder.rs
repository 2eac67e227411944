//! Prices, seals and signs: the whole path from a request to the body of a paid job.

use std::sync::Arc;

use subtle::ConstantTimeEq;

use super::{Budget, Draft, Entropy, Sealer, Signed, Signer, fresh_entropy};
use crate::crypto::x25519::PublicKey;
use crate::error::{Error, Result};
use crate::json::{Length, Node};
use crate::money::{Fees, Quote};
use crate::network::{Ask, Network, Terms};
use crate::units::{self, Hints, Units};

/// The counts and worst case of a request. It refuses every request that building refuses.
pub fn quote(
    request: &impl Node,
    ask: &Ask,
    network: &Network,
    fees: &Fees,
    hints: Hints,
) -> Result<(Units, Quote)> {
    network.check_ask(ask)?;
    let units = units::count_and_write(&mut Length::default(), request, network.rules, hints)?;
    Ok((units, fees.quote(ask.rates.order_cap(units.units_in, units.units_out)?)))
}

pub struct Order {
    pub signed: Signed,
    pub container: Vec<u8>,
}

pub struct Builder {
    /// Takes the first step, `draft`, which reads a request and can refuse it.
    pub sealer: Sealer,
    signer: Signer,
}

impl Builder {
    pub fn new(
        signer: Signer,
        network: Arc<Network>,
        budget: Budget,
        result_key: Option<PublicKey>,
    ) -> Result<Self> {
        signer.check(&network)?;
        let result_key = result_key.unwrap_or(*signer.result_key().public());
        let sealer = Sealer::new(network, Arc::clone(signer.account()), &result_key, budget);
        Ok(Self { sealer, signer })
    }

    pub fn fees(&self) -> &Fees {
        &self.sealer.budget.fees
    }

    pub fn network(&self) -> &Arc<Network> {
        &self.sealer.network
    }

    /// The second step, which is all cryptography. A failure here is no fault of any one request.
    pub fn finish(&self, drafts: &mut [&mut Draft]) -> Result<Vec<Order>> {
        self.finish_with(drafts, &fresh_entropy(drafts.len())?)
    }

    pub fn finish_with(
        &self,
        drafts: &mut [&mut Draft],
        entropy: &[Entropy],
    ) -> Result<Vec<Order>> {
        self.sealer.seal(drafts, entropy)?;
        let owner = &self.sealer.owner;
        let job_ids = Terms::job_ids(drafts.iter().map(|draft| &draft.terms), &owner.address);
        let priced = drafts.iter().zip(job_ids);
        let jobs: Vec<_> = priced.map(|(d, id)| (d.terms, id, d.amount)).collect();
        let signatures = self.signer.sign_and_pay(&jobs, self.network())?;
        let parts = drafts.iter_mut().zip(jobs).zip(signatures);
        let orders = parts.map(|((draft, (terms, job_id, amount)), (signature, auth_sig))| Order {
            signed: Signed { terms, owner: Arc::clone(owner), job_id, signature, amount, auth_sig },
            container: std::mem::take(&mut draft.container),
        });
        Ok(orders.collect())
    }

    /// Signatures are deterministic, so ours can be made again, and compared in constant time.
    fn has_signed(&self, order: &Signed) -> Result<bool> {
        let ours = self.signer.sign_orders(&[order.terms], self.network())?;
        Ok(ours[0].bytes().ct_eq(order.signature.bytes()).into())
    }

    /// The same order under new fees: only its amount and its payment change.
    pub fn reprice(&self, order: &Signed, network: &Network, fees: Fees) -> Result<Signed> {
        let (terms, owner) = (&order.terms, &self.sealer.owner.address);
        // A restored order is unverified, and must not get a payment for terms that we never signed.
        if order.owner.address != *owner
            || *network != **self.network()
            || order.job_id != terms.job_id(owner)
            || !self.has_signed(order)?
        {
            return Err(Error::field("order", "was not signed by this signer for this network"));
        }
        let cap = terms.rates.order_cap(terms.units_in, terms.units_out)?;
        let amount = Budget { fees, ..self.sealer.budget }.amount(cap, network.decimals)?;
        let auth_sig = match (&self.signer, network.paying_chain()) {
            (Signer::Wallet(wallet), Some(_)) => {
                Some(wallet.sign_payment(&order.job_id, amount, terms.expires_at, network)?)
            }
            _ => None,
        };
        Ok(Signed { amount, auth_sig, ..order.clone() })
    }
}
