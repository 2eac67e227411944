//! The cryptographic stages. Each takes a batch, and a single call is a batch of one.

pub mod ecdsa;
mod ecdsa_lanes;
pub mod ed25519;
mod ed25519_lanes;
#[cfg(test)]
mod faults;
mod guard;
pub mod kdf;
pub mod keccak;
#[cfg(test)]
mod lane_tests;
mod libsecp;
pub mod rfc6979;
pub mod sealed_box;
pub mod secretbox;
pub mod stack;
pub mod x25519;
mod x25519_lanes;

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
