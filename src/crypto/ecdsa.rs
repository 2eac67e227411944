//! Recoverable ECDSA over secp256k1, in Ethereum's form: r ‖ s ‖ v, low s, v 27 or 28.

use crypto_bigint::U256;

use super::guarded::Guard;
use super::keccak::{self, Hash};
use super::rfc6979::ORDER;
use super::{Secret, libsecp};
use crate::error::Result;

pub type Signature = [u8; 65];

/// A public key's x ‖ y.
pub type PublicKey = [u8; 64];

pub(super) const HIGHEST_S: U256 = ORDER.shr_vartime(1);

pub struct SigningKey {
    pub(super) secret: Secret,
    public: PublicKey,
}

impl SigningKey {
    pub fn new(secret: Secret) -> Result<Self> {
        Ok(Self { public: libsecp::public_key(&secret)?, secret })
    }

    pub fn public(&self) -> &PublicKey {
        &self.public
    }

    pub fn sign_many(&self, digests: &[Hash]) -> Result<Vec<Signature>> {
        match Guard::selected() {
            Some(guard) => guard.run(self, digests),
            None => digests.iter().map(|digest| libsecp::sign(&self.secret, digest)).collect(),
        }
    }
}

/// The key that signed `digest`, or `None` for a signature that is invalid or in another form.
fn recover(digest: &Hash, signature: &Signature) -> Option<PublicKey> {
    let (compact, odd) = parts(signature)?;
    libsecp::recover(digest, compact, odd)
}

/// r ‖ s and whether R's y is odd, or `None` unless s is low and v is 27 or 28.
pub(super) fn parts([compact @ .., v]: &Signature) -> Option<(&[u8; 64], bool)> {
    let low = U256::from_be_slice(&compact[32..]) <= HIGHEST_S;
    (low && matches!(v, 27 | 28)).then_some((compact, *v == 28))
}

/// That the owner of an address signed a digest.
#[derive(Clone, Copy)]
pub struct Claim<'a> {
    pub owner: &'a [u8; 20],
    pub digest: &'a Hash,
    pub signature: &'a Signature,
}

impl Claim<'_> {
    /// The key that recovery gives, if it is the owner's.
    pub(super) fn owners_key(&self) -> Option<PublicKey> {
        recover(self.digest, self.signature).filter(|key| keccak::address(key) == *self.owner)
    }
}

/// For each claim, whether recovery gives the owner's key. An error is no fault of any one claim.
pub fn verify_many(claims: &[Claim<'_>]) -> Result<Vec<bool>> {
    match Guard::selected() {
        Some(guard) => guard.verify_ecdsa(claims),
        None => Ok(claims.iter().map(|claim| claim.owners_key().is_some()).collect()),
    }
}
