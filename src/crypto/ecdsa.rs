//! Recoverable ECDSA over secp256k1, in Ethereum's form: r ‖ s ‖ v, low s, v 27 or 28.

use crypto_bigint::U256;

use super::guard::Guard;
use super::keccak::Hash;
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
pub fn recover(digest: &Hash, signature: &Signature) -> Option<PublicKey> {
    let [compact @ .., v] = signature;
    if !matches!(v, 27 | 28) || U256::from_be_slice(&compact[32..]) > HIGHEST_S {
        return None;
    }
    libsecp::recover(digest, compact, *v == 28)
}

/// That the owner of an address signed a digest.
#[derive(Clone, Copy)]
pub struct Claim<'a> {
    pub owner: &'a [u8; 20],
    pub digest: &'a Hash,
    pub signature: &'a Signature,
}

/// For each claim, whether recovery gives the owner's key. An error is no fault of any one claim.
pub fn verify_many(claims: &[Claim<'_>]) -> Result<Vec<bool>> {
    let holds = |claim: &Claim<'_>| {
        let key = recover(claim.digest, claim.signature);
        key.is_some_and(|key| super::keccak::address(&key) == *claim.owner)
    };
    Ok(claims.iter().map(holds).collect())
}
