//! RFC 6979 nonces for secp256k1, as libsecp256k1 derives them, on the CPU's SHA instructions.

use crypto_bigint::U256;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use super::Secret;
use crate::kernels::curve::Residue;

pub(super) const ORDER: U256 = Residue::MODULUS.get_copy();

type Keyed = Hmac<Sha256>;

/// Candidate number `attempt`, from 0, for signing `digest` with `key`.
pub fn nonce(key: &[u8; 32], digest: &[u8; 32], attempt: u32) -> Secret {
    let reduced = reduce(digest).to_be_bytes();
    let mut k = keyed(&[0; 32]);
    let mut v = Secret::new([1; 32]);
    for round in [0, 1] {
        k = keyed(&mac(&k, &[&*v, &[round], key, &reduced]));
        v = mac(&k, &[&*v]);
    }
    for _ in 0..attempt {
        v = mac(&k, &[&*v]);
        k = keyed(&mac(&k, &[&*v, &[0]]));
        v = mac(&k, &[&*v]);
    }
    mac(&k, &[&*v])
}

/// A digest, which is public, modulo the order of the group.
pub(super) fn reduce(digest: &[u8; 32]) -> U256 {
    let digest = U256::from_be_slice(digest);
    if digest < ORDER { digest } else { digest.wrapping_sub(&ORDER) }
}

fn keyed(key: &[u8; 32]) -> Keyed {
    Keyed::new_from_slice(key).expect("HMAC takes a key of any length")
}

fn mac(keyed: &Keyed, parts: &[&[u8]]) -> Secret {
    let mut state = keyed.clone();
    parts.iter().for_each(|part| state.update(part));
    Secret::new(state.finalize().into_bytes().into())
}
