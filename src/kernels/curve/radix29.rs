//! The field in nine 29-bit limbs, for lanes that multiply 32 bits by 32.
//!
//! A column of a product has at most eight terms near 2^58, so the sum of two products is about
//! 2^62, and a difference of such sums still fits its lane.

use std::marker::PhantomData;

use super::field::{ENTRIES, Element, Field, Prime, ripple};
use super::lanes::{Lanes, Line};
use crate::kernels::unrolled;

const LIMB_BITS: u32 = 29;
const LIMB_MASK: u64 = (1 << LIMB_BITS) - 1;
const LIMBS: usize = 9;

/// A column holds its limbs in 32 bits each.
const ENTRIES_A_LINE: usize = 16;

pub trait Lanes29: Lanes {
    /// The whole products of lanes that are below 2^32.
    fn times(self, other: Self) -> Self;

    /// For each 32-bit half of each lane, the one of the halves in `words` that its low three bits
    /// name.
    fn look_up(self, words: &[u64; 4]) -> Self;

    /// As `enter`, but all callers share one copy of `work`. A product takes hundreds of
    /// instructions, and a formula with each one in line would outgrow the CPU's decoded cache.
    fn call<R>(work: impl FnOnce() -> R) -> R;
}

#[derive(Clone, Copy)]
pub struct Radix29<L>(PhantomData<L>);

/// Adds `word * constant` to the limbs from `at` on. The multiplier takes `word` in two halves,
/// and `constant`, which is below 2^58, in two limbs.
#[inline(always)]
fn add_multiple<L: Lanes29>(limbs: &mut [L], at: usize, word: L, constant: u64) {
    let (low, high) = (word & L::splat(u32::MAX.into()), word >> 32);
    unrolled!(I in [0, 1] {
        let part = constant >> (I as u32 * LIMB_BITS) & LIMB_MASK;
        if part != 0 {
            limbs[at + I] = limbs[at + I] + low.times(L::splat(part));
            limbs[at + I + 1] = limbs[at + I + 1] + high.times(L::splat(part << (32 - LIMB_BITS)));
        }
    });
}

/// Folds the upper eight columns of a product into the lower nine.
#[inline(always)]
fn fold<L: Lanes29, P: Prime>(columns: [L; 2 * LIMBS - 1]) -> [L; LIMBS] {
    let fold = Element::<Radix29<L>, P>::FOLD;
    let parts = [L::splat(fold & LIMB_MASK), L::splat(fold >> LIMB_BITS)];
    let [mut limbs @ .., _, _, _, _, _, _, _, _] = columns;
    let mut carry = L::splat(0);
    unrolled!(I in [0, 1, 2, 3, 4, 5, 6, 7] {
        // The multiplier takes the low 32 bits, and the rest go to the next column.
        let column = columns[LIMBS + I] + carry;
        let low = column & L::splat(u32::MAX.into());
        carry = column >> 32 << (32 - LIMB_BITS);
        limbs[I] = limbs[I] + low.times(parts[0]);
        limbs[I + 1] = limbs[I + 1] + low.times(parts[1]);
    });
    // The last column is short, so the top limb has room for both parts of its carry.
    let top = carry.times(parts[0]) + (carry.times(parts[1]) << LIMB_BITS);
    limbs[LIMBS - 1] = limbs[LIMBS - 1] + top;
    limbs
}

/// Adds `a * b` to the columns of a product.
#[inline(always)]
fn accumulate<L: Lanes29>(columns: &mut [L; 2 * LIMBS - 1], [a, b]: [&[L; LIMBS]; 2]) {
    unrolled!(I in [0, 1, 2, 3, 4, 5, 6, 7, 8] {
        unrolled!(J in [0, 1, 2, 3, 4, 5, 6, 7, 8] {
            columns[I + J] = columns[I + J] + a[I].times(b[J]);
        });
    });
}

impl<L: Lanes29> Field for Radix29<L> {
    type Lanes = L;
    type Limbs = [L; LIMBS];

    const LIMBS: usize = LIMBS;
    const LIMB_BITS: u32 = LIMB_BITS;
    const LOOSE_BITS: u32 = 63;
    const COLUMN_LINES: usize = ENTRIES / ENTRIES_A_LINE;
    const FEWEST_SIGNATURES: usize = 4;

    #[inline(always)]
    fn zero() -> [L; LIMBS] {
        [L::splat(0); LIMBS]
    }

    #[inline(always)]
    fn product<P: Prime>(a: &[L; LIMBS], b: &[L; LIMBS]) -> [L; LIMBS] {
        L::call(
            #[inline(always)]
            move || {
                let mut columns = [L::splat(0); _];
                accumulate(&mut columns, [a, b]);
                fold::<L, P>(columns)
            },
        )
    }

    #[inline(always)]
    fn products<P: Prime>(first: [&[L; LIMBS]; 2], second: [&[L; LIMBS]; 2]) -> [L; LIMBS] {
        L::call(
            #[inline(always)]
            move || {
                let mut columns = [L::splat(0); _];
                accumulate(&mut columns, first);
                accumulate(&mut columns, second);
                fold::<L, P>(columns)
            },
        )
    }

    #[inline(always)]
    fn square<P: Prime>(a: &[L; LIMBS]) -> [L; LIMBS] {
        L::call(
            #[inline(always)]
            move || {
                let mut columns = [L::splat(0); _];
                unrolled!(I in [0, 1, 2, 3, 4, 5, 6, 7, 8] {
                    columns[2 * I] = columns[2 * I] + a[I].times(a[I]);
                    let twice = a[I] + a[I];
                    unrolled!(J in [1, 2, 3, 4, 5, 6, 7, 8] {
                        if I < J {
                            columns[I + J] = columns[I + J] + twice.times(a[J]);
                        }
                    });
                });
                fold::<L, P>(columns)
            },
        )
    }

    #[inline(always)]
    fn scaled<P: Prime>(a: &[L; LIMBS], factor: u64) -> [L; LIMBS] {
        let mut limbs = *a;
        for limb in &mut limbs {
            *limb = limb.times(L::splat(factor));
        }
        limbs
    }

    #[inline(always)]
    fn carry<P: Prime>(mut limbs: [L; LIMBS]) -> [L; LIMBS] {
        // The limb under the top one is emptied first, so the ripple brings the top only a few
        // bits.
        let top = limbs[LIMBS - 1] + (limbs[LIMBS - 2] >> LIMB_BITS);
        let bits = Element::<Self, P>::TOP_BITS;
        limbs[LIMBS - 2] = limbs[LIMBS - 2] & L::splat(LIMB_MASK);
        limbs[LIMBS - 1] = top & L::splat((1 << bits) - 1);
        add_multiple(&mut limbs, 0, top >> bits, P::GAP);
        ripple::<Self>(limbs)
    }

    fn place(column: &mut [Line], entry: usize, limb: u64) {
        column[entry / ENTRIES_A_LINE].0[entry % ENTRIES_A_LINE / 2] |= limb << (entry % 2 * 32);
    }

    #[inline(always)]
    fn pick(column: &[Line], entry: L, bits: u32) -> L {
        let mut of_line = [entry; 2];
        for i in 0..2 {
            let eights = column[i].0.as_chunks().0;
            let (lower, upper) = (entry.look_up(&eights[0]), entry.look_up(&eights[1]));
            of_line[i] = entry.choose(8, lower, upper);
        }
        entry.choose(16, of_line[0], of_line[1]) & L::splat((1 << bits) - 1)
    }
}
