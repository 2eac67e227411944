//! ECDSA on the lane kernels. Each signature is made, then checked by a second derivation.

use std::hint::black_box;

use crypto_bigint::{CtLt, CtSelect, U256};

use super::ecdsa::{HIGHEST_S, Signature};
#[cfg(test)]
use super::faults::{Site, strike};
use super::guard::{Blinds, Kind, SELF_TEST_KEY, Scheme, self_test_inputs};
use super::keccak::Hash;
use super::libsecp;
use super::rfc6979::{self, ORDER, reduce};
use crate::error::Result;
use crate::kernels::curve::{Kernels, Residue, Wiped};

/// Fewer nonces than this are derived sooner one at a time.
const WORTH_THE_LANES: usize = 6;

pub struct Ecdsa<'k>(pub &'k [u8; 32]);

impl Scheme for Ecdsa<'_> {
    type Item<'a> = Hash;
    type Output = Signature;

    const KIND: Kind = Kind::Ecdsa;
    const KNOWN_ANSWER: &'static str =
        "8dba3ada8fd3af86e1cdc9746a3f3965279848cf4821b41fd15e4fbf47b43895";

    fn self_test(kernels: &dyn Kernels, blinds: &Blinds) -> Option<Vec<u8>> {
        Some(Ecdsa(&SELF_TEST_KEY).in_lanes(kernels, &self_test_inputs(), blinds)?.concat())
    }

    fn in_lanes(
        &self,
        kernels: &dyn Kernels,
        digests: &[Hash],
        blinds: &Blinds,
    ) -> Option<Vec<Signature>> {
        let reduced: Vec<_> = digests.iter().map(reduce).collect();
        let nonces = match digests.len() {
            ..WORTH_THE_LANES => digests.iter().map(|digest| self.nonce(digest)).collect(),
            _ => kernels.nonces(&U256::from_be_slice(self.0), &reduced),
        };
        #[cfg(test)]
        let nonces = strike(Site::Nonces, nonces);
        // One candidate in 2^128 is out of range. The library goes on to the next.
        if !nonces.iter().all(|k| k.is_nonzero().and(k.ct_lt(&ORDER)).to_bool()) {
            return digests.iter().map(|&digest| self.by_library(digest).ok()).collect();
        }
        let points = kernels.secp256k1(&nonces, &blinds[0]);
        #[cfg(test)]
        let points = strike(Site::Points, points);
        let (key, inverses) = (self.residue(), invert_all(&nonces));
        let sign = |i: usize| {
            let [r, y] = points[i];
            let s = (numerator(&reduced[i], &r, &key) * inverses[i]).retrieve();
            let high = HIGHEST_S.ct_lt(&s);
            let mut signature = [27 + (y.is_odd() ^ high).to_u8(); 65];
            signature[..32].copy_from_slice(&r.to_be_bytes());
            let low = s.ct_select(&ORDER.wrapping_sub(&s), high);
            signature[32..64].copy_from_slice(&low.to_be_bytes());
            signature
        };
        let signatures: Vec<_> = (0..digests.len()).map(sign).collect();
        #[cfg(test)]
        let signatures = strike(Site::Signatures, signatures);
        // The compiler must not see that the check repeats work, and reuse the first results.
        let (again, digests, made) = black_box((self, digests, &signatures));
        again.check(kernels, digests, made, &blinds[1]).then_some(signatures)
    }

    fn by_library(&self, digest: Hash) -> Result<Signature> {
        libsecp::sign(self.0, &digest)
    }
}

impl Ecdsa<'_> {
    fn nonce(&self, digest: &Hash) -> U256 {
        U256::from_be_slice(&*rfc6979::nonce(self.0, digest, 0))
    }

    fn residue(&self) -> Residue {
        Residue::new(&U256::from_be_slice(self.0))
    }

    /// Checks the finished bytes against nonces from the library's SHA-256, which are multiplied
    /// under another blind and one lane further on.
    fn check(
        &self,
        kernels: &dyn Kernels,
        digests: &[Hash],
        signatures: &[Signature],
        blind: &U256,
    ) -> bool {
        let mut nonces: Wiped<_> = digests.iter().map(|digest| self.nonce(digest)).collect();
        nonces.rotate_right(1);
        let (points, key) = (kernels.secp256k1(&nonces, blind), self.residue());
        let right = |(i, signature): (usize, &Signature)| {
            let moved = (i + 1) % digests.len();
            let ([x, y], k) = (points[moved], Residue::from_montgomery(nonces[moved]));
            let [r, s] = [&signature[..32], &signature[32..64]].map(U256::from_be_slice);
            let v = signature[64];
            // The recovery bit differs from the parity of y exactly when s was negated.
            let negated = y.is_odd() ^ u8::from(v == 28).into();
            let k = k.ct_select(&-k, negated);
            (r == x && r < ORDER && r != U256::ZERO && matches!(v, 27 | 28))
                && (s <= HIGHEST_S && s != U256::ZERO)
                && Residue::new(&s) * k == numerator(&reduce(&digests[i]), &r, &key)
        };
        signatures.iter().enumerate().all(right)
    }
}

/// z + r * d. Like the nonces, z and r are taken as Montgomery forms without conversion, which
/// scales both sides of s * k = z + r * d by the same constant.
fn numerator(z: &U256, r: &U256, key: &Residue) -> Residue {
    Residue::from_montgomery(*z) + Residue::from_montgomery(*r) * key
}

/// The inverses of nonces that are not zero, for the price of one inversion.
fn invert_all(nonces: &[U256]) -> Wiped<Residue> {
    let mut inverses = Wiped::with_capacity(nonces.len());
    let mut product = Residue::ONE;
    for &nonce in nonces {
        inverses.push(product);
        product *= Residue::from_montgomery(nonce);
    }
    let mut inverse = product.invert().unwrap_or(Residue::ZERO);
    for (before, &nonce) in inverses.iter_mut().zip(nonces).rev() {
        *before *= inverse;
        inverse *= Residue::from_montgomery(nonce);
    }
    inverses
}
