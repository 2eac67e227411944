//! Addresses, and the account that owns an order.

use crate::crypto::{ed25519, keccak};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address(pub [u8; 20]);

impl Address {
    /// The last 20 bytes of the hash of a public key, under either scheme.
    pub fn of_key(public_key: &[u8]) -> Self {
        Self(keccak::address(public_key))
    }

    /// `0x` and hex whose letter case is a checksum (EIP-55).
    pub fn checksummed(&self) -> String {
        let lower = const_hex::encode(self.0);
        let hash = keccak::hash(lower.as_bytes());
        let cased = lower.chars().enumerate().map(|(i, digit)| {
            let upper = hash[i / 2] & (0x80 >> (4 * (i % 2))) != 0;
            if upper { digit.to_ascii_uppercase() } else { digit }
        });
        "0x".chars().chain(cased).collect()
    }
}

/// An order's owner, with its checksum worked out once.
#[derive(Debug)]
pub struct Account {
    pub address: Address,
    pub checksummed: String,
    /// On a private network, the key that the body states.
    pub ed25519_key: Option<ed25519::PublicKey>,
}

impl Account {
    pub fn new(address: Address, ed25519_key: Option<ed25519::PublicKey>) -> Self {
        Self { address, checksummed: address.checksummed(), ed25519_key }
    }

    pub fn of_ed25519(key: ed25519::PublicKey) -> Self {
        Self::new(Address::of_key(&key), Some(key))
    }
}
