//! The curve kernels, written once over any field.

use std::marker::PhantomData;

use crypto_bigint::U256;
use curve25519_dalek::EdwardsPoint;
use once_cell::race::OnceBox;

use super::edwards::{self, Edwards};
use super::field::Field;
use super::lanes::Lanes;
use super::point::{Curve, Point, affine};
use super::secp256k1::{self, Secp256k1};
use super::table::Multiples;
use super::{Affine, Curves, RecipientTable, SignerTable, WalletTable, Wiped, ladder, nonces};

/// The tables are built on first use. No lock guards them, so a fork cannot leave one half made.
pub struct On<F> {
    generator: OnceBox<Multiples<Secp256k1, 2>>,
    base: OnceBox<Multiples<Edwards, 3>>,
    field: PhantomData<fn() -> F>,
}

impl<F: Field> On<F> {
    pub fn boxed() -> Box<dyn Curves> {
        Box::new(Self { generator: OnceBox::new(), base: OnceBox::new(), field: PhantomData })
    }

    fn generator(&self) -> &Multiples<Secp256k1, 2> {
        self.generator.get_or_init(|| Box::new(Multiples::new::<F>(&secp256k1::HALF_GENERATOR)))
    }

    fn base(&self) -> &Multiples<Edwards, 3> {
        let half = || edwards::decompress(&edwards::HALF_BASE);
        self.base.get_or_init(|| Box::new(Multiples::new::<F>(&half())))
    }

    /// Each clamped scalar times the base point, which has prime order.
    fn publics(&self, clamped: &[U256], blind: &U256) -> Wiped<Point<F, Edwards, 3>> {
        // An eighth of a clamped scalar is already below the order.
        let reduce = |k: &U256| (0..3).fold(k.shr_vartime(3), |k, _| k.double_mod(&Edwards::ORDER));
        self.base().multiply(&clamped.iter().map(reduce).collect::<Wiped<_>>(), blind)
    }
}

fn edwards_table<F: Field>(half: &EdwardsPoint) -> Multiples<Edwards, 3> {
    Multiples::new::<F>(&edwards::decompress(&U256::from_le_slice(half.compress().as_bytes())))
}

/// The first `count` of the points, without their t.
fn edwards_affine<F: Field>(points: &[Point<F, Edwards, 3>], count: usize) -> Wiped<Affine> {
    let without_t = |&Point { over_z: [x, y, _], z }| Point { over_z: [x, y], z };
    affine(&mut points.iter().map(without_t).collect::<Wiped<Point<F, _, _>>>(), count)
}

/// `fixed` was built on half of its point, and `key` on the key itself.
fn sums<F: Field, C: Curve<N>, const N: usize>(
    fixed: &Multiples<C, N>,
    key: &Multiples<C, N>,
    pairs: &[[U256; 2]],
) -> Vec<Point<F, C, N>> {
    let of_fixed = Vec::from_iter(pairs.iter().map(|[a, _]| a.double_mod(&C::ORDER)));
    let of_key = Vec::from_iter(pairs.iter().map(|&[_, b]| b));
    let (first, second) = (fixed.multiply_half(&of_fixed), key.multiply_half(&of_key));
    first.iter().zip(&second).map(|(first, second)| first.plus(second)).collect()
}

impl<F: Field> Curves for On<F> {
    fn fewest_signatures(&self) -> usize {
        F::FEWEST_SIGNATURES
    }

    fn nonces(&self, key: &U256, digests: &[U256]) -> Wiped<U256> {
        nonces::derive::<F::Lanes>(key, digests)
    }

    fn secp256k1(&self, scalars: &[U256], blind: &U256) -> Wiped<Affine> {
        affine(&mut self.generator().multiply::<F>(scalars, blind), scalars.len())
    }

    fn secp256k1_gives(&self, scalars: &[U256], blind: &U256, points: &[Affine]) -> bool {
        let made = self.generator().multiply::<F>(scalars, blind);
        let pairs = made.iter().zip(points.chunks(F::Lanes::COUNT));
        scalars.len() == points.len() && pairs.fold(true, |all, (made, one)| all & made.equals(one))
    }

    fn edwards(&self, scalars: &[U256], blind: &U256) -> Wiped<Affine> {
        edwards_affine(&self.base().multiply::<F>(scalars, blind), scalars.len())
    }

    fn recipient_table(&self, key: &EdwardsPoint) -> RecipientTable {
        let double = key + key;
        RecipientTable(edwards_table::<F>(&(double + double)))
    }

    /// A clamped scalar k is a multiple of 8, so kP is (k / 8)(8P). The table is for 8P, which has
    /// prime order whatever torsion P has, so the blind can be added modulo that order.
    fn x25519(
        &self,
        to: &RecipientTable,
        clamped: &[U256],
        blinds: &[U256; 2],
    ) -> Wiped<[U256; 2]> {
        let eighths: Wiped<_> = clamped.iter().map(|scalar| scalar.shr_vartime(3)).collect();
        let publics = self.publics(clamped, &blinds[0]);
        let shared = to.0.multiply::<F>(&eighths, &blinds[1]);
        let both = publics.iter().chain(shared.iter()).map(edwards::montgomery);
        let half = F::Lanes::COUNT * publics.len();
        let all = affine(&mut both.collect::<Wiped<_>>(), half + clamped.len());
        all.iter().zip(&all[half..]).map(|(&[public], &[shared])| [public, shared]).collect()
    }

    fn x25519_publics(&self, clamped: &[U256], blind: &U256) -> Wiped<[U256; 1]> {
        let publics = self.publics(clamped, blind);
        affine(&mut publics.iter().map(edwards::montgomery).collect::<Wiped<_>>(), clamped.len())
    }

    fn ladder(&self, us: &[U256], clamped: &[U256], blind: &U256) -> Wiped<[U256; 1]> {
        assert_eq!(us.len(), clamped.len());
        let vectors = us.chunks(F::Lanes::COUNT).zip(clamped.chunks(F::Lanes::COUNT));
        let climbed = vectors.map(|(us, clamped)| ladder::climb::<F>(us, clamped, blind));
        affine(&mut climbed.collect::<Wiped<_>>(), us.len())
    }

    fn wallet_table(&self, key: &Affine) -> WalletTable {
        WalletTable(Multiples::new::<F>(key))
    }

    fn secp256k1_sums(&self, key: &WalletTable, pairs: &[[U256; 2]]) -> Wiped<Affine> {
        affine(&mut sums::<F, _, _>(self.generator(), &key.0, pairs), pairs.len())
    }

    fn signer_table(&self, key: &EdwardsPoint) -> SignerTable {
        SignerTable(edwards_table::<F>(key))
    }

    fn edwards_sums(&self, key: &SignerTable, pairs: &[[U256; 2]]) -> Wiped<Affine> {
        edwards_affine(&sums::<F, _, _>(self.base(), &key.0, pairs), pairs.len())
    }
}
