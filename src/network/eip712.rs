//! EIP-712 for VORQ's five fixed structs. A domain is hashed once, when its network is made.

use arrayvec::ArrayVec;
use const_hex::const_decode_to_array;

use super::{Address, Terms};
use crate::crypto::keccak::{self, Hash};
use crate::money::Amount;

type Word = [u8; 32];

const fn type_hash(hex: &[u8]) -> Word {
    match const_decode_to_array(hex) {
        Ok(hash) => hash,
        Err(_) => panic!("a type hash is 64 hex digits"),
    }
}

// The two types of every order are hashed ahead of time; a test derives both from their text.
const ORDER: Word = type_hash(b"3e16d11d9c120ac2d4b3537e27a5e2f4f865f70a23849726350cf94b6dc5e90c");
const RECEIVE: Word =
    type_hash(b"d099cc98ef71107a616c4f0f941f04c322d8e254fe26b3c6668db87aae413de8");

fn number(value: impl Into<u128>) -> Word {
    Amount::from(value.into()).to_be_bytes()
}

fn address(value: &Address) -> Word {
    let mut word = [0; 32];
    word[12..].copy_from_slice(&value.0);
    word
}

fn text(value: &str) -> Word {
    keccak::hash(value.as_bytes())
}

/// A domain separator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Domain(pub(crate) Hash);

impl Domain {
    pub fn new(name: &str, version: &str, chain_id: u64, contract: Option<&Address>) -> Self {
        let last = if contract.is_some() { ",address verifyingContract" } else { "" };
        let kind = format!("EIP712Domain(string name,string version,uint256 chainId{last})");
        let mut words = vec![text(&kind), text(name), text(version), number(chain_id)];
        words.extend(contract.map(address));
        Self(keccak::hash(words.as_flattened()))
    }

    fn message(&self, words: &[Word]) -> Message {
        Message { domain: *self, words: words.iter().copied().collect() }
    }

    pub fn order(&self, terms: &Terms) -> Message {
        self.message(&[
            ORDER,
            terms.c,
            number(terms.model_id),
            number(terms.sla_secs),
            number(terms.rates.rate_in),
            number(terms.rates.rate_out),
            number(terms.units_in),
            number(terms.units_out),
            number(terms.designated),
            number(terms.expires_at),
        ])
    }

    pub fn cancel(&self, job_id: &Hash, issued_at: u64) -> Message {
        self.message(&[text("Cancel(bytes32 jobId,uint64 issuedAt)"), *job_id, number(issued_at)])
    }

    pub fn withdraw(&self, amount: u128, issued_at: u64) -> Message {
        let kind = text("Withdraw(uint128 amount,uint64 issuedAt)");
        self.message(&[kind, number(amount), number(issued_at)])
    }

    pub fn session(&self, owner: &Address, nonce: &str) -> Message {
        let kind = text("VorqSession(address address,string nonce)");
        self.message(&[kind, address(owner), text(nonce)])
    }

    /// A token authorization that is valid from the start of time.
    pub fn receive(
        &self,
        (from, to): (&Address, &Address),
        value: Amount,
        valid_before: u128,
        nonce: &Word,
    ) -> Message {
        let (value, before) = (value.to_be_bytes(), number(valid_before));
        self.message(&[RECEIVE, address(from), address(to), value, [0; 32], before, *nonce])
    }
}

/// An encoded struct under its domain.
pub struct Message {
    domain: Domain,
    words: ArrayVec<Word, 10>,
}

impl AsRef<[u8]> for Message {
    fn as_ref(&self) -> &[u8] {
        self.words.as_flattened()
    }
}

/// The hashes that a wallet signs.
pub fn digests(messages: &[Message]) -> Vec<Hash> {
    let framed = messages.iter().zip(keccak::hash_many(messages)).map(|(message, hash)| {
        let mut bytes = [0; 66];
        bytes[..2].copy_from_slice(b"\x19\x01");
        bytes[2..34].copy_from_slice(&message.domain.0);
        bytes[34..].copy_from_slice(&hash);
        bytes
    });
    keccak::hash_many(&framed.collect::<Vec<_>>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_type_hashes_are_those_of_the_types() {
        let order = "Order(bytes32 c,uint32 modelId,uint32 slaSecs,uint128 rateIn,uint128 rateOut,\
                     uint32 unitsIn,uint32 unitsOut,uint32 designated,uint64 expiresAt)";
        let receive = "ReceiveWithAuthorization(address from,address to,uint256 value,\
                       uint256 validAfter,uint256 validBefore,bytes32 nonce)";
        assert_eq!([text(order), text(receive)], [ORDER, RECEIVE]);
    }
}
