//! secp256k1, y² = x³ + 7 (SEC 2, section 2.4.1), in projective coordinates.

use crypto_bigint::{NonZero, U256};

use super::field::{Element, Field, Loose, Prime};
use super::point::{Curve, Entry, Point};

#[derive(Clone, Copy)]
pub struct Secp256k1;

impl Prime for Secp256k1 {
    const BITS: u32 = 256;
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

type Sum<F> = Loose<F, Secp256k1>;
type Projective<F> = Point<F, Secp256k1, 2>;

impl Curve<2> for Secp256k1 {
    const ORDER: NonZero<U256> = *super::Residue::MODULUS.as_nz_ref();
    const ORDER_BITS: u32 = 256;

    #[inline(always)]
    fn identity<F: Field>() -> Projective<F> {
        let zero = Element::splat(&U256::ZERO);
        Point { over_z: [zero, Element::splat(&U256::ONE)], z: zero }
    }

    #[inline(always)]
    fn add<F: Field>(p: &Projective<F>, q: &Projective<F>) -> Projective<F> {
        let ([x1, y1], [x2, y2]) = (&p.over_z, &q.over_z);
        let xz = Element::products([x1, &q.z], [x2, &p.z]);
        let yz = Element::products([y1, &q.z], [y2, &p.z]);
        finish(&p.over_z, &q.over_z, xz, yz, &p.z.times(&q.z))
    }

    #[inline(always)]
    fn add_entry<F: Field>(p: &Projective<F>, q: &Entry<F, Self, 2>) -> Projective<F> {
        let ([x1, y1], [x2, y2]) = (&p.over_z, q);
        finish(&p.over_z, q, x2 * &p.z + x1.loose(), y2 * &p.z + y1.loose(), &p.z)
    }

    #[inline(always)]
    fn entry<F: Field>(affine: [Element<F, Self>; 2]) -> Entry<F, Self, 2> {
        affine
    }

    #[inline(always)]
    fn negated<F: Field>(&[x, y]: &Entry<F, Self, 2>) -> Entry<F, Self, 2> {
        [x, (-y.loose()).carry()]
    }
}

/// Three times the curve's constant.
const THREE_B: u64 = 21;

/// Algorithms 7 and 8 of Renes, Costello and Batina, "Complete addition formulas for prime order
/// elliptic curves" (2015), given the terms with a z: `xz` is x₁z₂ + x₂z₁, `yz` alike, `zz` is
/// z₁z₂.
#[inline(always)]
fn finish<F: Field>(
    [x1, y1]: &[Element<F, Secp256k1>; 2],
    [x2, y2]: &[Element<F, Secp256k1>; 2],
    xz: Sum<F>,
    yz: Sum<F>,
    zz: &Element<F, Secp256k1>,
) -> Projective<F> {
    let (xx, yy) = (x1 * x2, y1 * y2);
    let sums = &(x1.loose() + y1.loose()).carry() * &(x2.loose() + y2.loose()).carry();
    let (xz, zz) = (xz.carry().scaled(THREE_B).carry(), zz.scaled(THREE_B));
    let (yz, minus_yz) = (yz.carry(), (-yz).carry());
    let (above, below) = ((yy + zz).carry(), (yy - zz).carry());
    let (xy, xx) = ((sums - (xx + yy)).carry(), (xx + xx + xx).carry());
    let x = Element::products([&minus_yz, &xz], [&xy, &below]);
    let y = Element::products([&above, &below], [&xx, &xz]);
    let z = Element::products([&yz, &above], [&xx, &xy]);
    Point { over_z: [x.carry(), y.carry()], z: z.carry() }
}
