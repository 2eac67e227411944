//! Ed25519 (RFC 8032, section 5.1.6) on the curve kernels. A second derivation checks each
//! signature.

use std::hint::black_box;

use crypto_bigint::U256;
use curve25519_dalek::Scalar;
use ed25519_dalek::hazmat::ExpandedSecretKey;
use ed25519_dalek::{Signer, SigningKey};
use sha2::{Digest, Sha512};

use super::blinds::Blinds;
#[cfg(test)]
use super::faults::{Site, strike};
use super::guard::{Kind, SELF_TEST_KEY, Scheme, self_test_inputs};
use crate::crypto::ed25519::Signature;
use crate::error::Result;
use crate::kernels::curve::{Affine, Curves, Wiped};

impl Scheme for SigningKey {
    type Item<'a> = &'a [u8];
    type Output = Signature;

    const KIND: Kind = Kind::Ed25519;
    const KNOWN_ANSWER: &'static str =
        "a9aa8b8571258f71db6f8c1da20cabb398371c28e902d2f82c3e66f95bc2d794";

    fn self_test(curves: &dyn Curves, blinds: &Blinds) -> Option<Vec<u8>> {
        let (key, inputs) = (Self::from_bytes(&SELF_TEST_KEY), self_test_inputs());
        Some(key.in_lanes(curves, &inputs.each_ref().map(|input| &input[..]), blinds)?.concat())
    }

    fn fewest(curves: &dyn Curves) -> usize {
        curves.fewest_signatures()
    }

    fn in_lanes(
        &self,
        curves: &dyn Curves,
        messages: &[&[u8]],
        blinds: &Blinds,
    ) -> Option<Vec<Signature>> {
        let (secret, public) = (ExpandedSecretKey::from(self.as_bytes()), self.verifying_key());
        let nonces: Wiped<_> = messages.iter().map(|message| nonce(&secret, message)).collect();
        #[cfg(test)]
        let nonces = strike(Site::Nonces, nonces);
        let points = multiply(curves, &nonces, &blinds[0]);
        #[cfg(test)]
        let points = strike(Site::Points, points);
        let sign = |i: usize| {
            let challenge = hash(&[&points[i], public.as_bytes(), messages[i]]);
            let mut signature = [0; 64];
            signature[..32].copy_from_slice(&points[i]);
            signature[32..].copy_from_slice((nonces[i] + challenge * secret.scalar).as_bytes());
            signature
        };
        let signatures: Vec<_> = (0..messages.len()).map(sign).collect();
        #[cfg(test)]
        let signatures = strike(Site::Signatures, signatures);
        // The compiler must not see that the check repeats work, and reuse the first results.
        let (seed, messages, made) = black_box((self.as_bytes(), messages, &signatures));
        check(curves, seed, messages, made, &blinds[1]).then_some(signatures)
    }

    fn by_library(&self, message: &[u8]) -> Result<Signature> {
        Ok(self.sign(message).to_bytes())
    }
}

/// Checks the finished bytes against the seed alone. Signing under a damaged public key gives the
/// secret away, so that is derived again too, and its place moves each nonce one lane further on.
fn check(
    curves: &dyn Curves,
    seed: &[u8; 32],
    messages: &[&[u8]],
    signatures: &[Signature],
    blind: &U256,
) -> bool {
    let secret = ExpandedSecretKey::from(seed);
    let nonces = messages.iter().map(|message| nonce(&secret, message));
    let scalars: Wiped<_> = [secret.scalar].into_iter().chain(nonces).collect();
    let points = multiply(curves, &scalars, blind);
    signatures.iter().enumerate().all(|(i, signature)| {
        let (r, s) = signature.split_at(32);
        let expected = scalars[i + 1] + hash(&[r, &points[0], messages[i]]) * secret.scalar;
        same(r, &points[i + 1]) & same(s, expected.as_bytes())
    })
}

/// In constant time, since a right value beside a wrong one is as good as the key.
fn same(a: &[u8], b: &[u8]) -> bool {
    U256::from_le_slice(a) == U256::from_le_slice(b)
}

pub fn hash(parts: &[&[u8]]) -> Scalar {
    let mut hasher = Sha512::new();
    parts.iter().for_each(|part| hasher.update(part));
    Scalar::from_bytes_mod_order_wide(&hasher.finalize().into())
}

fn nonce(secret: &ExpandedSecretKey, message: &[u8]) -> Scalar {
    hash(&[&secret.hash_prefix, message])
}

/// Each scalar times the base point, compressed.
fn multiply(curves: &dyn Curves, scalars: &[Scalar], blind: &U256) -> Vec<[u8; 32]> {
    let numbers: Wiped<_> = scalars.iter().map(|k| U256::from_le_slice(k.as_bytes())).collect();
    curves.edwards(&numbers, blind).iter().map(compress).collect()
}

/// RFC 8032, section 5.1.2.
pub fn compress([x, y]: &Affine) -> [u8; 32] {
    (y | x.shl_vartime(255)).to_le_bytes().into()
}
