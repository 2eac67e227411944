//! Keccak-256, the hash of Ethereum (not SHA3-256).

use sha3::{Digest, Keccak256};

use super::stack;
pub use crate::kernels::symmetric::Hash;
use crate::kernels::symmetric::kernels;

/// The state is wiped, since a wallet's result key is the hash of a secret.
pub fn hash(message: &[u8]) -> Hash {
    stack::wiped::<{ stack::HASH }, _>(|| match kernels() {
        Some(kernels) => kernels.hash(message),
        None => Keccak256::digest(message).into(),
    })
}

/// For public messages, so nothing is wiped. On a vector path, up to eight messages of one length
/// take little longer than one.
pub fn hash_many<M: AsRef<[u8]>>(messages: &[M]) -> Vec<Hash> {
    match kernels() {
        Some(kernels) => kernels.hash_many(messages),
        None => messages.iter().map(|message| Keccak256::digest(message).into()).collect(),
    }
}

/// The address of a public key: the end of its hash.
pub fn address(key: &[u8]) -> [u8; 20] {
    *hash(key).last_chunk().expect("a hash is longer than an address")
}
