//! Multiplication on secp256k1 and Curve25519, with a scalar in each lane.
//!
//! Nothing here checks its results: `crypto` does, before any of them leaves.
// Only x86-64 has lane types. Elsewhere the tests alone use the generic code.
#![cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]

#[cfg(target_arch = "x86_64")]
mod avx2;
mod edwards;
mod field;
#[cfg(target_arch = "x86_64")]
mod ifma;
mod inverse;
mod ladder;
mod lanes;
#[cfg(test)]
mod model;
mod nonces;
mod on;
mod point;
mod radix29;
mod radix52;
mod secp256k1;
mod table;
#[cfg(test)]
pub(crate) mod tests;
mod wiped;

use crypto_bigint::U256;
use crypto_bigint::modular::ConstMontyForm;
use curve25519_dalek::EdwardsPoint;

use self::edwards::Edwards;
pub use self::inverse::invert;
#[cfg(any(test, target_arch = "x86_64"))]
use self::on::On;
use self::secp256k1::{GroupOrder, Secp256k1};
use self::table::Multiples;
pub use self::wiped::Wiped;
use super::Backend;

/// A number modulo the order of secp256k1's group.
pub type Residue = ConstMontyForm<GroupOrder, { U256::LIMBS }>;

/// A point's x and y.
pub type Affine = [U256; 2];

/// The multiples of an X25519 public key. Like the next two, it suits only the kernels that made
/// it.
pub struct RecipientTable(Multiples<Edwards, 3>);

/// The multiples of a secp256k1 public key.
pub struct WalletTable(Multiples<Secp256k1, 2>);

/// The multiples of an Ed25519 public key.
pub struct SignerTable(Multiples<Edwards, 3>);

/// The curve kernels on one type of lanes. A blind is 256 random bits. Scalars are below the order
/// of their group, unless they are clamped. The coordinates of a result that has none, such as
/// secp256k1's identity, are zero.
pub trait Curves: Send + Sync {
    /// Fewer signatures than this are made sooner by the libraries.
    fn fewest_signatures(&self) -> usize;

    /// The first RFC 6979 candidate for each digest, which is below secp256k1's order.
    fn nonces(&self, key: &U256, digests: &[U256]) -> Wiped<U256>;

    /// Each scalar times secp256k1's generator.
    fn secp256k1(&self, scalars: &[U256], blind: &U256) -> Wiped<Affine>;

    /// Whether `secp256k1` gives exactly `points`, none of them the identity. It needs no
    /// inversion.
    fn secp256k1_gives(&self, scalars: &[U256], blind: &U256, points: &[Affine]) -> bool;

    /// Each scalar times Ed25519's base point.
    fn edwards(&self, scalars: &[U256], blind: &U256) -> Wiped<Affine>;

    /// `key` is not of small order, but it may have a part that is.
    fn recipient_table(&self, key: &EdwardsPoint) -> RecipientTable;

    /// For each clamped scalar, its X25519 public key and the secret shared with the recipient.
    /// One that a fault has taken off the curve is zero.
    fn x25519(&self, to: &RecipientTable, clamped: &[U256], blinds: &[U256; 2])
    -> Wiped<[U256; 2]>;

    /// The public keys of `x25519` alone.
    fn x25519_publics(&self, clamped: &[U256], blind: &U256) -> Wiped<[U256; 1]>;

    /// X25519 of each clamped scalar and the `u` in the same place, which is any 256 bits.
    fn ladder(&self, us: &[U256], clamped: &[U256], blind: &U256) -> Wiped<[U256; 1]>;

    /// `key` is on the curve.
    fn wallet_table(&self, key: &Affine) -> WalletTable;

    /// a times the generator plus b times the key, for each pair of public scalars [a, b].
    fn secp256k1_sums(&self, key: &WalletTable, pairs: &[[U256; 2]]) -> Wiped<Affine>;

    /// `key` has prime order.
    fn signer_table(&self, key: &EdwardsPoint) -> SignerTable;

    /// a times the base point plus b times the key, for each pair of public scalars [a, b].
    fn edwards_sums(&self, key: &SignerTable, pairs: &[[U256; 2]]) -> Wiped<Affine>;
}

/// The best curve kernels that `backend` allows, if this CPU can run them. They hold their own
/// tables. The symmetric kernels make their own choice.
pub fn curves(backend: Backend) -> Option<Box<dyn Curves>> {
    match backend {
        #[cfg(target_arch = "x86_64")]
        Backend::Ifma => ifma::curves(),
        #[cfg(target_arch = "x86_64")]
        _ if backend.has_avx2() => avx2::curves(),
        _ => None,
    }
}
