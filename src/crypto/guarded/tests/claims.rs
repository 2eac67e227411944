//! The kernels prove exactly the signatures that the libraries accept.

use curve25519_dalek::Scalar;
use curve25519_dalek::constants::{ED25519_BASEPOINT_POINT as BASE, EIGHT_TORSION};

use super::super::claims::{Known, KnownSigner, KnownWallet};
use super::super::ecdsa::coordinates;
use super::super::ed25519::hash;
use super::*;
use crate::crypto::{ecdsa, ed25519, keccak};

/// The first claim holds, and `good` do in all.
#[track_caller]
fn assert_proves_what_holds<K: Known>(claims: &[K::Claim<'_>], good: usize) {
    let expected = Vec::from_iter(claims.iter().map(K::holds));
    assert_eq!(expected.iter().filter(|&&holds| holds).count(), good);
    for curves in every_kind() {
        let known = K::learn(&*curves, &claims[0]).unwrap();
        assert_eq!(known.proves(&*curves, claims), expected);
    }
}

fn joined(r: U256, s: U256, v: u8) -> ecdsa::Signature {
    [&r.to_be_bytes()[..], &s.to_be_bytes(), &[v]].concat().try_into().unwrap()
}

#[test]
fn wallet_signatures_in_every_wrong_form_are_not_proved() {
    let key = wallet(&[7; 32]);
    let digests = [[9; 32], [0; 32], [0xff; 32], ORDER.to_be_bytes().into()];
    let mut all = Vec::new();
    for (digest, good) in digests.iter().zip(by_library(&key, &digests)) {
        let ([r, s], v) = (coordinates(good.first_chunk().unwrap()), good[64]);
        let (zero, other) = (U256::ZERO, v ^ 27 ^ 28);
        let forms = [
            (r, s, v),
            (r, s, other),
            (r, ORDER - s, other),
            (r, ORDER - s, v),
            (r, s, v - 27),
            (r, s, v + 2),
        ];
        let edges = [
            (zero, s, 27),
            (r, zero, v),
            (zero, zero, 27),
            (ORDER, s, v),
            (r, ORDER, v),
            (!zero, s, v),
            (s, s, v),
        ];
        all.extend(forms.into_iter().chain(edges).map(|(r, s, v)| (*digest, joined(r, s, v))));
        all.push(([1; 32], good));
    }
    // With z = -rd, the sum is the identity for every s.
    let minus_key = ORDER - U256::from_be_slice(&[7; 32]);
    all.push((minus_key.to_be_bytes().into(), joined(U256::ONE, U256::ONE, 27)));
    all.push((digests[0], wallet(&[8; 32]).by_library(digests[0]).unwrap()));
    let owner = &keccak::address(key.public());
    let claims = all.iter().map(|(digest, signature)| ecdsa::Claim { owner, digest, signature });
    assert_proves_what_holds::<KnownWallet>(&Vec::from_iter(claims), digests.len());
}

/// A signature under the key `secret` * B + `torsion`, whose R is `nonce` * B + `stray`.
fn crafted(torsion: EdwardsPoint, nonce: u8, stray: EdwardsPoint) -> ([u8; 32], [u8; 64]) {
    let (secret, nonce) = (Scalar::from(77u8), Scalar::from(nonce));
    let [key, r] = [secret * BASE + torsion, nonce * BASE + stray].map(|point| point.compress().0);
    let s = nonce + hash(&[&r, &key, b"order"]) * secret;
    (key, [r, s.to_bytes()].concat().try_into().unwrap())
}

#[test]
fn ed25519_proofs_are_as_strict_as_verify_strict() {
    let none = EIGHT_TORSION[0];
    let (key, good) = crafted(none, 5, none);
    let with_torsion =
        EIGHT_TORSION.iter().flat_map(|&stray| [5, 0].map(|n| crafted(none, n, stray)));
    let mut all = Vec::from_iter(with_torsion.map(|(_, signature)| signature));
    let order = U256::from_le_slice((-Scalar::ONE).as_bytes()) + U256::ONE;
    for s in [U256::from_le_slice(&good[32..]) + order, U256::ZERO, order] {
        all.push([&good[..32], &s.to_le_bytes()].concat().try_into().unwrap());
    }
    for bit in [0, 255, 256, 511] {
        all.push(std::array::from_fn(|i| good[i] ^ u8::from(i == bit / 8) << (bit % 8)));
    }
    let claim = |signature| ed25519::Claim { key: &key, message: b"order", signature };
    let mut claims = Vec::from_iter(all.iter().map(claim));
    claims.push(ed25519::Claim { message: b"other", ..claims[0] });
    assert_proves_what_holds::<KnownSigner>(&claims, 1);
}

#[test]
fn an_ed25519_key_with_torsion_keeps_the_librarys_verdicts() {
    let all =
        Vec::from_iter((1..=40).map(|nonce| crafted(EIGHT_TORSION[4], nonce, EIGHT_TORSION[0])));
    let claims =
        all.iter().map(|(key, signature)| ed25519::Claim { key, message: b"order", signature });
    let mut claims = Vec::from_iter(claims);
    claims.sort_by_key(|claim| !KnownSigner::holds(claim));
    let expected = Vec::from_iter(claims.iter().map(KnownSigner::holds));
    assert!(expected[0] && !expected[39]);
    let guard = guards().next().unwrap();
    assert_eq!(guard.verify_ed25519(&claims).unwrap(), expected);
    assert!(guard.signers.table(claims[0].key, 0, || None).is_none());
}

#[test]
fn mixed_owners_keep_their_places_and_a_forgery_earns_no_table() {
    let (keys, digests) = ([7, 8, 9].map(|byte| wallet(&[byte; 32])), seeded(1, 99));
    let owners = keys.each_ref().map(|key| keccak::address(key.public()));
    // The second key signs in the third's name, and in every tenth place for the first.
    let signer = |i: usize| if i.is_multiple_of(3) && i % 10 != 9 { 0 } else { 1 };
    let signatures =
        Vec::from_iter((0..99).map(|i| keys[signer(i)].by_library(digests[i]).unwrap()));
    let claim =
        |i| ecdsa::Claim { owner: &owners[i % 3], digest: &digests[i], signature: &signatures[i] };
    let (claims, guard) = (Vec::from_iter((0..99usize).map(claim)), guards().next().unwrap());
    let expected = Vec::from_iter((0..99).map(|i| signer(i) == i % 3));
    assert_eq!(guard.verify_ecdsa(&claims).unwrap(), expected);
    let tables = owners.map(|owner| guard.wallets.table(&owner, 0, || None).is_some());
    assert_eq!(tables, [true, true, false]);

    // A sum that a fault has spoiled proves nothing, so the library decides.
    PLAN.set(Some((Site::Points, Fault::FlipAll)));
    assert_eq!(guard.verify_ecdsa(&claims).unwrap(), expected);
    assert!(PLAN.get().is_none());
}
