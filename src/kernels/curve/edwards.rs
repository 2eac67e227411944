//! Curve25519 in Edwards form, -x² + y² = 1 + dx²y², in the extended coordinates x, y and t = xy.

use crypto_bigint::modular::{FixedMontyForm, FixedMontyParams};
use crypto_bigint::{NonZero, U256};

use super::field::{Element, Field, Loose};
use super::lanes::Lanes;
use super::point::{Curve, Entry, Point};

#[derive(Clone, Copy)]
pub struct Edwards;

impl Field for Edwards {
    const TOP_BITS: u32 = 47;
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

type Extended<L> = Point<L, Edwards, 3>;

/// The x, y and t of a valid compressed point. It is public, so this may branch.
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

/// The u of the same points in Montgomery form, (1 + y) / (1 - y), or zero for a point that is not
/// on the curve. A damaged table gives such points, and a zeroed one would make every u 1.
pub fn montgomery<L: Lanes>(point: &Extended<L>) -> Point<L, Edwards, 1> {
    L::enter(
        #[inline(always)]
        || {
            let ([x, y, t], z) = (point.over_z, point.z);
            let right = (x * x).plus(z, z).fold() + (t.times(Element::splat(&D)) * t).fold();
            let astray = ((y * y).fold() - right).carry().nonzero();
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
    fn identity<L: Lanes>() -> Extended<L> {
        let (zero, one) = (Element::splat(&U256::ZERO), Element::splat(&U256::ONE));
        Point { over_z: [zero, one, zero], z: one }
    }

    #[inline(always)]
    fn add<L: Lanes>(p: &Extended<L>, q: &Extended<L>) -> Extended<L> {
        finish(p, &Self::entry(q.over_z), (p.z * q.z).fold())
    }

    #[inline(always)]
    fn add_entry<L: Lanes>(p: &Extended<L>, q: &Entry<L, Self, 3>) -> Extended<L> {
        finish(p, q, p.z.loose())
    }

    /// y + x, y - x and 2dt.
    #[inline(always)]
    fn entry<L: Lanes>([x, y, t]: [Element<L, Self>; 3]) -> Entry<L, Self, 3> {
        let (x, y) = (x.loose(), y.loose());
        [(y + x).carry(), (y - x).carry(), t.times(Element::splat(&TWICE_D))]
    }

    #[inline(always)]
    fn negated<L: Lanes>(&[sum, difference, t]: &Entry<L, Self, 3>) -> Entry<L, Self, 3> {
        [difference, sum, (-t.loose()).carry()]
    }
}

/// The addition law of Hisil, Wong, Carter and Dawson, given `zz`, which is z₁z₂.
#[inline(always)]
fn finish<L: Lanes>(
    p: &Extended<L>,
    &[sum, difference, t2]: &Entry<L, Edwards, 3>,
    zz: Loose<L, Edwards>,
) -> Extended<L> {
    let [x, y, t] = p.over_z;
    let a = ((y.loose() - x.loose()).carry() * difference).fold();
    let b = ((y.loose() + x.loose()).carry() * sum).fold();
    let (c, d) = ((t * t2).fold(), zz + zz);
    let (e, h, f, g) = ((b - a).carry(), (b + a).carry(), (d - c).carry(), (d + c).carry());
    Point { over_z: [e.times(f), g.times(h), e.times(h)], z: f.times(g) }
}
