//! An order is sealed, then signed, then paid. An outside signer or a later quote can come between.

use std::sync::Arc;

use super::body::{Head, ed25519_message};
use super::{Budget, INLINE_LIMIT, Paid, Received, Signature, Signer};
use crate::crypto::keccak::Hash;
use crate::crypto::{ecdsa, ed25519};
use crate::error::{Code, Error, Result};
use crate::json::room;
use crate::money::{Amount, Fees};
use crate::network::eip712::{self, Message};
use crate::network::{Account, Address, Network, Terms};

/// A container and its terms, which commit nobody yet.
#[derive(Clone)]
pub struct SealedOrder {
    pub network: Arc<Network>,
    pub owner: Arc<Account>,
    pub terms: Terms,
    pub job_id: Hash,
    pub container: Arc<Vec<u8>>,
}

impl SealedOrder {
    /// What the owner signs: the EIP-712 digest, or on a private network the Ed25519 message.
    pub fn to_sign(&self) -> Result<Vec<u8>> {
        match self.network.chain() {
            Ok(chain) => Ok(digest(chain.jobs.order(&self.terms)).into()),
            Err(_) => ed25519_message(&self.terms, &self.job_id, &self.owner, &self.network),
        }
    }

    pub fn sign(&self, signer: &Signer) -> Result<SignedOrder> {
        self.require_owner(signer)?;
        let signature = signer.sign_orders(&[self.terms], &self.network)?[0];
        Ok(SignedOrder { sealed: self.clone(), signature })
    }

    /// Takes a signature that was made elsewhere, if it is the owner's.
    pub fn with_signature(&self, signature: Signature) -> Result<SignedOrder> {
        if !self.is_signed_by(&signature)? {
            let reason = "is not the owner's for these terms";
            return Err(Error::new(Code::InvalidOrderSignature, reason).at("signature"));
        }
        Ok(SignedOrder { sealed: self.clone(), signature })
    }

    fn is_signed_by(&self, signature: &Signature) -> Result<bool> {
        match signature {
            Signature::Wallet(bytes) => {
                self.wallet_signed(&digest(self.network.chain()?.jobs.order(&self.terms)), bytes)
            }
            Signature::Ed25519(bytes) => {
                let Account { address, ed25519_key, .. } = &*self.owner;
                let key = ed25519_key.filter(|key| Address::of_key(key) == *address);
                let message = self.to_sign()?;
                Ok(key.is_some_and(|key| ed25519::verify(&key, &message, bytes)))
            }
        }
    }

    fn wallet_signed(&self, digest: &Hash, signature: &ecdsa::Signature) -> Result<bool> {
        Ok(ecdsa::verify_many(&[ecdsa::Claim { owner: &self.owner.address.0, digest, signature }])?
            [0])
    }

    fn require_owner(&self, signer: &Signer) -> Result<()> {
        signer.check(&self.network)?;
        if signer.account().address != self.owner.address {
            return Err(Error::field("signer", "is not the owner that the order was sealed for"));
        }
        Ok(())
    }
}

fn digest(message: Message) -> Hash {
    eip712::digests(&[message])[0]
}

/// A sealed order with its owner's signature, which has been made or checked here.
#[derive(Clone)]
pub struct SignedOrder {
    sealed: SealedOrder,
    signature: Signature,
}

/// Where a payment's signature comes from, on a network that wants one with each order.
pub enum Payer<'a> {
    Key(&'a Signer),
    Signature(ecdsa::Signature),
    Nobody,
}

impl SignedOrder {
    /// A paid order without its payment. Its signature is checked, since a restored order is
    /// unverified and must not get a payment for terms that its owner never signed.
    pub fn of(Order { paid, container }: Order, network: &Arc<Network>) -> Result<Self> {
        let Paid { terms, owner, job_id, signature, .. } = paid;
        if job_id != terms.job_id(&owner.address) {
            let reason = "does not follow from owner and c";
            return Err(Error::new(Code::JobIdMismatch, reason).at("job_id"));
        }
        let (network, container) = (Arc::clone(network), Arc::new(container));
        SealedOrder { network, owner, terms, job_id, container }.with_signature(signature)
    }

    pub fn sealed(&self) -> &SealedOrder {
        &self.sealed
    }

    pub fn head(&self) -> Head<'_> {
        let SealedOrder { terms, owner, job_id, .. } = &self.sealed;
        Head { terms, owner, job_id, signature: &self.signature }
    }

    /// What the order would lock, if the budget allows it.
    pub fn amount(&self, budget: Budget) -> Result<Amount> {
        budget.amount(self.sealed.terms.cap(), self.sealed.network.decimals)
    }

    /// The digest that the owner signs to pay, where each order carries its own payment.
    pub fn payment_to_sign(&self, amount: Amount) -> Option<Hash> {
        let SealedOrder { network, owner, terms, job_id, .. } = &self.sealed;
        let chain = network.paying_chain()?;
        Some(digest(chain.payment(&owner.address, amount, job_id, terms.expires_at)))
    }

    pub fn pay(&self, budget: Budget, payer: Payer<'_>) -> Result<Order> {
        let (amount, signature) = (self.amount(budget)?, self.signature);
        let SealedOrder { terms, owner, job_id, container, .. } = self.sealed.clone();
        let auth_sig =
            self.payment_to_sign(amount).map(|digest| self.authorize(amount, &digest, payer));
        let paid =
            Paid { terms, owner, job_id, signature, amount, auth_sig: auth_sig.transpose()? };
        Ok(Order { paid, container: room::copy(&container) })
    }

    fn authorize(
        &self,
        amount: Amount,
        digest: &Hash,
        payer: Payer<'_>,
    ) -> Result<ecdsa::Signature> {
        let sealed = &self.sealed;
        if let Payer::Key(signer) = payer {
            sealed.require_owner(signer)?;
        }
        match payer {
            Payer::Key(Signer::Wallet(wallet)) => wallet.sign_payment(
                &sealed.job_id,
                amount,
                sealed.terms.expires_at,
                &sealed.network,
            ),
            Payer::Signature(signature) if sealed.wallet_signed(digest, &signature)? => {
                Ok(signature)
            }
            Payer::Signature(_) => {
                let reason = "is not the owner's for this amount";
                Err(Error::new(Code::InvalidPaymentSignature, reason).at("auth_sig"))
            }
            _ => {
                let reason =
                    "under rules 0.2.0 each order has a payment: pass signer= or auth_sig=";
                Err(Error::new(Code::KeyRequired, reason))
            }
        }
    }
}

/// An order that is paid, and so ready to send.
pub struct Order {
    pub paid: Paid,
    pub container: Vec<u8>,
}

impl Order {
    /// A stored order. Nothing is verified, but `fees` must be those that give its amount.
    pub fn restore(Received { signed: paid, container }: Received, fees: &Fees) -> Result<Self> {
        let terms = &paid.terms;
        let cap = terms.rates.order_cap(terms.units_in, terms.units_out)?;
        if fees.quote(cap).amount() != paid.amount {
            return Err(Error::field("fees", "are not those that the order was priced with"));
        }
        Ok(Self { paid, container })
    }

    /// Whether a container of this size is too large for a single job's body.
    pub fn needs_upload(container_size: usize) -> bool {
        container_size > INLINE_LIMIT
    }
}
