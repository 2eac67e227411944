//! Seals, signs and pays in one step, for a caller that has the key and knows the fees.

use std::sync::Arc;

use super::{Budget, Draft, Entropy, Order, Paid, Payer, Sealer, SignedOrder, Signer};
use crate::crypto::keccak::Hash;
use crate::crypto::x25519::PublicKey;
use crate::error::{Code, Error, Result};
use crate::money::Fees;
use crate::network::Network;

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
        let job_ids = self.sealer.seal(drafts)?;
        self.sign(drafts, job_ids)
    }

    /// As `finish`, with each draft's entropy given.
    pub fn finish_with(
        &self,
        drafts: &mut [&mut Draft],
        entropy: &[Entropy],
    ) -> Result<Vec<Order>> {
        let job_ids = self.sealer.seal_with(drafts, entropy)?;
        self.sign(drafts, job_ids)
    }

    fn sign(&self, drafts: &mut [&mut Draft], job_ids: Vec<Hash>) -> Result<Vec<Order>> {
        let owner = &self.sealer.owner;
        let priced = drafts.iter().zip(job_ids);
        let jobs: Vec<_> = priced.map(|(d, id)| (d.terms, id, d.amount)).collect();
        let signatures = self.signer.sign_and_pay(&jobs, self.network())?;
        let parts = drafts.iter_mut().zip(jobs).zip(signatures);
        let orders = parts.map(|((draft, (terms, job_id, amount)), (signature, auth_sig))| Order {
            paid: Paid { terms, owner: Arc::clone(owner), job_id, signature, amount, auth_sig },
            container: std::mem::take(&mut draft.container),
        });
        Ok(orders.collect())
    }

    /// The same order under new fees: only its amount and its payment change.
    pub fn reprice(&self, order: Order, network: &Network, fees: Fees) -> Result<Order> {
        let foreign = || Error::field("order", "was not signed by this signer for this network");
        if order.paid.owner.address != self.sealer.owner.address || *network != **self.network() {
            return Err(foreign());
        }
        let order = SignedOrder::of(order, self.network()).map_err(|error| match error.code() {
            Code::JobIdMismatch | Code::InvalidOrderSignature => foreign(),
            _ => error,
        })?;
        order.pay(Budget { fees, ..self.sealer.budget }, Payer::Key(&self.signer))
    }
}
