//! Keccak-256, the hash of Ethereum (not SHA3-256).

use sha3::{Digest, Keccak256};

pub use crate::kernels::symmetric::Hash;
use crate::kernels::symmetric::kernels;

pub fn hash(message: &[u8]) -> Hash {
    match kernels() {
        Some(kernels) => kernels.hash(message),
        None => Keccak256::digest(message).into(),
    }
}

/// On a vector path, up to eight messages of one length take little longer than one.
pub fn hash_many<M: AsRef<[u8]>>(messages: &[M]) -> Vec<Hash> {
    match kernels() {
        Some(kernels) => kernels.hash_many(messages),
        None => messages.iter().map(|message| hash(message.as_ref())).collect(),
    }
}
