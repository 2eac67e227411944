//! Sealing and opening on awkward points, with mixed recipients, and with faults injected.

use curve25519_dalek::MontgomeryPoint;
use curve25519_dalek::constants::EIGHT_TORSION;
use curve25519_dalek::scalar::clamp_integer;
use curve25519_dalek::traits::IsIdentity;

use super::*;
use crate::crypto::sealed_box::{OVERHEAD, Parcel, open_under, seal_all};
use crate::crypto::x25519::{Agreement, PublicKey};

/// Points with each torsion part, on the twist, with the top bit set, and of small order. Then
/// every number from 2 under the prime up, which has the rest of those of small order.
fn awkward_points() -> Vec<[u8; 32]> {
    let point = EdwardsPoint::mul_base_clamped([5; 32]);
    let mut all = Vec::from_iter(EIGHT_TORSION.map(|part| (point + part).to_montgomery().0));
    let (mut high_bit, mut two) = (all[0], [0; 32]);
    (high_bit[31], two[0]) = (high_bit[31] | 0x80, 2);
    assert!(MontgomeryPoint(two).to_edwards(0).is_none(), "2 is on the twist");
    all.extend([high_bit, two]);
    all.extend(EIGHT_TORSION.map(|part| part.to_montgomery().0));
    all.extend((0xeb..=0xff).map(|low| std::array::from_fn(|i| if i == 0 { low } else { 0xff })));
    all
}

#[test]
fn the_ladder_equals_daleks_on_awkward_points_at_every_batch_size() {
    let points = [awkward_points(), seeded(1, 4)].concat();
    let us = Vec::from_iter(points.iter().map(|u| U256::from_le_slice(u)));
    for curves in every_kind() {
        for (secret, blind) in [([0; 32], U256::MAX), ([0xff; 32], U256::ZERO), ([0x69; 32], us[0])]
        {
            let scalars = vec![U256::from_le_slice(&clamp_integer(secret)); us.len()];
            let expected = points.iter().map(|&u| MontgomeryPoint(u).mul_clamped(secret).0);
            let expected = Vec::from_iter(expected.map(|u| [U256::from_le_slice(&u)]));
            let sizes = if secret[0] == 0x69 { 0..10 } else { 0..0 };
            for size in sizes.chain([us.len()]) {
                assert_eq!(
                    **curves.ladder(&us[..size], &scalars[..size], &blind),
                    expected[..size]
                );
            }
        }
    }
}

#[test]
fn a_key_is_refused_exactly_when_eight_times_it_is_the_identity() {
    let eight = [true, false, false, false];
    let small = |u| MontgomeryPoint(u).mul_bits_be(eight.into_iter()).is_identity();
    let other_top_bit = |u: [u8; 32]| std::array::from_fn(|i| u[i] ^ u8::from(i == 31) << 7);
    let points = Vec::from_iter(awkward_points().into_iter().flat_map(|u| [u, other_top_bit(u)]));
    assert!(points.iter().all(|&u| PublicKey::new(u).is_err() == small(u)));
    assert_eq!(points.iter().filter(|&&u| small(u)).count(), 22);
}

#[test]
fn failing_boxes_from_awkward_points_blow_no_fuse_and_small_orders_meet_no_ladder() {
    let key = SecretKey::new(Secret::new([3; 32]));
    let boxes = Vec::from_iter(awkward_points().iter().map(|u| [&u[..], &[7; 20]].concat()));
    let open = |guard: &Guard, mut boxes: Vec<Vec<u8>>| {
        let slices = &mut Vec::from_iter(boxes.iter_mut().map(Vec::as_mut_slice));
        assert!(!open_under(guard, &key, slices).unwrap().contains(&true));
    };
    for guard in guards() {
        open(&guard, boxes.clone());
        BLINDS.take();
        open(&guard, boxes[10..18].to_vec());
        assert!(BLINDS.take().is_empty());
    }
}

#[test]
fn mixed_recipients_equal_daleks_ladder_with_tables_and_without() {
    let keys = Vec::from_iter(awkward_points().into_iter().filter_map(|u| PublicKey::new(u).ok()));
    let mut secrets = seeded(4, 68);
    secrets.extend([[0; 32], [0xff; 32]]);
    for guard in guards() {
        // Half of the boxes go to one key, which earns a table unless it is on the twist.
        for favourite in [1, 8, 9] {
            let to =
                |i: usize| &keys[if i.is_multiple_of(2) { favourite } else { i / 2 % keys.len() }];
            let meetings = Vec::from_iter(secrets.iter().enumerate().map(|(i, one)| (to(i), one)));
            let mut made = vec![Agreement::default(); meetings.len()];
            guard.agree(&meetings, &mut made).unwrap();
            for (one, (to, secret)) in made.iter().zip(meetings) {
                assert_eq!(one.public, MontgomeryPoint::mul_base_clamped(*secret).0);
                assert_eq!(*one.shared.0, MontgomeryPoint(*to.bytes()).mul_clamped(*secret).0);
            }
            let table = guard.recipients.table(keys[favourite].bytes(), 0, || None);
            assert_eq!(table.is_some(), favourite != 9);
        }
    }
}

#[test]
fn a_table_is_right_for_each_torsion_part() {
    let (point, secrets) = (EdwardsPoint::mul_base_clamped([5; 32]), seeded(5, 3));
    let guard = guards().next().unwrap();
    for part in EIGHT_TORSION {
        let recipient = Tabled::new(&*guard.curves, point + part);
        assert_equals_library(&guard, &recipient, &Vec::from_iter(&secrets));
    }
}

#[test]
fn wrong_agreements_are_caught_by_the_self_test_the_spot_check_and_the_test_for_zero() {
    fn assert_caught<S: Scheme>(key: &S, items: &[S::Item<'_>]) {
        assert_withheld(
            &guards().next().unwrap(),
            key,
            &items[..1],
            (Site::Points, Fault::Flip(9)),
        );
        for (count, fault) in [(256, Fault::FlipAll), (2, Fault::Clear)] {
            after_the_self_test(key, items[0], |guard| {
                assert_withheld(guard, key, &items[..count], (Site::Points, fault));
            });
        }
    }
    let (secrets, key) = (seeded(8, 256), SecretKey::new(Secret::new([3; 32])));
    assert_caught(&tabled(&guards().next().unwrap(), [3; 32]), &Vec::from_iter(&secrets));
    assert_caught(&Untabled, &Vec::from_iter(secrets.iter().map(|one| (key.public(), one))));
    assert_caught(&key, &[key.public(); 256]);
}

#[test]
fn bad_boxes_spoil_no_others_and_a_fault_is_not_blamed_on_a_box() {
    let [key, other] = [3, 4].map(|byte| SecretKey::new(Secret::new([byte; 32])));
    let (secrets, mut sealed) = (seeded(9, 6), vec![vec![7; OVERHEAD + 5]; 6]);
    let parcel = |(i, boxed)| {
        let to = if i == 1 { other.public() } else { key.public() };
        Parcel { to, one_time_secret: &secrets[i], boxed }
    };
    let boxes = sealed.iter_mut().map(Vec::as_mut_slice);
    seal_all(&mut Vec::from_iter(boxes.enumerate().map(parcel))).unwrap();
    sealed[2].truncate(31);
    sealed[3].truncate(OVERHEAD - 1);
    // Anyone can make a box that is right for a sender of small order, whose secret is zero.
    sealed[4] = crate::crypto::sealed_box::tests::from_small_order(key.public());
    for guard in guards() {
        let open = || {
            let mut boxes = sealed.clone();
            let slices = &mut Vec::from_iter(boxes.iter_mut().map(Vec::as_mut_slice));
            open_under(&guard, &key, slices).map(|opened| (opened, boxes))
        };
        let (opened, boxes) = open().unwrap();
        assert_eq!(opened, [true, false, false, false, false, true]);
        assert!(boxes[1..5] == sealed[1..5] && boxes[5][OVERHEAD..] == [7; 5]);
        PLAN.set(Some((Site::Points, Fault::Flip(3))));
        assert_eq!(open().unwrap_err().code(), Code::ArithmeticFault);
    }
}
