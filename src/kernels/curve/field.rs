//! Arithmetic modulo a prime just under 2^255 or 2^256, in five 52-bit limbs, eight values at once.
//!
//! The types follow the carries: two `Element`s multiply to a `Wide`, which folds to a `Loose`,
//! which carries to an `Element`. Sums are taken in between, where they need no carry of their own.

use std::marker::PhantomData;
use std::ops::{Add, Mul, Neg, Sub};

use crypto_bigint::{Odd, U256};

use super::lanes::{LANES, LIMB_BITS, Lanes, Words};

pub const LIMBS: usize = 5;
const LIMB_MASK: u64 = (1 << LIMB_BITS) - 1;

/// The prime 2^(208 + `TOP_BITS`) - `GAP`.
pub trait Field: Copy + 'static {
    const TOP_BITS: u32;
    const GAP: u64;

    const PRIME: Odd<U256> = {
        let power = U256::ONE.unbounded_shl_vartime(4 * LIMB_BITS + Self::TOP_BITS);
        power.wrapping_sub(&U256::from_u64(Self::GAP)).to_odd().expect_copied("the gap is odd")
    };
    /// What 2^260, the weight of a sixth limb, is worth.
    const FOLD: u64 = Self::GAP << (LIMB_BITS - Self::TOP_BITS);
}

/// Fit to multiply: four limbs below 2^52, and a top one below 2^`TOP_BITS` + 2^12.
#[derive(Clone, Copy)]
pub struct Element<L, F>([L; LIMBS], PhantomData<F>);

/// Limbs that use their twelve spare bits.
#[derive(Clone, Copy)]
pub struct Loose<L, F>([L; LIMBS], PhantomData<F>);

/// The ten columns of a product, or of a sum of two.
#[derive(Clone, Copy)]
pub struct Wide<L, F>([L; 2 * LIMBS], PhantomData<F>);

/// `number` in five pieces of `bits` bits, lowest first.
#[inline(always)]
pub fn split(number: &U256, bits: u32) -> [u64; LIMBS] {
    let bytes: [u8; 32] = number.to_le_bytes().into();
    let word = |at: usize| bytes.as_chunks().0.get(at).map_or(0, |&word| u64::from_le_bytes(word));
    let mut pieces = [0; LIMBS];
    for (i, piece) in pieces.iter_mut().enumerate() {
        let start = i * bits as usize;
        let pair = u128::from(word(start / 64)) | u128::from(word(start / 64 + 1)) << 64;
        *piece = (pair >> (start % 64)) as u64 & ((1 << bits) - 1);
    }
    pieces
}

#[inline(always)]
fn join([a, b, c, d, e]: [u64; LIMBS]) -> U256 {
    let words = [a | b << 52, b >> 12 | c << 40, c >> 24 | d << 28, d >> 36 | e << 16];
    U256::from_le_slice(words.map(u64::to_le_bytes).as_flattened())
}

/// Moves what is above 52 bits in each limb but the last into the next.
#[inline(always)]
fn ripple<L: Lanes>(mut limbs: [L; LIMBS]) -> [L; LIMBS] {
    for i in 0..LIMBS - 1 {
        limbs[i + 1] = limbs[i + 1] + (limbs[i] >> LIMB_BITS);
        limbs[i] = limbs[i] & L::splat(LIMB_MASK);
    }
    limbs
}

impl<L: Lanes, F: Field> Element<L, F> {
    /// The limbs are within the bounds of the type.
    #[inline(always)]
    pub fn from_limbs(limbs: [L; LIMBS]) -> Self {
        Self(limbs, PhantomData)
    }

    /// How wide limb `i` can be.
    #[inline(always)]
    pub fn limb_bits(i: usize) -> u32 {
        if i == LIMBS - 1 { F::TOP_BITS + 1 } else { LIMB_BITS }
    }

    /// `number`, which is below the prime, in every lane.
    #[inline(always)]
    pub fn splat(number: &U256) -> Self {
        let mut limbs = [L::splat(0); LIMBS];
        for (i, piece) in split(number, LIMB_BITS).into_iter().enumerate() {
            limbs[i] = L::load(&Words([piece; LANES]), Self::limb_bits(i));
        }
        Self::from_limbs(limbs)
    }

    #[inline(always)]
    pub fn loose(self) -> Loose<L, F> {
        Loose(self.0, PhantomData)
    }

    /// The limbs of the value below the prime. An element is below twice the prime.
    #[inline(always)]
    pub fn canonical(self) -> [L; LIMBS] {
        let mut less = self.0;
        less[0] = less[0] + L::splat(F::GAP);
        less = ripple(less);
        let top = less[LIMBS - 1];
        less[LIMBS - 1] = top & L::splat((1 << F::TOP_BITS) - 1);
        Self::choose(top, 1 << F::TOP_BITS, self, Self::from_limbs(less)).0
    }

    /// The value of each lane, below the prime.
    #[inline(always)]
    pub fn numbers(self) -> [U256; LANES] {
        let [a, b, c, d, e] = self.canonical();
        let [a, b, c, d, e] = [a.store().0, b.store().0, c.store().0, d.store().0, e.store().0];
        let mut numbers = [U256::ZERO; LANES];
        for (i, number) in numbers.iter_mut().enumerate() {
            *number = join([a[i], b[i], c[i], d[i], e[i]]);
        }
        numbers
    }

    /// Some bit in each lane whose value is not zero.
    #[inline(always)]
    pub fn nonzero(self) -> L {
        let [a, b, c, d, e] = self.canonical();
        a | b | c | d | e
    }

    /// `set` in the lanes where `flags` has any of `bits`, and `clear` in the others.
    #[inline(always)]
    pub fn choose(flags: L, bits: u64, mut clear: Self, set: Self) -> Self {
        for i in 0..LIMBS {
            clear.0[i] = flags.choose(bits, clear.0[i], set.0[i]);
        }
        clear
    }

    /// Gives each lane the value of the lane that `from` names.
    #[inline(always)]
    pub fn shuffled(mut self, from: L) -> Self {
        for limb in &mut self.0 {
            *limb = from.look_up(*limb, *limb);
        }
        self
    }

    /// The product, carried.
    #[inline(always)]
    pub fn times(self, other: Self) -> Self {
        (self * other).fold().carry()
    }
}

impl<L: Lanes, F: Field> Mul for Element<L, F> {
    type Output = Wide<L, F>;

    #[inline(always)]
    fn mul(self, other: Self) -> Wide<L, F> {
        Wide([L::splat(0); 2 * LIMBS], PhantomData).plus(self, other)
    }
}

impl<L: Lanes, F: Field> Wide<L, F> {
    /// Adds `a * b`.
    #[inline(always)]
    pub fn plus(mut self, a: Element<L, F>, b: Element<L, F>) -> Self {
        macro_rules! rows {
            ($($i:literal)+) => {$(
                for j in 0..LIMBS {
                    self.0[$i + j] = self.0[$i + j].add_low(a.0[$i], b.0[j]);
                    self.0[$i + j + 1] = self.0[$i + j + 1].add_high(a.0[$i], b.0[j]);
                }
            )+};
        }
        rows!(0 1 2 3 4);
        self
    }

    /// Folds the upper five columns into the lower five. The limbs come out below 2^57.
    #[inline(always)]
    pub fn fold(self) -> Loose<L, F> {
        let fold = L::splat(F::FOLD);
        let [a, b, c, d, e, f, g, h, i, last] = self.0;
        // The last column is short enough to multiply as it is, which frees its place for a carry.
        let mut low = [a, b, c, d, e.add_low(last, fold)];
        let high = ripple([f.add_high(last, fold), g, h, i, L::splat(0)]);
        for i in 0..LIMBS - 1 {
            low[i] = low[i].add_low(high[i], fold);
            low[i + 1] = low[i + 1].add_high(high[i], fold);
        }
        low[LIMBS - 1] = low[LIMBS - 1].add_product(high[LIMBS - 1], fold);
        Loose(low, PhantomData)
    }
}

impl<L: Lanes, F: Field> Loose<L, F> {
    #[inline(always)]
    pub fn carry(self) -> Element<L, F> {
        let mut limbs = self.0;
        let top = limbs[LIMBS - 1];
        limbs[LIMBS - 1] = top & L::splat((1 << F::TOP_BITS) - 1);
        limbs[0] = limbs[0].add_product(top >> F::TOP_BITS, L::splat(F::GAP));
        Element::from_limbs(ripple(limbs))
    }

    /// The product with 2^`count`.
    #[inline(always)]
    pub fn shifted(mut self, count: u32) -> Self {
        for limb in &mut self.0 {
            *limb = *limb << count;
        }
        self
    }
}

impl<L: Lanes, F: Field> Add for Loose<L, F> {
    type Output = Self;

    #[inline(always)]
    fn add(mut self, other: Self) -> Self {
        for i in 0..LIMBS {
            self.0[i] = self.0[i] + other.0[i];
        }
        self
    }
}

impl<L: Lanes, F: Field> Neg for Loose<L, F> {
    type Output = Self;

    /// Subtracts from 2^10 * (2^260 - `FOLD`), a multiple of the prime with limbs just under 2^62.
    #[inline(always)]
    fn neg(mut self) -> Self {
        for i in 0..LIMBS {
            let limb = if i == 0 { LIMB_MASK + 1 - F::FOLD } else { LIMB_MASK };
            self.0[i] = L::splat(limb << 10) - self.0[i];
        }
        self
    }
}

impl<L: Lanes, F: Field> Sub for Loose<L, F> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        self + -other
    }
}
