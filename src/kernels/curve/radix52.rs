//! The field in five 52-bit limbs, for eight lanes with a 52-bit multiplier.

use std::marker::PhantomData;

use super::field::{ENTRIES, Element, Field, Prime, ripple};
use super::lanes::{Lanes, Line, MOST_LANES};

/// The multiplier reads this many bits of each input, and silently drops the rest.
pub const LIMB_BITS: u32 = 52;
const LIMBS: usize = 5;

pub trait Lanes52: Lanes {
    /// Adds the low 52 bits of `a * b`.
    fn add_low(self, a: Self, b: Self) -> Self;

    /// Adds the bits of `a * b` above the low 52.
    fn add_high(self, a: Self, b: Self) -> Self;

    /// Adds `a * b`, which is below 2^52.
    #[inline(always)]
    fn add_product(self, a: Self, b: Self) -> Self {
        self.add_low(a, b)
    }

    /// For each lane, the one of sixteen words that its low four bits name.
    fn look_up(self, first: Self, second: Self) -> Self;
}

#[derive(Clone, Copy)]
pub struct Radix52<L>(PhantomData<L>);

/// Adds `a * b` to the ten columns of a product.
#[inline(always)]
fn accumulate<L: Lanes52>(mut columns: [L; 2 * LIMBS], [a, b]: [&[L; LIMBS]; 2]) -> [L; 2 * LIMBS] {
    macro_rules! rows {
        ($($i:literal)+) => {$(
            for j in 0..LIMBS {
                columns[$i + j] = columns[$i + j].add_low(a[$i], b[j]);
                columns[$i + j + 1] = columns[$i + j + 1].add_high(a[$i], b[j]);
            }
        )+};
    }
    rows!(0 1 2 3 4);
    columns
}

/// Folds the upper five columns into the lower five. The limbs come out below 2^57.
#[inline(always)]
fn fold<L: Lanes52, P: Prime>([a, b, c, d, e, f, g, h, i, last]: [L; 2 * LIMBS]) -> [L; LIMBS] {
    let fold = L::splat(Element::<Radix52<L>, P>::FOLD);
    // The last column is short enough to multiply as it is, which frees its place for a carry.
    let mut low = [a, b, c, d, e.add_low(last, fold)];
    let high = ripple::<Radix52<L>>([f.add_high(last, fold), g, h, i, L::splat(0)]);
    for i in 0..LIMBS - 1 {
        low[i] = low[i].add_low(high[i], fold);
        low[i + 1] = low[i + 1].add_high(high[i], fold);
    }
    low[LIMBS - 1] = low[LIMBS - 1].add_product(high[LIMBS - 1], fold);
    low
}

impl<L: Lanes52> Field for Radix52<L> {
    type Lanes = L;
    type Limbs = [L; LIMBS];

    const LIMBS: usize = LIMBS;
    const LIMB_BITS: u32 = LIMB_BITS;
    const LOOSE_BITS: u32 = 62;
    const COLUMN_LINES: usize = ENTRIES / MOST_LANES;
    const FEWEST_SIGNATURES: usize = 1;

    #[inline(always)]
    fn zero() -> [L; LIMBS] {
        [L::splat(0); LIMBS]
    }

    #[inline(always)]
    fn product<P: Prime>(a: &[L; LIMBS], b: &[L; LIMBS]) -> [L; LIMBS] {
        fold::<L, P>(accumulate([L::splat(0); _], [a, b]))
    }

    #[inline(always)]
    fn products<P: Prime>(first: [&[L; LIMBS]; 2], second: [&[L; LIMBS]; 2]) -> [L; LIMBS] {
        fold::<L, P>(accumulate(accumulate([L::splat(0); _], first), second))
    }

    #[inline(always)]
    fn square<P: Prime>(a: &[L; LIMBS]) -> [L; LIMBS] {
        Self::product::<P>(a, a)
    }

    #[inline(always)]
    fn scaled<P: Prime>(a: &[L; LIMBS], factor: u64) -> [L; LIMBS] {
        let (factor, mut limbs, mut high) = (L::splat(factor), Self::zero(), L::splat(0));
        for i in 0..LIMBS {
            limbs[i] = high.add_low(a[i], factor);
            high = L::splat(0).add_high(a[i], factor);
        }
        limbs[0] = limbs[0].add_product(high, L::splat(Element::<Self, P>::FOLD));
        limbs
    }

    #[inline(always)]
    fn carry<P: Prime>(mut limbs: [L; LIMBS]) -> [L; LIMBS] {
        let (top, bits) = (limbs[LIMBS - 1], Element::<Self, P>::TOP_BITS);
        limbs[LIMBS - 1] = top & L::splat((1 << bits) - 1);
        limbs[0] = limbs[0].add_product(top >> bits, L::splat(P::GAP));
        ripple::<Self>(limbs)
    }

    fn place(column: &mut [Line], entry: usize, limb: u64) {
        column[entry / MOST_LANES].0[entry % MOST_LANES] = limb;
    }

    #[inline(always)]
    fn pick(column: &[Line], entry: L, bits: u32) -> L {
        let lower = entry.look_up(L::load(&column[0], bits), L::load(&column[1], bits));
        let upper = entry.look_up(L::load(&column[2], bits), L::load(&column[3], bits));
        entry.choose(16, lower, upper)
    }
}
