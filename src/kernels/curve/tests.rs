//! The field against big integers on extreme limbs, and the kernels against the libraries on edge
//! scalars and blinds. Each test runs on the scalar model, and on IFMA too where the CPU has it.

use crypto_bigint::{NonZero, U256, U320};
use curve25519_dalek::scalar::clamp_integer;
use curve25519_dalek::{EdwardsPoint, Scalar};
use sha2::{Digest, Sha256};

use super::edwards::Edwards;
use super::field::{Element, Field, LIMBS, split};
use super::lanes::{LANES, LIMB_BITS, Lanes, Words};
use super::model::Model;
use super::point::{Curve, Point, affine};
use super::secp256k1::{HALF_GENERATOR, Secp256k1};
use super::table::Table;
use super::{Backend, invert, kernels};
use crate::crypto::{Secret, ecdsa};

pub trait OnLanes: Copy {
    fn run<L: Lanes>(self);
}

fn on_each_lane_type(test: impl OnLanes) {
    test.run::<Model>();
    #[cfg(target_arch = "x86_64")]
    super::ifma::test_on_this_cpu(test);
}

fn seeded(seed: usize) -> U256 {
    U256::from_le_slice(&Sha256::digest(seed.to_le_bytes()))
}

/// Every mix of empty and full limbs, the values around the prime, and some ordinary ones.
fn extreme_limbs<F: Field>() -> Vec<[u64; LIMBS]> {
    let full = |i| (1 << Element::<Model, F>::limb_bits(i)) - 1;
    let top = (1 << F::TOP_BITS) + (1 << 12) - 1;
    let limb = |mix: usize, i| (mix >> i & 1) as u64 * if i == LIMBS - 1 { top } else { full(i) };
    let mut all = Vec::from_iter((0..32).map(|mix| std::array::from_fn(|i| limb(mix, i))));
    let (prime, one) = (*F::PRIME, U256::ONE);
    let gap = U256::from_u64(F::GAP);
    let near = [one, one + one, gap, prime - one, prime, prime + one, prime + (gap - one)];
    let numbers = near.into_iter().chain((0..9).map(|seed| seeded(seed) >> 1u32));
    all.extend(numbers.map(|number| split(&number, LIMB_BITS)));
    all
}

fn element<L: Lanes, F: Field>(lanes: &[[u64; LIMBS]]) -> Element<L, F> {
    let words = |i| Words(std::array::from_fn(|lane| lanes[lane % lanes.len()][i]));
    Element::from_limbs(std::array::from_fn(|i| L::load(&words(i), Element::<L, F>::limb_bits(i))))
}

fn value<F: Field>(limbs: &[u64; LIMBS]) -> U256 {
    let whole = limbs.iter().rfold(U320::ZERO, |sum, &limb| (sum << LIMB_BITS) + U320::from(limb));
    whole.rem_vartime(F::PRIME.as_nz_ref())
}

#[derive(Clone, Copy)]
struct ExtremeLimbs<F>(F);

impl<F: Field> OnLanes for ExtremeLimbs<F> {
    fn run<L: Lanes>(self) {
        let (all, p) = (extreme_limbs::<F>(), F::PRIME.into_nz());
        for (left, rights) in all.iter().flat_map(|a| all.chunks(LANES).map(move |b| (a, b))) {
            let (a, b) = (element::<L, F>(&[*left]), element::<L, F>(rights));
            let (sum, difference) = (a.loose() + b.loose(), a.loose() - b.loose());
            let two_products = (a * b).plus(b, b).fold();
            let ours = [b, sum.carry(), difference.carry(), a.times(b), (-two_products).carry()];
            let ours = ours.map(Element::numbers);
            for (lane, right) in rights.iter().enumerate() {
                let (a, b) = (value::<F>(left), value::<F>(right));
                let (sum, difference) = (a.add_mod(&b, &p), a.sub_mod(&b, &p));
                let theirs =
                    [b, sum, difference, a.mul_mod(&b, &p), sum.mul_mod(&b, &p).neg_mod(&p)];
                assert_eq!(ours.map(|numbers| numbers[lane]), theirs, "{left:x?} {right:x?}");
            }
        }
    }
}

#[test]
fn field_arithmetic_equals_big_integers_on_extreme_limbs() {
    on_each_lane_type(ExtremeLimbs(Secp256k1));
    on_each_lane_type(ExtremeLimbs(Edwards));
}

#[derive(Clone, Copy)]
struct SharedInversion<F>(F);

impl<F: Field> OnLanes for SharedInversion<F> {
    fn run<L: Lanes>(self) {
        let all = extreme_limbs::<F>();
        let one_over = |z| Point { over_z: [Element::splat(&U256::ONE)], z: element::<L, F>(z) };
        let inverses = affine(&mut Vec::from_iter(all.chunks(LANES).map(one_over)));
        assert_eq!(inverses.len(), all.len());
        for (limbs, &[inverse]) in all.iter().zip(inverses.iter()) {
            assert_eq!(inverse, value::<F>(limbs).invert_odd_mod(&F::PRIME).unwrap_or(U256::ZERO));
        }
    }
}

#[test]
fn zeros_and_the_prime_itself_spoil_no_other_lane_of_a_shared_inversion() {
    on_each_lane_type(SharedInversion(Secp256k1));
    on_each_lane_type(SharedInversion(Edwards));
}

#[test]
fn inversion_equals_the_librarys() {
    let (one, order) = (U256::ONE, super::Residue::MODULUS);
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

/// Small and large scalars, each bit at a window's edge, and windows that all hold one value.
fn edge_scalars(order: &NonZero<U256>) -> Vec<U256> {
    let one = U256::ONE;
    let mut all = Vec::from_iter([0, 1, 2, 31, 32, 63, 64].map(U256::from_u8));
    all.extend([**order - one, **order - one - one, **order >> 1u32, (**order >> 1u32) + one]);
    all.extend([51u32, 52, 59, 60, 128, 245, 246, 251, 252, 255].map(|bit| one << bit));
    let repeated = |window| (0..43).fold(U256::ZERO, |n, _| n << 6u32 | U256::from_u8(window));
    all.extend([1, 31, 32, 63].map(repeated));
    all.iter().map(|scalar| scalar.rem_vartime(order)).collect()
}

/// Runs `multiply` on the edge scalars in each width, under blinds that make sums vanish or double.
fn assert_on_edges<T: PartialEq + std::fmt::Debug>(
    order: NonZero<U256>,
    multiply: impl Fn(&[U256], &U256) -> Vec<T>,
    library: impl Fn(&U256) -> T,
) {
    let scalars = edge_scalars(&order);
    let expected = Vec::from_iter(scalars.iter().map(library));
    let last = order.wrapping_sub(&U256::ONE);
    for blind in [U256::ZERO, U256::MAX, last, last >> 1u32, U256::MAX >> 1u32, seeded(0)] {
        for size in [1, 3, 8, 15] {
            let ours = scalars.chunks(size).flat_map(|scalars| multiply(scalars, &blind));
            assert_eq!(Vec::from_iter(ours), expected, "size {size}, blind {blind}");
        }
    }
}

#[test]
fn secp256k1_equals_libsecp256k1_on_edge_scalars() {
    let library = |scalar: &U256| {
        let key = ecdsa::SigningKey::new(Secret::new(scalar.to_be_bytes().into()));
        let public = key.map_or([0; 64], |key| *key.public());
        [&public[..32], &public[32..]].map(U256::from_be_slice)
    };
    for kernels in Backend::available().filter_map(kernels) {
        assert_on_edges(Secp256k1::ORDER, |k, blind| kernels.secp256k1(k, blind).to_vec(), library);
    }
}

#[test]
fn edwards_equals_dalek_on_edge_scalars() {
    let library = |scalar: &U256| {
        let scalar = Scalar::from_bytes_mod_order(scalar.to_le_bytes().into());
        let compressed = U256::from_le_slice(EdwardsPoint::mul_base(&scalar).compress().as_bytes());
        let [x, y, _] = super::edwards::decompress(&compressed);
        [x, y]
    };
    for kernels in Backend::available().filter_map(kernels) {
        assert_on_edges(Edwards::ORDER, |k, blind| kernels.edwards(k, blind).to_vec(), library);
    }
}

#[derive(Clone, Copy)]
struct DamagedTable;

impl OnLanes for DamagedTable {
    fn run<L: Lanes>(self) {
        let scalars = Vec::from_iter((0..16).map(seeded));
        let mut table = Table::<Secp256k1, 2>::new::<L>(&HALF_GENERATOR);
        // Every blind meets the damage, which is in all of the entries of one row.
        table.0[20][0][1].iter_mut().flat_map(|words| &mut words.0).for_each(|word| *word ^= 1);
        let [first, second] =
            [100, 101].map(|seed| affine(&mut table.multiply::<L>(&scalars, &seeded(seed))));
        assert!(first.iter().zip(second.iter()).all(|(a, b)| a[0] != b[0]));
    }
}

#[test]
fn a_damaged_table_gives_another_wrong_point_under_each_blind() {
    on_each_lane_type(DamagedTable);
}

#[test]
fn a_damaged_recipient_table_gives_zero_and_never_a_wrong_secret() {
    let clamped = |seed| U256::from_le_slice(&clamp_integer(seeded(seed).to_le_bytes().into()));
    let (scalars, blinds) = (Vec::from_iter((0..99).map(clamped)), [100, 101].map(seeded));
    for kernels in Backend::available().filter_map(kernels) {
        let mut to = kernels.recipient_table(&EdwardsPoint::mul_base_clamped([3; 32]));
        let right = kernels.x25519(&to, &scalars, &blinds);
        to.0.0[20][2][1][0].0[5] ^= 1 << 30;
        let made = kernels.x25519(&to, &scalars, &blinds);
        let changed = Vec::from_iter(made.iter().zip(right.iter()).filter(|(a, b)| a != b));
        assert!(!changed.is_empty() && changed.iter().all(|(pair, _)| pair[1] == U256::ZERO));
        to.0.0[20] = Default::default();
        assert!(kernels.x25519(&to, &scalars, &blinds).iter().all(|pair| pair[1] == U256::ZERO));
    }
}
