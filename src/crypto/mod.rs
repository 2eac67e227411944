//! The cryptographic stages. Each takes a batch, and a single call is a batch of one.

pub mod ecdsa;
pub mod ed25519;
mod guarded;
pub mod kdf;
pub mod keccak;
mod libsecp;
pub mod process;
pub mod rfc6979;
pub mod sealed_box;
pub mod secretbox;
mod shelf;
pub mod stack;
pub mod store_key;
pub mod x25519;

use zeroize::Zeroizing;

use crate::error::{Code, Error, Result};

/// Thirty-two secret bytes, wiped on drop.
pub type Secret = Zeroizing<[u8; 32]>;

/// Fills `bytes` from the system. Nothing is buffered, so forked processes share no randomness.
pub fn fill_random(bytes: &mut [u8]) -> Result<()> {
    getrandom::fill(bytes)
        .map_err(|cause| Error::new(Code::NoRandomness, format!("the system gave none: {cause}")))
}

pub fn random_secret() -> Result<Secret> {
    let mut secret = Secret::default();
    fill_random(&mut *secret)?;
    Ok(secret)
}
