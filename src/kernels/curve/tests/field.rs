//! The fields and their inversions against big integers, on extreme limbs.

use crypto_bigint::U320;

use super::super::field::piece;
use super::super::lanes::Lanes;
use super::super::{Residue, invert};
use super::*;

/// Mixes of empty and full limbs, the values around the prime, and some ordinary ones.
fn extreme_limbs<F: Field, P: Prime>() -> Vec<Vec<u64>> {
    let top = (1 << Element::<F, P>::TOP_BITS) + (1 << 12) - 1;
    let full = |i| if i == F::LIMBS - 1 { top } else { (1 << F::LIMB_BITS) - 1 };
    let limbs = |mix: u64| Vec::from_iter((0..F::LIMBS).map(|i| (mix >> i & 1) * full(i)));
    // Every mix of five limbs. Of nine, the steps of 17 reach none and all, and each alone is
    // added.
    let alone = (0..F::LIMBS).flat_map(|i| [1 << i, !(1 << i)]);
    let mut all = Vec::from_iter((0..32).map(|i| 17 * i).chain([!0]).chain(alone).map(limbs));
    let (prime, one) = (*P::PRIME, U256::ONE);
    let gap = U256::from_u64(P::GAP);
    let near = [one, one + one, gap, prime - one, prime, prime + one, prime + (gap - one)];
    let limb = |number, i| piece(&number, i * F::LIMB_BITS as usize, F::LIMB_BITS);
    let numbers = near.into_iter().chain((0..9).map(|seed| seeded(seed) >> 1u32));
    all.extend(numbers.map(|number| (0..F::LIMBS).map(|i| limb(number, i)).collect()));
    all
}

fn element<F: Field, P: Prime>(lanes: &[Vec<u64>]) -> Element<F, P> {
    let mut limbs = F::zero();
    for i in 0..F::LIMBS {
        let line = Line(std::array::from_fn(|lane| lanes[lane % lanes.len()][i]));
        limbs[i] = Lanes::load(&line, Element::<F, P>::limb_bits(i));
    }
    Element::from_limbs(limbs)
}

fn value<F: Field, P: Prime>(limbs: &[u64]) -> U256 {
    let whole = limbs.iter().rfold(U320::ZERO, |sum, &one| (sum << F::LIMB_BITS) + U320::from(one));
    whole.rem_vartime(P::PRIME.as_nz_ref())
}

#[derive(Clone, Copy)]
struct ExtremeLimbs<P>(P);

impl<P: Prime> OnField for ExtremeLimbs<P> {
    fn run<F: Field>(self) {
        const FACTOR: u64 = (1 << 17) - 1;
        let (all, p) = (extreme_limbs::<F, P>(), P::PRIME.into_nz());
        let vectors = || all.chunks(F::Lanes::COUNT);
        for (left, rights) in all.iter().flat_map(|a| vectors().map(move |b| (a, b))) {
            let (a, b) = (&element::<F, P>(std::slice::from_ref(left)), &element(rights));
            let (sum, difference) = (a.loose() + b.loose(), a.loose() - b.loose());
            let two = Element::products([a, b], [b, b]);
            let ours = [b.loose(), sum, difference, a * b, -two, b.square(), b.scaled(FACTOR)];
            let (plain, ours) = (b.numbers(), ours.map(|loose| loose.carry().numbers()));
            for (lane, right) in rights.iter().enumerate() {
                let (a, b) = (value::<F, P>(left), value::<F, P>(right));
                let (sum, difference) = (a.add_mod(&b, &p), a.sub_mod(&b, &p));
                let [product, two, square, scaled] =
                    [a, sum, b, U256::from_u64(FACTOR)].map(|other| other.mul_mod(&b, &p));
                let theirs = [b, sum, difference, product, two.neg_mod(&p), square, scaled];
                assert_eq!(ours.map(|numbers| numbers[lane]), theirs, "{left:x?} {right:x?}");
                assert_eq!(plain[lane], b);
            }
        }
    }
}

#[test]
fn field_arithmetic_equals_big_integers_on_extreme_limbs() {
    on_each_field(ExtremeLimbs(Secp256k1));
    on_each_field(ExtremeLimbs(Edwards));
}

#[derive(Clone, Copy)]
struct SharedInversion<P>(P);

impl<P: Prime> OnField for SharedInversion<P> {
    fn run<F: Field>(self) {
        let all = extreme_limbs::<F, P>();
        let one_over = |z| Point { over_z: [Element::splat(&U256::ONE)], z: element::<F, P>(z) };
        let inverses =
            affine(&mut Vec::from_iter(all.chunks(F::Lanes::COUNT).map(one_over)), all.len());
        assert_eq!(inverses.len(), all.len());
        for (limbs, &[inverse]) in all.iter().zip(inverses.iter()) {
            assert_eq!(
                inverse,
                value::<F, P>(limbs).invert_odd_mod(&P::PRIME).unwrap_or(U256::ZERO)
            );
        }
    }
}

#[test]
fn zeros_and_the_prime_itself_spoil_no_other_lane_of_a_shared_inversion() {
    on_each_field(SharedInversion(Secp256k1));
    on_each_field(SharedInversion(Edwards));
}

#[test]
fn inversion_equals_the_librarys() {
    let (one, order) = (U256::ONE, Residue::MODULUS);
    for modulus in [Secp256k1::PRIME, Edwards::PRIME, order] {
        let powers = (0..256u32).flat_map(|bit| [one << bit, (one << bit) - one]);
        for number in powers.chain((0..2000).map(seeded)) {
            let number = number.rem_vartime(modulus.as_nz_ref());
            for value in [number, number.neg_mod(modulus.as_nz_ref())] {
                let theirs = value.invert_odd_mod(&modulus).unwrap_or(U256::ZERO);
                assert_eq!(invert(&value, &modulus), theirs, "{value}");
            }
        }
    }
}
