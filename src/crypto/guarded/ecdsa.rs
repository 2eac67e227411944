//! ECDSA (SEC 1, section 4.1.3) on the curve kernels. A second derivation checks each signature.

use std::hint::black_box;

use crypto_bigint::{CtLt, CtSelect, U256};

use super::blinds::Blinds;
#[cfg(test)]
use super::faults::{Site, strike};
use super::guard::{Kind, SELF_TEST_KEY, Scheme, self_test_inputs};
use crate::crypto::ecdsa::{HIGHEST_S, Signature, SigningKey};
use crate::crypto::keccak::Hash;
use crate::crypto::rfc6979::{self, ORDER, reduce};
use crate::crypto::{Secret, libsecp};
use crate::error::Result;
use crate::kernels::curve::{Affine, Curves, Residue, Wiped, invert};

/// Fewer nonces than this are derived sooner one at a time.
const WORTH_THE_LANES: usize = 4;

impl Scheme for SigningKey {
    type Item<'a> = Hash;
    type Output = Signature;

    const KIND: Kind = Kind::Ecdsa;
    const KNOWN_ANSWER: &'static str =
        "06da3f8305f38f2059da2804cf396492ffb09fad908475cdaee3a02c87f67fe1";

    fn self_test(curves: &dyn Curves, blinds: &Blinds) -> Option<Vec<u8>> {
        let key = Self::new(Secret::new(SELF_TEST_KEY)).ok()?;
        Some(key.in_lanes(curves, &self_test_inputs(), blinds)?.concat())
    }

    fn fewest(curves: &dyn Curves) -> usize {
        curves.fewest_signatures()
    }

    fn in_lanes(
        &self,
        curves: &dyn Curves,
        digests: &[Hash],
        blinds: &Blinds,
    ) -> Option<Vec<Signature>> {
        let reduced: Vec<_> = digests.iter().map(reduce).collect();
        let nonces = self.nonces(curves, &reduced);
        #[cfg(test)]
        let nonces = strike(Site::Nonces, nonces);
        // One candidate in 2^128 is out of range, and the library then goes on to the next. A fault
        // is far more likely, so the candidate is derived again.
        if let Some(i) = nonces.iter().position(|k| !k.is_nonzero().and(k.ct_lt(&ORDER)).to_bool())
        {
            let again = self.nonces(curves, black_box(&reduced[i..=i]));
            #[cfg(test)]
            let again = strike(Site::Nonces, again);
            let by_library =
                || digests.iter().map(|&digest| self.by_library(digest).ok()).collect();
            return (again[0] == nonces[i]).then(by_library)?;
        }
        let points = curves.secp256k1(&nonces, &blinds[0]);
        #[cfg(test)]
        let points = strike(Site::Points, points);
        let (key, inverses) = (self.residue(), invert_all(&nonces));
        let sign = |i: usize| {
            let [r, y] = points[i];
            let s = (numerator(&reduced[i], &r, &key) * inverses[i]).retrieve();
            let high = HIGHEST_S.ct_lt(&s);
            let mut signature = [(y.is_odd() ^ high).to_u8().wrapping_add(27); 65];
            signature[..32].copy_from_slice(&r.to_be_bytes());
            let low = s.ct_select(&ORDER.wrapping_sub(&s), high);
            signature[32..64].copy_from_slice(&low.to_be_bytes());
            signature
        };
        let signatures: Vec<_> = (0..digests.len()).map(sign).collect();
        #[cfg(test)]
        let signatures = strike(Site::Signatures, signatures);
        // The compiler must not see that the check repeats work, and reuse the first results.
        let (again, digests, made, points) = black_box((self, digests, &signatures, &points));
        again.check(curves, digests, made, points, &blinds[1]).then_some(signatures)
    }

    fn by_library(&self, digest: Hash) -> Result<Signature> {
        libsecp::sign(&self.secret, &digest)
    }
}

impl SigningKey {
    /// The first candidate for each reduced digest.
    fn nonces(&self, curves: &dyn Curves, digests: &[U256]) -> Wiped<U256> {
        if digests.len() >= WORTH_THE_LANES {
            return curves.nonces(&self.number(), digests);
        }
        let nonce = |digest: &U256| rfc6979::nonce(&self.secret, &digest.to_be_bytes().into(), 0);
        digests.iter().map(|digest| U256::from_be_slice(&*nonce(digest))).collect()
    }

    fn number(&self) -> U256 {
        U256::from_be_slice(&*self.secret)
    }

    fn residue(&self) -> Residue {
        Residue::new(&self.number())
    }

    /// Checks the finished bytes against nonces that are derived and multiplied again, under
    /// another blind and one lane further on, so that a fault in one lane does not strike twice.
    /// The key is multiplied too: both derivations would agree on one that was damaged in memory.
    /// `points` only offers each y, which must be the new product's, so no inversion is repeated.
    fn check(
        &self,
        curves: &dyn Curves,
        digests: &[Hash],
        signatures: &[Signature],
        points: &[Affine],
        blind: &U256,
    ) -> bool {
        let mut reduced: Vec<_> = digests.iter().map(reduce).collect();
        reduced.rotate_right(1);
        let nonces = self.nonces(curves, &reduced);
        let scalars: Wiped<_> = nonces.iter().copied().chain([self.number()]).collect();
        let claimed = |i: usize| [U256::from_be_slice(&signatures[i][..32]), points[i][1]];
        let mut claimed = Vec::from_iter((0..digests.len()).map(claimed));
        claimed.rotate_right(1);
        claimed.push(coordinates(self.public()));
        let key = self.residue();
        let right = |(i, signature): (usize, &Signature)| {
            let moved = (i + 1) % digests.len();
            let ([_, y], k) = (claimed[moved], Residue::from_montgomery(nonces[moved]));
            let [r, s] = [&signature[..32], &signature[32..64]].map(U256::from_be_slice);
            let v = signature[64];
            // The recovery bit differs from the parity of y exactly when s was negated.
            let negated = y.is_odd() ^ u8::from(v == 28).into();
            let k = k.ct_select(&-k, negated);
            (r < ORDER && r != U256::ZERO && matches!(v, 27 | 28))
                && (s <= HIGHEST_S && s != U256::ZERO)
                && Residue::new(&s) * k == numerator(&reduce(&digests[i]), &r, &key)
        };
        curves.secp256k1_gives(&scalars, blind, &claimed)
            && signatures.iter().enumerate().all(right)
    }
}

/// The two halves of a public key, or of r ‖ s.
pub fn coordinates(bytes: &[u8; 64]) -> [U256; 2] {
    [&bytes[..32], &bytes[32..]].map(U256::from_be_slice)
}

/// z + r * d. Like the nonces, z and r are taken as Montgomery forms without conversion, which
/// scales both sides of s * k = z + r * d by the same constant.
fn numerator(z: &U256, r: &U256, key: &Residue) -> Residue {
    Residue::from_montgomery(*z) + Residue::from_montgomery(*r) * key
}

/// The inverses of Montgomery forms that are not zero, for the price of one inversion.
pub fn invert_all(numbers: &[U256]) -> Wiped<Residue> {
    let mut inverses = Wiped::with_capacity(numbers.len());
    let mut product = Residue::ONE;
    for &number in numbers {
        inverses.push(product);
        product *= Residue::from_montgomery(number);
    }
    let mut inverse = Residue::new(&invert(&product.retrieve(), &Residue::MODULUS));
    for (before, &number) in inverses.iter_mut().zip(numbers).rev() {
        *before *= inverse;
        inverse *= Residue::from_montgomery(number);
    }
    inverses
}
