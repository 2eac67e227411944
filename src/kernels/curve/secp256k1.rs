//! secp256k1, y² = x³ + 7, with the complete addition law of Renes, Costello and Batina.

use crypto_bigint::{NonZero, U256};

use super::field::{Element, Field, Loose};
use super::lanes::Lanes;
use super::point::{Curve, Entry, Point};

#[derive(Clone, Copy)]
pub struct Secp256k1;

impl Field for Secp256k1 {
    const TOP_BITS: u32 = 48;
    const GAP: u64 = (1 << 32) + 977;
}

crypto_bigint::const_monty_params!(
    GroupOrder,
    U256,
    "fffffffffffffffffffffffffffffffebaaedce6af48a03bbfd25e8cd0364141",
    "The order of secp256k1's group."
);

/// The x and y of the point whose double is the generator.
pub const HALF_GENERATOR: [U256; 2] = [
    U256::from_be_hex("00000000000000000000003b78ce563f89a0ed9414f5aa28ad0d96d6795f9c63"),
    U256::from_be_hex("c0c686408d517dfd67c2367651380d00d126e4229631fd03f8ff35eef1a61e3c"),
];

type Sum<L> = Loose<L, Secp256k1>;
type Projective<L> = Point<L, Secp256k1, 2>;

impl Curve<2> for Secp256k1 {
    const ORDER: NonZero<U256> = *super::Residue::MODULUS.as_nz_ref();
    const ORDER_BITS: u32 = 256;

    #[inline(always)]
    fn identity<L: Lanes>() -> Projective<L> {
        let zero = Element::splat(&U256::ZERO);
        Point { over_z: [zero, Element::splat(&U256::ONE)], z: zero }
    }

    #[inline(always)]
    fn add<L: Lanes>(p: &Projective<L>, q: &Projective<L>) -> Projective<L> {
        let ([x1, y1], [x2, y2]) = (p.over_z, q.over_z);
        let xz = (x1 * q.z).plus(x2, p.z).fold();
        let yz = (y1 * q.z).plus(y2, p.z).fold();
        finish(&p.over_z, &q.over_z, xz, yz, (p.z * q.z).fold())
    }

    #[inline(always)]
    fn add_entry<L: Lanes>(p: &Projective<L>, q: &Entry<L, Self, 2>) -> Projective<L> {
        let ([x1, y1], [x2, y2]) = (p.over_z, *q);
        let xz = (x2 * p.z).fold() + x1.loose();
        let yz = (y2 * p.z).fold() + y1.loose();
        finish(&p.over_z, q, xz, yz, p.z.loose())
    }

    #[inline(always)]
    fn entry<L: Lanes>(affine: [Element<L, Self>; 2]) -> Entry<L, Self, 2> {
        affine
    }

    #[inline(always)]
    fn negated<L: Lanes>(&[x, y]: &Entry<L, Self, 2>) -> Entry<L, Self, 2> {
        [x, (-y.loose()).carry()]
    }
}

/// The addition law, given the terms with a z: `xz` is x₁z₂ + x₂z₁, `yz` alike, and `zz` is z₁z₂.
#[inline(always)]
fn finish<L: Lanes>(
    &[x1, y1]: &[Element<L, Secp256k1>; 2],
    &[x2, y2]: &[Element<L, Secp256k1>; 2],
    xz: Sum<L>,
    yz: Sum<L>,
    zz: Sum<L>,
) -> Projective<L> {
    let (xx, yy) = ((x1 * x2).fold(), (y1 * y2).fold());
    let sums = (x1.loose() + y1.loose()).carry() * (x2.loose() + y2.loose()).carry();
    let (xz, zz) = (times_3b(xz).carry(), times_3b(zz));
    let (yz, minus_yz) = (yz.carry(), (-yz).carry());
    let (above, below) = ((yy + zz).carry(), (yy - zz).carry());
    let xy = (sums.fold() - (xx + yy)).carry();
    let xx = (xx + xx + xx).carry();
    let x = (minus_yz * xz).plus(xy, below).fold();
    let y = (above * below).plus(xx, xz).fold();
    let z = (yz * above).plus(xx, xy).fold();
    Point { over_z: [x.carry(), y.carry()], z: z.carry() }
}

/// Three times the curve's constant is 21.
#[inline(always)]
fn times_3b<L: Lanes>(value: Sum<L>) -> Sum<L> {
    value.shifted(4) + value.shifted(2) + value
}
