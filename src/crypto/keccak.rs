//! Keccak-256, the hash of Ethereum (not SHA3-256).

use sha3::{Digest, Keccak256};

pub type Hash = [u8; 32];

pub fn hash(message: &[u8]) -> Hash {
    Keccak256::digest(message).into()
}

pub fn hash_many<M: AsRef<[u8]>>(messages: &[M]) -> Vec<Hash> {
    messages.iter().map(|message| hash(message.as_ref())).collect()
}
