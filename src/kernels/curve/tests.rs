//! The kernels against the libraries on edge scalars and blinds. Each test runs on the models, and
//! on each kind of register that the CPU has.

mod field;

use std::cell::RefCell;

use crypto_bigint::{NonZero, U256};
use curve25519_dalek::scalar::clamp_integer;
use curve25519_dalek::{EdwardsPoint, Scalar};
use sha2::{Digest, Sha256};

use super::edwards::Edwards;
use super::field::{Element, Field, Prime};
use super::lanes::Line;
use super::model::Model;
use super::point::{Curve, Point, affine};
use super::radix29::Radix29;
use super::radix52::Radix52;
use super::secp256k1::{HALF_GENERATOR, Secp256k1};
use super::table::Multiples;
use super::{Affine, Backend, Curves, On, curves};
use crate::crypto::{Secret, ecdsa};

thread_local! {
    /// Each blind that a kernel was given on this thread.
    pub static BLINDS: RefCell<Vec<U256>> = const { RefCell::new(Vec::new()) };
}

pub fn note_blind(blind: &U256) {
    BLINDS.with_borrow_mut(|blinds| blinds.push(*blind));
}

/// The kernels on each kind of register that the CPU has, whatever `VORQ_FAST_BACKEND` says.
pub fn real() -> impl Iterator<Item = Box<dyn Curves>> {
    [Backend::Avx2, Backend::Ifma].into_iter().filter_map(curves)
}

/// The real kernels, then the models.
pub fn every_kind() -> impl Iterator<Item = Box<dyn Curves>> {
    real().chain([On::<Radix29<Model<4>>>::boxed(), On::<Radix52<Model<8>>>::boxed()])
}

pub trait OnField: Copy {
    fn run<F: Field>(self);
}

fn on_each_field(test: impl OnField) {
    test.run::<Radix29<Model<4>>>();
    test.run::<Radix52<Model<8>>>();
    #[cfg(target_arch = "x86_64")]
    super::avx2::test_on_this_cpu(test);
    #[cfg(target_arch = "x86_64")]
    super::ifma::test_on_this_cpu(test);
}

fn seeded(seed: usize) -> U256 {
    U256::from_le_slice(&Sha256::digest(seed.to_le_bytes()))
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
        for size in [1, 3, 15] {
            let ours = scalars.chunks(size).flat_map(|scalars| multiply(scalars, &blind));
            assert_eq!(Vec::from_iter(ours), expected, "size {size}, blind {blind}");
        }
    }
}

fn by_libsecp256k1(scalar: &U256) -> Affine {
    let key = ecdsa::SigningKey::new(Secret::new(scalar.to_be_bytes().into()));
    let public = key.map_or([0; 64], |key| *key.public());
    [&public[..32], &public[32..]].map(U256::from_be_slice)
}

fn dalek_point(scalar: &U256) -> EdwardsPoint {
    EdwardsPoint::mul_base(&Scalar::from_bytes_mod_order(scalar.to_le_bytes().into()))
}

fn by_dalek(scalar: &U256) -> Affine {
    let compressed = U256::from_le_slice(dalek_point(scalar).compress().as_bytes());
    let [x, y, _] = super::edwards::decompress(&compressed);
    [x, y]
}

#[test]
fn both_curves_equal_the_libraries_on_edge_scalars() {
    for curves in every_kind() {
        assert_on_edges(Secp256k1::ORDER, |k, b| curves.secp256k1(k, b).to_vec(), by_libsecp256k1);
        assert_on_edges(Edwards::ORDER, |k, b| curves.edwards(k, b).to_vec(), by_dalek);
    }
}

/// The key is 5 times the fixed point, so that some sums vanish and some double.
fn assert_sums(
    order: NonZero<U256>,
    sums: impl Fn(&[[U256; 2]]) -> Vec<Affine>,
    library: fn(&U256) -> Affine,
) {
    let times_five = |b: &U256| b.mul_mod(&U256::from_u8(5), &order);
    let edges = edge_scalars(&order);
    let others = edges.iter().zip(edges.iter().rev());
    let pairs = others
        .flat_map(|(&a, &b)| [[a, b], [times_five(&b), b], [times_five(&b).neg_mod(&order), b]]);
    let pairs = Vec::from_iter(pairs);
    let expected =
        Vec::from_iter(pairs.iter().map(|[a, b]| library(&a.add_mod(&times_five(b), &order))));
    for size in [1, 10, 11] {
        assert_eq!(Vec::from_iter(pairs.chunks(size).flat_map(&sums)), expected, "size {size}");
    }
}

#[test]
fn sums_of_two_multiples_equal_the_libraries_on_edge_scalars() {
    let five = U256::from_u8(5);
    for curves in every_kind() {
        let key = curves.wallet_table(&by_libsecp256k1(&five));
        assert_sums(Secp256k1::ORDER, |p| curves.secp256k1_sums(&key, p).to_vec(), by_libsecp256k1);
        let key = curves.signer_table(&dalek_point(&five));
        assert_sums(Edwards::ORDER, |pairs| curves.edwards_sums(&key, pairs).to_vec(), by_dalek);
    }
}

#[test]
fn the_projective_comparison_takes_only_the_very_points() {
    let scalars = Vec::from_iter((0..9).map(seeded));
    let right = Vec::from_iter(scalars.iter().map(by_libsecp256k1));
    for curves in every_kind() {
        let gives = |scalars: &[U256], points: &[Affine]| {
            curves.secp256k1_gives(scalars, &seeded(9), points)
        };
        assert!(gives(&scalars, &right) && gives(&scalars[..1], &right[..1]));
        assert!(!gives(&scalars, &right[..8]) && !gives(&[U256::ZERO], &[[U256::ZERO; 2]]));
        for i in 0..right.len() {
            let mut wrong = right.clone();
            wrong[i][i % 2] = wrong[i][i % 2].neg_mod(Secp256k1::PRIME.as_nz_ref());
            assert!(!gives(&scalars, &wrong), "place {i}");
        }
    }
}

/// With all coordinates zero, X = xZ and Y = yZ hold for any point. And y + p has the wrong parity.
#[derive(Clone, Copy)]
struct FalseEquals;

impl OnField for FalseEquals {
    fn run<F: Field>(self) {
        let all = |number| {
            let z = Element::<F, Secp256k1>::splat(&number);
            Point { over_z: [z; 2], z }
        };
        assert!(all(U256::ONE).equals(&[[U256::ONE; 2]]));
        assert!(!all(U256::ONE).equals(&[[U256::ONE, *Secp256k1::PRIME + U256::ONE]]));
        assert!(!all(U256::ZERO).equals(&[[U256::ONE; 2]]));
    }
}

#[test]
fn the_projective_comparison_refuses_a_blank_point_and_a_coordinate_past_the_prime() {
    on_each_field(FalseEquals);
}

#[derive(Clone, Copy)]
struct DamagedTable;

impl OnField for DamagedTable {
    fn run<F: Field>(self) {
        let scalars = Vec::from_iter((0..16).map(seeded));
        let mut table = Multiples::<Secp256k1, 2>::new::<F>(&HALF_GENERATOR);
        // Every blind meets the damage, which is in all of the entries of one row.
        let column =
            &mut table.0[20 * Multiples::<Secp256k1, 2>::row_lines::<F>()..][..F::COLUMN_LINES];
        column.iter_mut().flat_map(|line| &mut line.0).for_each(|word| *word ^= 1 << 32 | 1);
        let [first, second] =
            [100, 101].map(|seed| affine(&mut table.multiply::<F>(&scalars, &seeded(seed)), 16));
        assert!(first.iter().zip(second.iter()).all(|(a, b)| a[0] != b[0]));
    }
}

#[test]
fn a_damaged_table_gives_another_wrong_point_under_each_blind() {
    on_each_field(DamagedTable);
}

#[test]
fn a_damaged_recipient_table_gives_zero_and_never_a_wrong_secret() {
    let clamped = |seed| U256::from_le_slice(&clamp_integer(seeded(seed).to_le_bytes().into()));
    let (scalars, blinds) = (Vec::from_iter((0..99).map(clamped)), [100, 101].map(seeded));
    for curves in every_kind() {
        let mut to = curves.recipient_table(&EdwardsPoint::mul_base_clamped([3; 32]));
        let right = curves.x25519(&to, &scalars, &blinds);
        let row = to.0.0.len() / 43;
        to.0.0[21 * row - 5].0[5] ^= 1 << 20;
        let made = curves.x25519(&to, &scalars, &blinds);
        let changed = Vec::from_iter(made.iter().zip(right.iter()).filter(|(a, b)| a != b));
        assert!(!changed.is_empty() && changed.iter().all(|(pair, _)| pair[1] == U256::ZERO));
        to.0.0[20 * row..][..row].fill(Line::default());
        assert!(curves.x25519(&to, &scalars, &blinds).iter().all(|pair| pair[1] == U256::ZERO));
    }
}
