//! Ed25519 (RFC 8032): signing, and strict verification.

use ed25519_dalek::{Signer, VerifyingKey};

use super::guarded::Guard;
use super::{Secret, stack};
use crate::error::Result;

pub type Signature = [u8; 64];
pub type PublicKey = [u8; 32];

pub struct SigningKey(ed25519_dalek::SigningKey);

impl SigningKey {
    pub fn new(secret: &Secret) -> Self {
        stack::wiped::<{ stack::LIBRARY }, _>(|| {
            Self(ed25519_dalek::SigningKey::from_bytes(secret))
        })
    }

    pub fn public(&self) -> PublicKey {
        self.0.verifying_key().to_bytes()
    }

    pub fn sign_many<M: AsRef<[u8]>>(&self, messages: &[M]) -> Result<Vec<Signature>> {
        let messages = messages.iter().map(M::as_ref);
        match Guard::selected() {
            Some(guard) => guard.run(&self.0, &messages.collect::<Vec<_>>()),
            None => stack::wiped::<{ stack::LIBRARY }, _>(|| {
                Ok(messages.map(|message| self.0.sign(message).to_bytes()).collect())
            }),
        }
    }
}

/// Refuses a small-order key or R and a non-canonical S, which batch verification would let pass.
pub fn verify(key: &PublicKey, message: &[u8], signature: &Signature) -> bool {
    let signature = ed25519_dalek::Signature::from_bytes(signature);
    VerifyingKey::from_bytes(key).is_ok_and(|key| key.verify_strict(message, &signature).is_ok())
}

/// That a key signed a message.
#[derive(Clone, Copy)]
pub struct Claim<'a> {
    pub key: &'a PublicKey,
    pub message: &'a [u8],
    pub signature: &'a Signature,
}

/// The verdict of `verify` on each claim. An error is no fault of any one claim.
pub fn verify_many(claims: &[Claim<'_>]) -> Result<Vec<bool>> {
    match Guard::selected() {
        Some(guard) => guard.verify_ed25519(claims),
        None => Ok(claims.iter().map(|one| verify(one.key, one.message, one.signature)).collect()),
    }
}
