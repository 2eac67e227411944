//! The lane schemes against the audited libraries, and with faults injected. Each test runs on the
//! scalar model, and on IFMA too where the CPU has it.

use crate::error::Code;
use crypto_bigint::U256;
use curve25519_dalek::constants::EIGHT_TORSION;
use curve25519_dalek::{EdwardsPoint, MontgomeryPoint};
use sha2::{Digest, Sha256};

use super::Secret;
use super::ecdsa::SigningKey;
use super::faults::{Fault, PLAN, Site};
use super::guard::{Guard, SELF_TEST_KEY, Scheme, self_test_inputs};
use super::rfc6979::{self, ORDER};
use super::x25519::{PublicKey, Recipient, agree_under};
use super::x25519_lanes::Tabled;
use crate::kernels::Backend;

fn guards() -> impl Iterator<Item = Guard> {
    Backend::available().filter_map(Guard::new)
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
    Tabled::new(guard.kernels(), EdwardsPoint::mul_base_clamped(secret))
}

fn by_library<S: Scheme>(key: &S, items: &[S::Item<'_>]) -> Vec<S::Output> {
    items.iter().map(|&item| key.by_library(item).unwrap()).collect()
}

#[track_caller]
fn assert_equals_library<S: Scheme>(guard: &Guard, key: &S, items: &[S::Item<'_>]) {
    let ours = guard.run(key, items).unwrap();
    assert!(ours == by_library(key, items), "{:?}, {} items", S::KIND, items.len());
}

/// With the fault, an error comes in place of the whole batch, and of every later one.
#[track_caller]
fn assert_withheld<S: Scheme>(guard: &Guard, key: &S, items: &[S::Item<'_>], plan: (Site, Fault)) {
    PLAN.set(Some(plan));
    let error = guard.run(key, items).err().unwrap_or_else(|| panic!("released: {plan:?}"));
    assert!(PLAN.get().is_none(), "the fault was never injected");
    assert_eq!(error.code(), Code::ArithmeticFault);
    assert!(error.reason().contains("VORQ_FAST_BACKEND=portable"));
    assert_eq!(guard.run(key, items).err(), Some(error));
}

#[test]
fn every_batch_size_equals_the_libraries() {
    for guard in guards() {
        let recipient = tabled(&guard, [3; 32]);
        for size in 0..=33 {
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
        let ours =
            guard.kernels().nonces(&number(&key), &Vec::from_iter(digests.iter().map(number)));
        assert!(expected.clone().eq(ours.iter().copied()));
    }
}

#[test]
fn twist_torsion_and_non_canonical_recipients_equal_the_ladder() {
    let point = EdwardsPoint::mul_base_clamped([5; 32]);
    let mut keys = Vec::from_iter(EIGHT_TORSION.map(|part| (point + part).to_montgomery().0));
    let (mut high_bit, mut two, mut past_the_prime) = (keys[0], [0; 32], [0xff; 32]);
    (high_bit[31], two[0], past_the_prime[0]) = (high_bit[31] | 0x80, 2, 0xed + 9);
    assert!(MontgomeryPoint(two).to_edwards(0).is_none(), "2 is on the twist");
    keys.extend([high_bit, two, past_the_prime]);
    let mut secrets = seeded(4, 30);
    secrets.extend([[0; 32], [0xff; 32]]);
    for guard in guards() {
        for &key in &keys {
            let recipient = Recipient::new(PublicKey::new(key).unwrap());
            // The first call is before the key has earned its table.
            for secrets in [&secrets[..1], &secrets] {
                let made = agree_under(Some(&guard), &recipient, &Vec::from_iter(secrets)).unwrap();
                assert_eq!(made.len(), secrets.len());
                for (one, &secret) in made.iter().zip(secrets) {
                    assert_eq!(one.public, MontgomeryPoint::mul_base_clamped(secret).0);
                    assert_eq!(*one.shared, MontgomeryPoint(key).mul_clamped(secret).0);
                }
            }
        }
    }
}

#[test]
fn the_known_answers_are_the_libraries() {
    let hex = |bytes: Vec<u8>| const_hex::encode(Sha256::digest(bytes));
    let inputs = self_test_inputs();
    assert_eq!(
        hex(by_library(&wallet(&SELF_TEST_KEY), &inputs).concat()),
        SigningKey::KNOWN_ANSWER
    );
    let signatures = by_library(&ed25519(&SELF_TEST_KEY), &messages(&inputs));
    assert_eq!(hex(signatures.concat()), ed25519_dalek::SigningKey::KNOWN_ANSWER);
    let recipient = tabled(&Guard::new(Backend::Model).unwrap(), SELF_TEST_KEY);
    let agreements = by_library(&recipient, &inputs.each_ref());
    let bytes = agreements.iter().flat_map(|one| [one.public, *one.shared]).flatten();
    assert_eq!(hex(bytes.collect()), Tabled::KNOWN_ANSWER);
}

/// Runs `test` on a new guard that has passed its self-test of `key`'s scheme.
fn after_the_self_test<S: Scheme>(key: &S, item: S::Item<'_>, test: impl Fn(&Guard)) {
    for guard in guards() {
        assert_equals_library(&guard, key, &[item]);
        test(&guard);
    }
}

#[test]
fn no_signature_leaves_after_a_flipped_bit_or_a_shared_nonce() {
    let (ecdsa, ed25519) = (wallet(&[7; 32]), ed25519(&[7; 32]));
    let plans = [
        (Site::Nonces, Fault::Share),
        (Site::Nonces, Fault::Flip(100)),
        (Site::Points, Fault::Share),
        (Site::Points, Fault::Flip(0)),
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
            assert_eq!(guard.run(&key, &digests).unwrap_err().code(), Code::ArithmeticFault);
        });
    }
}

#[test]
fn the_check_covers_every_byte_of_a_signature_and_the_recovery_bit() {
    let (blinds, digests) = ([3, 4].map(U256::from_u8), seeded(6, 1));
    for guard in guards() {
        for bit in (0..65).map(|byte| 8 * byte + byte % 8) {
            PLAN.set(Some((Site::Signatures, Fault::Flip(bit))));
            assert!(wallet(&[7; 32]).in_lanes(guard.kernels(), &digests, &blinds).is_none());
            PLAN.set(Some((Site::Signatures, Fault::Flip(bit))));
            assert!(ed25519(&[7; 32]).in_lanes(guard.kernels(), &[b"order"], &blinds).is_none());
        }
        PLAN.set(Some((Site::Signatures, Fault::OtherRecoveryBit)));
        assert!(wallet(&[7; 32]).in_lanes(guard.kernels(), &digests, &blinds).is_none());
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
fn wrong_agreements_are_caught_by_the_self_test_the_spot_check_and_the_test_for_zero() {
    let secrets = seeded(8, 256);
    let secrets = Vec::from_iter(&secrets);
    let recipient = tabled(&Guard::new(Backend::Model).unwrap(), [3; 32]);
    for guard in guards() {
        assert_withheld(&guard, &recipient, &secrets[..1], (Site::Points, Fault::Flip(9)));
    }
    for (count, fault) in [(256, Fault::FlipAll), (2, Fault::Clear)] {
        after_the_self_test(&recipient, secrets[0], |guard| {
            assert_withheld(guard, &recipient, &secrets[..count], (Site::Points, fault));
        });
    }
}
