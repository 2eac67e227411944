//! Arithmetic modulo a prime just under 2^255 or 2^256, with a value in each lane.
//!
//! The curve formulas see only this file. The types follow the carries: `Element`s multiply to a
//! `Loose`, which carries to an `Element`. Sums are taken in between, where they need no carry.

use std::marker::PhantomData;
use std::ops::{Add, IndexMut, Mul, Neg, Sub};

use crypto_bigint::{Odd, U256};

use super::lanes::{Lanes, Line, MOST_LANES};

/// The prime 2^`BITS` - `GAP`.
pub trait Prime: Copy + 'static {
    const BITS: u32;
    const GAP: u64;

    const PRIME: Odd<U256> = {
        let power = U256::ONE.unbounded_shl_vartime(Self::BITS);
        power.wrapping_sub(&U256::from_u64(Self::GAP)).to_odd().expect_copied("the gap is odd")
    };
}

/// How many entries a row of a table has.
pub const ENTRIES: usize = 32;

/// One way to hold and multiply field elements in registers. It is all that a new CPU must supply.
pub trait Field: Copy + 'static {
    type Lanes: Lanes;
    /// An array of `LIMBS` registers, lowest first.
    type Limbs: Copy + IndexMut<usize, Output = Self::Lanes>;

    const LIMBS: usize;
    const LIMB_BITS: u32;
    /// A loose limb that is to be subtracted is well below 2^`LOOSE_BITS`.
    const LOOSE_BITS: u32;
    /// The size of a column: one limb of each of a row's `ENTRIES`.
    const COLUMN_LINES: usize;
    /// Fewer signatures than this are made sooner by the libraries.
    const FEWEST_SIGNATURES: usize;

    fn zero() -> Self::Limbs;

    /// From the limbs of elements to loose ones, as are the next three.
    fn product<P: Prime>(a: &Self::Limbs, b: &Self::Limbs) -> Self::Limbs;

    /// The sum of two products, which share one reduction.
    fn products<P: Prime>(first: [&Self::Limbs; 2], second: [&Self::Limbs; 2]) -> Self::Limbs;

    fn square<P: Prime>(a: &Self::Limbs) -> Self::Limbs;

    /// `factor` is below 2^17.
    fn scaled<P: Prime>(a: &Self::Limbs, factor: u64) -> Self::Limbs;

    /// From loose limbs to those of an element.
    fn carry<P: Prime>(loose: Self::Limbs) -> Self::Limbs;

    /// Writes one entry's limb into a column that began as zeros.
    fn place(column: &mut [Line], entry: usize, limb: u64);

    /// For each lane, the limb of the entry that its low five bits name. The limbs are below
    /// 2^`bits`. The whole column is loaded, whatever the lanes hold.
    fn pick(column: &[Line], entry: Self::Lanes, bits: u32) -> Self::Lanes;
}

/// Fit to multiply: the top limb is below 2^`TOP_BITS` + 2^12, and the rest below 2^`LIMB_BITS`.
#[derive(Clone, Copy)]
pub struct Element<F: Field, P>(F::Limbs, PhantomData<P>);

/// Limbs that use their spare bits.
#[derive(Clone, Copy)]
pub struct Loose<F: Field, P>(F::Limbs, PhantomData<P>);

/// The `bits` bits of `number` from bit `start` on.
#[inline(always)]
pub fn piece(number: &U256, start: usize, bits: u32) -> u64 {
    let bytes: [u8; 32] = number.to_le_bytes().into();
    let word = |at: usize| bytes.as_chunks().0.get(at).map_or(0, |&word| u64::from_le_bytes(word));
    let pair = u128::from(word(start / 64)) | u128::from(word(start / 64 + 1)) << 64;
    (pair >> (start % 64)) as u64 & (u64::MAX >> (64 - bits))
}

/// `number` in five pieces of `bits` bits, lowest first.
#[inline(always)]
pub fn split(number: &U256, bits: u32) -> [u64; 5] {
    let mut pieces = [0; 5];
    for (i, one) in pieces.iter_mut().enumerate() {
        *one = piece(number, i * bits as usize, bits);
    }
    pieces
}

/// Moves what is above `LIMB_BITS` in each limb but the last into the next.
#[inline(always)]
pub fn ripple<F: Field>(mut limbs: F::Limbs) -> F::Limbs {
    for i in 0..F::LIMBS - 1 {
        limbs[i + 1] = limbs[i + 1] + (limbs[i] >> F::LIMB_BITS);
        limbs[i] = limbs[i] & Lanes::splat((1 << F::LIMB_BITS) - 1);
    }
    limbs
}

#[inline(always)]
fn choose<F: Field>(flags: F::Lanes, bits: u64, mut clear: F::Limbs, set: F::Limbs) -> F::Limbs {
    for i in 0..F::LIMBS {
        clear[i] = flags.choose(bits, clear[i], set[i]);
    }
    clear
}

impl<F: Field, P: Prime> Element<F, P> {
    /// How many of the prime's bits fall in the top limb.
    pub const TOP_BITS: u32 = P::BITS - (F::LIMBS as u32 - 1) * F::LIMB_BITS;

    /// What the weight of one more limb, 2^(`LIMBS` * `LIMB_BITS`), is worth modulo the prime.
    pub const FOLD: u64 = P::GAP << (F::LIMB_BITS - Self::TOP_BITS);

    /// The limbs are within the bounds of the type.
    #[inline(always)]
    pub fn from_limbs(limbs: F::Limbs) -> Self {
        Self(limbs, PhantomData)
    }

    /// How wide limb `i` can be.
    #[inline(always)]
    pub fn limb_bits(i: usize) -> u32 {
        if i == F::LIMBS - 1 { Self::TOP_BITS + 1 } else { F::LIMB_BITS }
    }

    /// `number`, which is below 2^`BITS`, in every lane.
    #[inline(always)]
    pub fn splat(number: &U256) -> Self {
        Self::from_numbers(&[*number; MOST_LANES])
    }

    /// A number below 2^`BITS` in each lane. Lanes past the end of `numbers` hold zero.
    #[inline(always)]
    pub fn from_numbers(numbers: &[U256]) -> Self {
        let mut limbs = F::zero();
        for i in 0..F::LIMBS {
            let mut line = Line::default();
            for (word, number) in line.0[..F::Lanes::COUNT].iter_mut().zip(numbers) {
                *word = piece(number, i * F::LIMB_BITS as usize, F::LIMB_BITS);
            }
            limbs[i] = Lanes::load(&line, Self::limb_bits(i));
        }
        Self::from_limbs(limbs)
    }

    #[inline(always)]
    pub fn loose(self) -> Loose<F, P> {
        Loose(self.0, PhantomData)
    }

    /// The limbs of the value below the prime. An element is below twice the prime.
    #[inline(always)]
    pub fn canonical(self) -> F::Limbs {
        let mut less = self.0;
        less[0] = less[0] + Lanes::splat(P::GAP);
        less = ripple::<F>(less);
        let top = less[F::LIMBS - 1];
        less[F::LIMBS - 1] = top & Lanes::splat((1 << Self::TOP_BITS) - 1);
        choose::<F>(top, 1 << Self::TOP_BITS, self.0, less)
    }

    /// The value of each lane, below the prime. Places past the last lane hold zero.
    #[inline(always)]
    pub fn numbers(self) -> [U256; MOST_LANES] {
        let (limbs, mut words) = (self.canonical(), [F::Lanes::splat(0); 4]);
        for i in 0..F::LIMBS {
            let start = i as u32 * F::LIMB_BITS;
            let (word, shift) = (start as usize / 64, start % 64);
            words[word] = words[word] | (limbs[i] & Lanes::splat(u64::MAX >> shift)) << shift;
            if shift + F::LIMB_BITS > 64 && word < 3 {
                words[word + 1] = limbs[i] >> (64 - shift);
            }
        }
        let lines = [words[0].store(), words[1].store(), words[2].store(), words[3].store()];
        let mut numbers = [U256::ZERO; MOST_LANES];
        for (lane, number) in numbers[..F::Lanes::COUNT].iter_mut().enumerate() {
            let bytes = lines.each_ref().map(|line| line.0[lane].to_le_bytes());
            *number = U256::from_le_slice(bytes.as_flattened());
        }
        numbers
    }

    /// Some bit in each lane whose value is not zero.
    #[inline(always)]
    pub fn nonzero(self) -> F::Lanes {
        let (limbs, mut any) = (self.canonical(), F::Lanes::splat(0));
        for i in 0..F::LIMBS {
            any = any | limbs[i];
        }
        any
    }

    /// `set` in the lanes where `flags` has any of `bits`, and `clear` in the others.
    #[inline(always)]
    pub fn choose(flags: F::Lanes, bits: u64, clear: Self, set: Self) -> Self {
        Self::from_limbs(choose::<F>(flags, bits, clear.0, set.0))
    }

    /// Gives each lane the value of the lane that `from` names.
    #[inline(always)]
    pub fn shuffled(mut self, from: F::Lanes) -> Self {
        for i in 0..F::LIMBS {
            self.0[i] = self.0[i].shuffled(from);
        }
        self
    }

    /// The product, carried.
    #[inline(always)]
    pub fn times(&self, other: &Self) -> Self {
        (self * other).carry()
    }

    /// `a * b + c * d`.
    #[inline(always)]
    pub fn products([a, b]: [&Self; 2], [c, d]: [&Self; 2]) -> Loose<F, P> {
        Loose(F::products::<P>([&a.0, &b.0], [&c.0, &d.0]), PhantomData)
    }

    #[inline(always)]
    pub fn square(&self) -> Loose<F, P> {
        Loose(F::square::<P>(&self.0), PhantomData)
    }

    /// The product with a constant below 2^17.
    #[inline(always)]
    pub fn scaled(&self, factor: u64) -> Loose<F, P> {
        Loose(F::scaled::<P>(&self.0, factor), PhantomData)
    }
}

impl<F: Field, P: Prime> Mul for &Element<F, P> {
    type Output = Loose<F, P>;

    #[inline(always)]
    fn mul(self, other: Self) -> Loose<F, P> {
        Loose(F::product::<P>(&self.0, &other.0), PhantomData)
    }
}

impl<F: Field, P: Prime> Loose<F, P> {
    #[inline(always)]
    pub fn carry(self) -> Element<F, P> {
        Element::from_limbs(F::carry::<P>(self.0))
    }
}

impl<F: Field, P: Prime> Add for Loose<F, P> {
    type Output = Self;

    #[inline(always)]
    fn add(mut self, other: Self) -> Self {
        for i in 0..F::LIMBS {
            self.0[i] = self.0[i] + other.0[i];
        }
        self
    }
}

impl<F: Field, P: Prime> Neg for Loose<F, P> {
    type Output = Self;

    /// Subtracts from a multiple of the prime whose limbs are all just under 2^`LOOSE_BITS`. That
    /// is 2^(`LIMBS` * `LIMB_BITS`) - `FOLD`, which has the bits of `FOLD` - 1 flipped, shifted up.
    #[inline(always)]
    fn neg(mut self) -> Self {
        for i in 0..F::LIMBS {
            let flipped = !(Element::<F, P>::FOLD - 1).unbounded_shr(i as u32 * F::LIMB_BITS);
            let limb = flipped & ((1 << F::LIMB_BITS) - 1);
            self.0[i] = F::Lanes::splat(limb << (F::LOOSE_BITS - F::LIMB_BITS)) - self.0[i];
        }
        self
    }
}

impl<F: Field, P: Prime> Sub for Loose<F, P> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        self + -other
    }
}
