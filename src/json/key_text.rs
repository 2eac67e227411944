//! Reads a secret key's text. A refusal says what was given instead, and shows none of it.

use super::field::loose_hex;
use crate::error::{Code, Error, Result};

/// The fewest words in a BIP-39 phrase.
const MNEMONIC_WORDS: usize = 12;

/// 64 hex digits, with optional `0x`, surrounding white space and byte order mark.
pub fn parse(text: &str) -> Result<[u8; 32]> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text).trim_ascii();
    loose_hex(text).ok_or_else(|| match mistaken_for_a_key(text) {
        Some(what) => Error::new(Code::InvalidKey, format!("{what}; a key is 64 hex digits")),
        None => not_a_key(),
    })
}

pub fn not_a_key() -> Error {
    Error::new(Code::InvalidKey, "must be 32 bytes, or exactly 64 hex digits with no quotes")
}

fn mistaken_for_a_key(text: &str) -> Option<&'static str> {
    if text.is_empty() {
        Some("is empty")
    } else if text.starts_with('{') {
        Some("is JSON, such as an encrypted keystore, so export the key from it")
    } else if text.starts_with("-----BEGIN") {
        Some("is a PEM file, so export the raw key from it")
    } else if text.split_whitespace().nth(MNEMONIC_WORDS - 1).is_some() {
        Some("is a mnemonic (a recovery phrase), so export the account's key from its wallet")
    } else {
        loose_hex::<20>(text).map(|_| "is an address, which is public and cannot sign")
    }
}
