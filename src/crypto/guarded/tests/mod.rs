//! The guarded schemes against the audited libraries, and with faults injected. Each test runs on
//! the models, and on each kind of register that the CPU has.

mod claims;
mod x25519;

use std::collections::BTreeSet;

use crypto_bigint::U256;
use curve25519_dalek::EdwardsPoint;
use sha2::{Digest, Sha256};

use super::faults::{Fault, PLAN, Site};
use super::guard::{Guard, Scheme};
use super::x25519::{Tabled, Untabled};
use crate::crypto::Secret;
use crate::crypto::ecdsa::SigningKey;
use crate::crypto::rfc6979::{self, ORDER};
use crate::crypto::x25519::SecretKey;
use crate::error::Code;
use crate::kernels::curve::tests::{BLINDS, every_kind};

fn guards() -> impl Iterator<Item = Guard> {
    every_kind().map(Guard::new)
}

fn seeded(seed: usize, count: usize) -> Vec<[u8; 32]> {
    (0..count).map(|i| Sha256::digest(format!("{seed} {i}")).into()).collect()
}

fn wallet(secret: &[u8; 32]) -> SigningKey {
    SigningKey::new(Secret::new(*secret)).unwrap()
}

fn ed25519(seed: &[u8; 32]) -> ed25519_dalek::SigningKey {
    ed25519_dalek::SigningKey::from_bytes(seed)
}

fn messages(inputs: &[[u8; 32]]) -> Vec<&[u8]> {
    inputs.iter().map(|input| &input[..]).collect()
}

fn tabled(guard: &Guard, secret: [u8; 32]) -> Tabled {
    Tabled::new(&*guard.curves, EdwardsPoint::mul_base_clamped(secret))
}

fn by_library<S: Scheme>(key: &S, items: &[S::Item<'_>]) -> Vec<S::Output> {
    items.iter().map(|&item| key.by_library(item).unwrap()).collect()
}

#[track_caller]
fn assert_equals_library<S: Scheme>(guard: &Guard, key: &S, items: &[S::Item<'_>]) {
    let ours = guard.run_in_lanes(key, items).unwrap();
    assert!(ours == by_library(key, items), "{:?}, {} items", S::KIND, items.len());
}

/// With the fault, an error comes in place of the whole batch, and of every later one.
#[track_caller]
fn assert_withheld<S: Scheme>(guard: &Guard, key: &S, items: &[S::Item<'_>], plan: (Site, Fault)) {
    PLAN.set(Some(plan));
    let error =
        guard.run_in_lanes(key, items).err().unwrap_or_else(|| panic!("released: {plan:?}"));
    assert!(PLAN.get().is_none(), "the fault was never injected");
    assert_eq!(error.code(), Code::ArithmeticFault);
    assert!(error.reason().contains("stop signing on this machine"));
    assert_eq!(guard.run(key, &items[..1]).err(), Some(error));
}

#[test]
fn every_batch_size_equals_the_libraries() {
    for guard in guards() {
        let recipient = tabled(&guard, [3; 32]);
        for size in 0..=17 {
            let (key, inputs) = (seeded(100 + size, 1)[0], seeded(size, size));
            assert_equals_library(&guard, &wallet(&key), &inputs);
            assert_equals_library(&guard, &ed25519(&key), &messages(&inputs));
            assert_equals_library(&guard, &recipient, &Vec::from_iter(&inputs));
        }
    }
}

#[test]
fn a_batch_past_one_chunk_equals_the_libraries() {
    for guard in guards() {
        assert_equals_library(&guard, &wallet(&[7; 32]), &seeded(1, 515));
    }
}

#[test]
fn edge_keys_digests_and_messages_equal_the_libraries() {
    let one = U256::ONE;
    let edges = [one, ORDER - one, ORDER, ORDER + one, one - one, !(one - one), one << 255u32];
    let edges = edges.map(|number| <[u8; 32]>::from(number.to_be_bytes()));
    let long = seeded(2, 40).concat();
    let lengths = [0, 1, 47, 48, 79, 80, 96, 1280].map(|length| &long[..length]);
    for guard in guards() {
        for key in &edges[..2] {
            assert_equals_library(&guard, &wallet(key), &edges);
            assert_equals_library(&guard, &wallet(key), &[edges[5]; 2]);
        }
        for seed in &edges[4..6] {
            assert_equals_library(&guard, &ed25519(seed), &lengths);
        }
    }
}

#[test]
fn lane_nonces_equal_the_portable_ones() {
    let (key, digests) = ([0xa7; 32], seeded(3, 35));
    let number = |bytes: &[u8; 32]| U256::from_be_slice(bytes);
    let expected = digests.iter().map(|digest| number(&rfc6979::nonce(&key, digest, 0)));
    for guard in guards() {
        let ours = guard.curves.nonces(&number(&key), &Vec::from_iter(digests.iter().map(number)));
        assert!(expected.clone().eq(ours.iter().copied()));
    }
}

#[test]
fn every_pass_has_a_wide_blind_of_its_own() {
    let (guard, key) = (guards().next().unwrap(), SecretKey::new(Secret::new([7; 32])));
    let recipient = tabled(&guard, [7; 32]);
    for _ in 0..5 {
        guard.run_in_lanes(&wallet(&[7; 32]), &[[1; 32]]).unwrap();
        guard.run_in_lanes(&ed25519(&[7; 32]), &[b"order"]).unwrap();
        guard.run_in_lanes(&recipient, &[&[1; 32]]).unwrap();
        guard.run_in_lanes(&Untabled, &[(key.public(), &[1; 32])]).unwrap();
        guard.run_in_lanes(&key, &[key.public()]).unwrap();
    }
    // A round has nine passes. The self-tests have as many, and more vectors in their two ladders.
    let mut blinds = BLINDS.take();
    let vectors = blinds.len();
    blinds.dedup();
    assert!(vectors - blinds.len() <= 8);
    assert_eq!((blinds.len(), BTreeSet::from_iter(&blinds).len()), (54, 54));
    assert!(blinds.iter().all(|blind| blind.bit_width() > 192));
}

/// Limbs and windows are secrets in forms that no search of the stack would find.
#[test]
#[cfg(target_os = "linux")]
fn the_kernels_write_no_deeper_than_is_wiped() {
    use crate::crypto::stack::{LANES, tests::depth_of};
    let (ecdsa, ed25519) = (SigningKey::self_test, ed25519_dalek::SigningKey::self_test);
    for curves in crate::kernels::curve::tests::real() {
        for run in [ecdsa, ed25519, Tabled::self_test, Untabled::self_test, SecretKey::self_test] {
            let depth = depth_of(|| run(&*curves, &[U256::MAX; 2]).unwrap());
            assert!(depth < LANES, "{depth} bytes");
        }
    }
}

/// Runs `test` on a guard that has passed its self-test of `key`'s scheme. The checks are the same
/// on every kind of lanes, so the fastest will do.
fn after_the_self_test<S: Scheme>(key: &S, item: S::Item<'_>, test: impl Fn(&Guard)) {
    let guard = guards().next().unwrap();
    assert_equals_library(&guard, key, &[item]);
    test(&guard);
}

#[test]
fn no_signature_leaves_after_a_flipped_bit_a_shared_nonce_or_a_panic() {
    let (ecdsa, ed25519) = (wallet(&[7; 32]), ed25519(&[7; 32]));
    let plans = [
        (Site::Nonces, Fault::Share),
        (Site::Nonces, Fault::Flip(100)),
        (Site::Points, Fault::Share),
        (Site::Points, Fault::Flip(0)),
        (Site::Points, Fault::Panic),
        (Site::Signatures, Fault::Flip(300)),
    ];
    for inputs in [seeded(5, 2), seeded(5, 9)] {
        let messages = messages(&inputs);
        for plan in plans {
            after_the_self_test(&ecdsa, inputs[0], |g| assert_withheld(g, &ecdsa, &inputs, plan));
            after_the_self_test(&ed25519, &[], |g| assert_withheld(g, &ed25519, &messages, plan));
        }
    }
}

#[test]
fn no_signature_leaves_from_a_key_that_was_damaged_in_memory() {
    for (count, bit) in [(1, 0), (2, 100), (9, 255)] {
        let (mut key, digests) = (wallet(&[7; 32]), seeded(9, count));
        key.secret[bit / 8] ^= 1 << (bit % 8);
        after_the_self_test(&wallet(&[7; 32]), digests[0], |guard| {
            assert_eq!(
                guard.run_in_lanes(&key, &digests).unwrap_err().code(),
                Code::ArithmeticFault
            );
        });
    }
}

#[test]
fn the_check_covers_every_byte_of_a_signature_and_the_recovery_bit() {
    let (blinds, digests) = ([3, 4].map(U256::from_u8), seeded(6, 1));
    for guard in guards() {
        for bit in (0..65).map(|byte| 8 * byte + byte % 8) {
            PLAN.set(Some((Site::Signatures, Fault::Flip(bit))));
            assert!(wallet(&[7; 32]).in_lanes(&*guard.curves, &digests, &blinds).is_none());
            PLAN.set(Some((Site::Signatures, Fault::Flip(bit))));
            assert!(ed25519(&[7; 32]).in_lanes(&*guard.curves, &[b"order"], &blinds).is_none());
        }
        PLAN.set(Some((Site::Signatures, Fault::OtherRecoveryBit)));
        assert!(wallet(&[7; 32]).in_lanes(&*guard.curves, &digests, &blinds).is_none());
    }
}

#[test]
fn a_nonce_out_of_range_is_left_to_the_library_unless_a_fault_made_it() {
    let (key, digests) = (wallet(&[7; 32]), seeded(7, 9));
    after_the_self_test(&key, digests[0], |guard| {
        PLAN.set(Some((Site::Nonces, Fault::ClearTwice)));
        assert_equals_library(guard, &key, &digests);
        assert!(PLAN.get().is_none());
        assert_withheld(guard, &key, &digests, (Site::Nonces, Fault::Clear));
    });
}

#[test]
fn a_panic_while_a_table_is_built_stops_signing() {
    const USES: usize = crate::crypto::shelf::USES_BEFORE_A_TABLE;
    let recipient = SecretKey::new(Secret::new([3; 32]));
    let seal = |guard: &Guard| {
        let mut made = vec![Default::default(); USES];
        guard.agree(&[(recipient.public(), &[9; 32]); USES], &mut made)
    };
    let claim =
        crate::crypto::ecdsa::Claim { owner: &[1; 20], digest: &[2; 32], signature: &[3; 65] };
    let verify = |guard: &Guard| guard.verify_ecdsa(&[claim; USES]).map(drop);
    for build in [&seal as &dyn Fn(&Guard) -> _, &verify] {
        for guard in guards() {
            PLAN.set(Some((Site::Tables, Fault::Panic)));
            assert_eq!(build(&guard).unwrap_err().code(), Code::ArithmeticFault);
            let signed = guard.run(&wallet(&[7; 32]), &[[1; 32]]);
            assert_eq!(signed.unwrap_err().code(), Code::ArithmeticFault);
        }
    }
}
