//! The two kinds of signer. Each signs only fixed forms, and derives its own result key.

use std::sync::Arc;

use zeroize::Zeroizing;

use super::body::{ORDER_LINE, ed25519_message};
use crate::crypto::keccak::{self, Hash};
use crate::crypto::x25519::SecretKey;
use crate::crypto::{Secret, ecdsa, ed25519, kdf};
use crate::error::{Code, Error, Result};
use crate::money::Amount;
use crate::network::eip712::{self, Domain, Message};
use crate::network::{Account, Address, Network, Terms};
use crate::rules::Rules;

#[derive(Clone, Copy, Debug)]
pub enum Signature {
    Wallet(ecdsa::Signature),
    Ed25519(ed25519::Signature),
}

impl Signature {
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Wallet(bytes) => bytes,
            Self::Ed25519(bytes) => bytes,
        }
    }
}

/// A secp256k1 key for the public exchange. It offers no way to sign arbitrary text, because one
/// such signature is the secret of its result key.
pub struct Wallet {
    key: ecdsa::SigningKey,
    account: Arc<Account>,
    result_key: Arc<SecretKey>,
}

impl Wallet {
    pub fn new(secret: Secret) -> Result<Self> {
        let key = ecdsa::SigningKey::new(secret)?;
        let greeting = keccak::hash(b"\x19Ethereum Signed Message:\n11VORQ-ENC-V1");
        let signed = Zeroizing::new(key.sign_many(&[greeting])?);
        let result_key = Arc::new(SecretKey::new(Secret::new(keccak::hash(&signed[0]))));
        let account = Arc::new(Account::new(Address::of_key(key.public()), None));
        Ok(Self { key, account, result_key })
    }

    fn sign_many(&self, messages: &[Message]) -> Result<Vec<ecdsa::Signature>> {
        self.key.sign_many(&eip712::digests(messages))
    }

    fn sign(&self, message: Message) -> Result<ecdsa::Signature> {
        Ok(self.sign_many(&[message])?[0])
    }

    pub fn sign_payment(
        &self,
        job_id: &Hash,
        amount: Amount,
        expires_at: u64,
        network: &Network,
    ) -> Result<ecdsa::Signature> {
        let payment = network.chain()?.payment(&self.account.address, amount, job_id, expires_at);
        require_rules(network, Rules::V020, "a payment for one job")?;
        self.sign(payment)
    }

    pub fn sign_deposit(
        &self,
        amount: Amount,
        valid_before: u64,
        nonce: &Hash,
        network: &Network,
    ) -> Result<ecdsa::Signature> {
        let owner = &self.account.address;
        let deposit = network.chain()?.transfer(owner, amount, valid_before.into(), nonce);
        require_rules(network, Rules::V031, "a deposit")?;
        self.sign(deposit)
    }

    pub fn sign_withdrawal(
        &self,
        amount: u128,
        issued_at: u64,
        network: &Network,
    ) -> Result<ecdsa::Signature> {
        let withdrawal = network.chain()?.jobs.withdraw(amount, issued_at);
        require_rules(network, Rules::V031, "a withdrawal")?;
        self.sign(withdrawal)
    }

    pub fn sign_cancel(
        &self,
        job_id: &Hash,
        issued_at: u64,
        network: &Network,
    ) -> Result<ecdsa::Signature> {
        self.sign(network.chain()?.jobs.cancel(job_id, issued_at))
    }

    pub fn login_message(owner: &Address, nonce: &str, chain_id: u64) -> Message {
        Domain::new("VORQ Session", "1", chain_id, None).session(owner, nonce)
    }

    pub fn sign_login(&self, nonce: &str, chain_id: u64) -> Result<ecdsa::Signature> {
        self.sign(Self::login_message(&self.account.address, nonce, chain_id))
    }
}

fn require_rules(network: &Network, rules: Rules, what: &str) -> Result<()> {
    if network.rules == rules {
        return Ok(());
    }
    Err(Error::new(Code::WrongNetwork, format!("{what} exists only under rules {}", rules.name())))
}

/// An Ed25519 key for a private network.
pub struct Ed25519Signer {
    key: ed25519::SigningKey,
    account: Arc<Account>,
    result_key: Arc<SecretKey>,
}

impl Ed25519Signer {
    pub fn new(secret: &Secret) -> Self {
        let key = ed25519::SigningKey::new(secret);
        let account = Arc::new(Account::new(Address::of_key(&key.public()), Some(key.public())));
        let result_key = Arc::new(SecretKey::new(kdf::derive(secret, &[b"vorq-fast-result-key"])));
        Self { key, account, result_key }
    }

    pub fn public_key(&self) -> ed25519::PublicKey {
        self.key.public()
    }

    /// Signs a plain message, which must not be able to pass for an order.
    pub fn sign(&self, message: &[u8]) -> Result<ed25519::Signature> {
        if message.starts_with(ORDER_LINE.trim_ascii_end()) {
            return Err(Error::field("message", "starts as an order does; use sign_order for one"));
        }
        Ok(self.key.sign_many(&[message])?[0])
    }
}

#[derive(Clone)]
pub enum Signer {
    Wallet(Arc<Wallet>),
    Ed25519(Arc<Ed25519Signer>),
}

/// An order's signature, and its payment's where there is one.
type Signatures = (Signature, Option<ecdsa::Signature>);

impl Signer {
    pub fn account(&self) -> &Arc<Account> {
        match self {
            Self::Wallet(wallet) => &wallet.account,
            Self::Ed25519(signer) => &signer.account,
        }
    }

    pub fn result_key(&self) -> &Arc<SecretKey> {
        match self {
            Self::Wallet(wallet) => &wallet.result_key,
            Self::Ed25519(signer) => &signer.result_key,
        }
    }

    /// Refuses a network of the other scheme.
    pub fn check(&self, network: &Network) -> Result<()> {
        match self {
            Self::Wallet(_) => network.chain().map(drop),
            Self::Ed25519(_) => network.audience().map(drop),
        }
    }

    pub fn sign_orders(&self, all: &[Terms], network: &Network) -> Result<Vec<Signature>> {
        match self {
            Self::Wallet(wallet) => {
                let jobs = network.chain()?.jobs;
                let orders: Vec<_> = all.iter().map(|terms| jobs.order(terms)).collect();
                Ok(wallet.sign_many(&orders)?.into_iter().map(Signature::Wallet).collect())
            }
            Self::Ed25519(signer) => {
                let owner = &signer.account;
                let job_ids = Terms::job_ids(all.iter(), &owner.address);
                let message = |(terms, job_id)| ed25519_message(terms, job_id, owner, network);
                let messages = all.iter().zip(&job_ids).map(message).collect::<Result<Vec<_>>>()?;
                Ok(signer.key.sign_many(&messages)?.into_iter().map(Signature::Ed25519).collect())
            }
        }
    }

    /// Signs orders and, in the same batch, the payments that the network wants with them.
    pub(super) fn sign_and_pay(
        &self,
        jobs: &[(Terms, Hash, Amount)],
        network: &Network,
    ) -> Result<Vec<Signatures>> {
        let (Self::Wallet(wallet), Some(chain)) = (self, network.paying_chain()) else {
            let all: Vec<_> = jobs.iter().map(|(terms, ..)| *terms).collect();
            return Ok(self
                .sign_orders(&all, network)?
                .into_iter()
                .map(|one| (one, None))
                .collect());
        };
        let mut messages = Vec::with_capacity(2 * jobs.len());
        for (terms, job_id, amount) in jobs {
            messages.push(chain.jobs.order(terms));
            messages.push(chain.payment(
                &wallet.account.address,
                *amount,
                job_id,
                terms.expires_at,
            ));
        }
        let signatures = wallet.sign_many(&messages)?;
        let pairs = signatures.as_chunks().0.iter();
        Ok(pairs.map(|&[order, payment]| (Signature::Wallet(order), Some(payment))).collect())
    }
}
