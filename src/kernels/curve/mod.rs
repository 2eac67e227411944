//! Fixed-base multiplication on secp256k1 and Curve25519, eight scalars at a time.
//!
//! Nothing here checks its results: `crypto` does, before any of them leaves.

mod edwards;
mod field;
#[cfg(target_arch = "x86_64")]
mod ifma;
mod inverse;
mod lanes;
mod model;
mod nonces;
mod point;
mod secp256k1;
mod table;
#[cfg(test)]
mod tests;
mod wiped;

use std::marker::PhantomData;

use crypto_bigint::U256;
use crypto_bigint::modular::ConstMontyForm;
use curve25519_dalek::EdwardsPoint;
use once_cell::race::OnceBox;

use self::edwards::Edwards;
pub use self::inverse::invert;
use self::lanes::{LANES, Lanes};
use self::point::{Curve, Point, affine};
use self::secp256k1::{GroupOrder, Secp256k1};
use self::table::Table;
pub use self::wiped::Wiped;
use super::Backend;

/// A number modulo the order of secp256k1's group.
pub type Residue = ConstMontyForm<GroupOrder, { U256::LIMBS }>;

/// The multiples of one X25519 public key: 165 KB.
pub struct RecipientTable(Table<Edwards, 3>);

/// The arithmetic on one type of lanes. A blind is 256 random bits. The coordinates of a result
/// that has none, such as secp256k1's identity, are zero.
pub trait Kernels: Send + Sync {
    /// The x and y of each scalar times secp256k1's generator. Scalars are below its order.
    fn secp256k1(&self, scalars: &[U256], blind: &U256) -> Wiped<[U256; 2]>;

    /// The x and y of each scalar times Ed25519's base point. Scalars are below its order.
    fn edwards(&self, scalars: &[U256], blind: &U256) -> Wiped<[U256; 2]>;

    /// `key` is not of small order, but it may have a part that is.
    fn recipient_table(&self, key: &EdwardsPoint) -> RecipientTable;

    /// For each clamped scalar, its X25519 public key and the secret shared with the recipient.
    /// One that a fault has taken off the curve is zero.
    fn x25519(&self, to: &RecipientTable, clamped: &[U256], blinds: &[U256; 2])
    -> Wiped<[U256; 2]>;

    /// The first RFC 6979 candidate for each digest, which is below secp256k1's order.
    fn nonces(&self, key: &U256, digests: &[U256]) -> Wiped<U256>;
}

/// The kernels of `backend`, if it has any and this CPU can run them. They hold their own tables.
pub fn kernels(backend: Backend) -> Option<Box<dyn Kernels>> {
    match backend {
        #[cfg(target_arch = "x86_64")]
        Backend::Ifma => ifma::kernels(),
        Backend::Model => Some(On::<model::Model>::boxed()),
        _ => None,
    }
}

/// The tables are built on first use. No lock guards them, so a fork cannot leave one half made.
struct On<L> {
    generator: OnceBox<Table<Secp256k1, 2>>,
    base: OnceBox<Table<Edwards, 3>>,
    lanes: PhantomData<fn() -> L>,
}

impl<L: Lanes> On<L> {
    fn boxed() -> Box<dyn Kernels> {
        Box::new(Self { generator: OnceBox::new(), base: OnceBox::new(), lanes: PhantomData })
    }

    fn base(&self) -> &Table<Edwards, 3> {
        let half = || edwards::decompress(&edwards::HALF_BASE);
        self.base.get_or_init(|| Box::new(Table::new::<L>(&half())))
    }
}

impl<L: Lanes> Kernels for On<L> {
    fn secp256k1(&self, scalars: &[U256], blind: &U256) -> Wiped<[U256; 2]> {
        let build = || Box::new(Table::new::<L>(&secp256k1::HALF_GENERATOR));
        let mut points =
            affine(&mut self.generator.get_or_init(build).multiply::<L>(scalars, blind));
        points.truncate(scalars.len());
        points
    }

    fn edwards(&self, scalars: &[U256], blind: &U256) -> Wiped<[U256; 2]> {
        let without_t = |&Point { over_z: [x, y, _], z }| Point { over_z: [x, y], z };
        let extended = self.base().multiply::<L>(scalars, blind);
        let mut points = affine(&mut extended.iter().map(without_t).collect::<Wiped<_>>());
        points.truncate(scalars.len());
        points
    }

    fn recipient_table(&self, key: &EdwardsPoint) -> RecipientTable {
        let double = key + key;
        let half = U256::from_le_slice((double + double).compress().as_bytes());
        RecipientTable(Table::new::<L>(&edwards::decompress(&half)))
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
        let times_eight =
            |eighth: &U256| (0..3).fold(*eighth, |k, _| k.double_mod(&Edwards::ORDER));
        let for_base: Wiped<_> = eighths.iter().map(times_eight).collect();
        let publics = self.base().multiply::<L>(&for_base, &blinds[0]);
        let shared = to.0.multiply::<L>(&eighths, &blinds[1]);
        let both = publics.iter().chain(shared.iter());
        let all = affine(&mut both.map(edwards::montgomery).collect::<Wiped<_>>());
        let (publics, shared) = all.split_at(LANES * publics.len());
        let pairs = publics.iter().zip(shared).take(clamped.len());
        pairs.map(|(&[public], &[shared])| [public, shared]).collect()
    }

    fn nonces(&self, key: &U256, digests: &[U256]) -> Wiped<U256> {
        nonces::derive::<L>(key, digests)
    }
}
