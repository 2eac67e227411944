//! Curve25519 in Edwards form, -x² + y² = 1 + dx²y², in the extended coordinates x, y and t = xy.

use crypto_bigint::modular::{FixedMontyForm, FixedMontyParams};
use crypto_bigint::{NonZero, U256};

use super::field::{Element, Field, Loose, Prime};
use super::lanes::Lanes;
use super::point::{Curve, Entry, Point};

#[derive(Clone, Copy)]
pub struct Edwards;

impl Prime for Edwards {
    const BITS: u32 = 255;
    const GAP: u64 = 19;
}

const D: U256 =
    U256::from_be_hex("52036cee2b6ffe738cc740797779e89800700a4d4141d8ab75eb4dca135978a3");
const TWICE_D: U256 = D.double_mod(Edwards::PRIME.as_nz_ref());
const ROOT_OF_MINUS_ONE: U256 =
    U256::from_be_hex("2b8324804fc1df0b2b4d00993dfbd7a72f431806ad2fe478c4ee1b274a0ea0b0");

/// The compressed point of prime order whose double is the base point, as a number.
pub const HALF_BASE: U256 =
    U256::from_be_hex("f0bc44e7a355558547bffef8b575aa3b8b9aa81ae3c89c30c6b22103079919ac");

type Extended<F> = Point<F, Edwards, 3>;

/// The x, y and t of a valid compressed point (RFC 8032, section 5.1.3). It is public, so this
/// may branch.
pub fn decompress(compressed: &U256) -> [U256; 3] {
    let field = FixedMontyParams::new_vartime(Edwards::PRIME);
    let element = |number: &U256| FixedMontyForm::new(number, &field);
    let (y, one) = (element(&(compressed << 1u32 >> 1u32)), element(&U256::ONE));
    let divisor = (element(&D) * y.square() + one).invert_vartime().expect("d is not a square");
    let square = (y.square() - one) * divisor;
    // The prime is 5 modulo 8, so this power is a root of the square or of its negative.
    let mut x = square.pow_vartime(&((*Edwards::PRIME >> 3u32) + U256::ONE));
    if x.square() != square {
        x *= element(&ROOT_OF_MINUS_ONE);
    }
    if x.retrieve().bit_vartime(0) != compressed.bit_vartime(255) {
        x = -x;
    }
    [x, y, x * y].map(|coordinate| coordinate.retrieve())
}

/// The u of the same points in Montgomery form, (1 + y) / (1 - y) by RFC 7748, section 4.1, or zero
/// for a point that is not on the curve. A damaged table gives such points, and a zeroed one would
/// make every u 1.
pub fn montgomery<F: Field>(point: &Extended<F>) -> Point<F, Edwards, 1> {
    F::Lanes::enter(
        #[inline(always)]
        || {
            let ([x, y, t], z) = (&point.over_z, &point.z);
            let right = Element::products([x, x], [z, z]) + &t.times(&Element::splat(&D)) * t;
            let astray = (y.square() - right).carry().nonzero();
            let (above, below) = ((z.loose() + y.loose()).carry(), (z.loose() - y.loose()).carry());
            let above = Element::choose(astray, u64::MAX, above, Element::splat(&U256::ZERO));
            Point { over_z: [above], z: below }
        },
    )
}

impl Curve<3> for Edwards {
    const ORDER: NonZero<U256> = NonZero::<U256>::from_be_hex(
        "1000000000000000000000000000000014def9dea2f79cd65812631a5cf5d3ed",
    );
    const ORDER_BITS: u32 = 252;

    #[inline(always)]
    fn identity<F: Field>() -> Extended<F> {
        let (zero, one) = (Element::splat(&U256::ZERO), Element::splat(&U256::ONE));
        Point { over_z: [zero, one, zero], z: one }
    }

    #[inline(always)]
    fn add<F: Field>(p: &Extended<F>, q: &Extended<F>) -> Extended<F> {
        finish(p, &Self::entry(q.over_z), &p.z * &q.z)
    }

    #[inline(always)]
    fn add_entry<F: Field>(p: &Extended<F>, q: &Entry<F, Self, 3>) -> Extended<F> {
        finish(p, q, p.z.loose())
    }

    /// y + x, y - x and 2dt.
    #[inline(always)]
    fn entry<F: Field>([x, y, t]: [Element<F, Self>; 3]) -> Entry<F, Self, 3> {
        let (x, y) = (x.loose(), y.loose());
        [(y + x).carry(), (y - x).carry(), t.times(&Element::splat(&TWICE_D))]
    }

    #[inline(always)]
    fn negated<F: Field>(&[sum, difference, t]: &Entry<F, Self, 3>) -> Entry<F, Self, 3> {
        [difference, sum, (-t.loose()).carry()]
    }
}

/// The addition law of RFC 8032, section 5.1.4, given `zz`, which is z₁z₂. It is from Hisil, Wong,
/// Carter and Dawson, "Twisted Edwards curves revisited" (2008).
#[inline(always)]
fn finish<F: Field>(
    p: &Extended<F>,
    [sum, difference, t2]: &Entry<F, Edwards, 3>,
    zz: Loose<F, Edwards>,
) -> Extended<F> {
    let [x, y, t] = &p.over_z;
    let (below, above) = ((y.loose() - x.loose()).carry(), (y.loose() + x.loose()).carry());
    let (a, b, c, d) = (&below * difference, &above * sum, t * t2, zz + zz);
    let (e, h, f, g) = ((b - a).carry(), (b + a).carry(), (d - c).carry(), (d + c).carry());
    let (x, y, t, z) = (&e * &f, &g * &h, &e * &h, &f * &g);
    Point { over_z: [x.carry(), y.carry(), t.carry()], z: z.carry() }
}
