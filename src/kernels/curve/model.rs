//! The lanes as plain integers, for any CPU. It is slow, and there to check the arithmetic.
//!
//! Beside its words, a vector carries the least and the most that they could be for any input, and
//! each operation asserts its limits on those. No control flow depends on data, so one run proves
//! the limb bounds for all inputs, including carries that no random test would reach.

use std::ops::{Add, BitAnd, BitOr, BitXor, Shl, Shr, Sub};

use super::lanes::{Lanes, Line, MOST_LANES};
use super::radix29::Lanes29;
use super::radix52::{LIMB_BITS, Lanes52};

const LIMB_MAX: u64 = (1 << LIMB_BITS) - 1;

#[derive(Clone, Copy)]
pub struct Model<const N: usize> {
    words: [u64; N],
    least: u64,
    most: u64,
}

/// Written out, since the tests run at a level of optimisation that unrolls no loop.
macro_rules! each_lane {
    (|$lane:ident| $word:expr) => {
        each_lane!($lane, $word, 0 1 2 3 4 5 6 7)
    };
    ($lane:ident, $word:expr, $($number:literal)+) => {{
        let mut words = [0; N];
        $(if let Some(word) = words.get_mut($number) {
            let $lane = $number % N;
            *word = $word;
        })+
        words
    }};
}

fn product(a: u64, b: u64) -> u128 {
    u128::from(a).wrapping_mul(b.into())
}

/// The largest number with no more bits than `word`.
fn filled(word: u64) -> u64 {
    u64::MAX.unbounded_shr(word.leading_zeros())
}

fn halves(word: u64, change: impl Fn(u32, u32) -> u32) -> u64 {
    u64::from(change(word as u32, 0)) | u64::from(change((word >> 32) as u32, 32)) << 32
}

impl<const N: usize> Model<N> {
    fn up_to(most: u64, words: [u64; N]) -> Self {
        Self { words, least: 0, most }
    }

    /// Words that each come from `a` or from `b`.
    fn either(a: &Self, b: &Self, words: [u64; N]) -> Self {
        Self { words, least: a.least.min(b.least), most: a.most.max(b.most) }
    }

    fn most_of_product(a: &Self, b: &Self) -> u128 {
        assert!(a.most <= LIMB_MAX && b.most <= LIMB_MAX, "a factor could pass 52 bits");
        product(a.most, b.most)
    }

    #[inline(always)]
    fn plus(&self, other: &Self) -> Self {
        let most = self.most.checked_add(other.most).expect("a sum could pass 64 bits");
        let words = each_lane!(|i| self.words[i].wrapping_add(other.words[i]));
        Self { words, least: self.least + other.least, most }
    }
}

impl<const N: usize> Add for Model<N> {
    type Output = Self;

    #[inline(never)]
    fn add(self, other: Self) -> Self {
        self.plus(&other)
    }
}

impl<const N: usize> Sub for Model<N> {
    type Output = Self;

    #[inline(never)]
    fn sub(self, other: Self) -> Self {
        let least = self.least.checked_sub(other.most).expect("a difference could be negative");
        let words = each_lane!(|i| self.words[i].wrapping_sub(other.words[i]));
        Self { words, least, most: self.most - other.least }
    }
}

impl<const N: usize> BitAnd for Model<N> {
    type Output = Self;

    #[inline(never)]
    fn bitand(self, other: Self) -> Self {
        Self::up_to(self.most.min(other.most), each_lane!(|i| self.words[i] & other.words[i]))
    }
}

impl<const N: usize> BitOr for Model<N> {
    type Output = Self;

    #[inline(never)]
    fn bitor(self, other: Self) -> Self {
        Self::up_to(filled(self.most | other.most), each_lane!(|i| self.words[i] | other.words[i]))
    }
}

impl<const N: usize> BitXor for Model<N> {
    type Output = Self;

    #[inline(never)]
    fn bitxor(self, other: Self) -> Self {
        Self::up_to(filled(self.most | other.most), each_lane!(|i| self.words[i] ^ other.words[i]))
    }
}

impl<const N: usize> Shl<u32> for Model<N> {
    type Output = Self;

    #[inline(never)]
    fn shl(self, count: u32) -> Self {
        assert!(self.most.leading_zeros() >= count, "a shift could pass 64 bits");
        let words = each_lane!(|i| self.words[i] << count);
        Self { words, least: self.least << count, most: self.most << count }
    }
}

impl<const N: usize> Shr<u32> for Model<N> {
    type Output = Self;

    #[inline(never)]
    fn shr(self, count: u32) -> Self {
        let words = each_lane!(|i| self.words[i] >> count);
        Self { words, least: self.least >> count, most: self.most >> count }
    }
}

impl<const N: usize> Lanes for Model<N> {
    const COUNT: usize = N;

    #[inline(never)]
    fn enter<R>(work: impl FnOnce() -> R) -> R {
        work()
    }

    fn splat(word: u64) -> Self {
        Self { words: [word; N], least: word, most: word }
    }

    #[inline(never)]
    fn load(line: &Line, bits: u32) -> Self {
        let (words, most) = (each_lane!(|i| line.0[i]), u64::MAX >> (64 - bits));
        assert!(words.iter().all(|&word| word <= most), "a word is wider than it was said to be");
        Self::up_to(most, words)
    }

    fn store(self) -> Line {
        let mut line = Line::default();
        line.0[..N].copy_from_slice(&self.words);
        line
    }

    #[inline(never)]
    fn choose(self, bits: u64, clear: Self, set: Self) -> Self {
        let words = each_lane!(|i| if self.words[i] & bits == 0 { &clear } else { &set }.words[i]);
        Self::either(&clear, &set, words)
    }

    #[inline(never)]
    fn shuffled(self, from: Self) -> Self {
        Self { words: each_lane!(|i| self.words[from.words[i] as usize]), ..self }
    }

    #[inline(never)]
    fn add_halves(self, other: Self) -> Self {
        let sum = |a, b: u64| halves(a, |half, at| half.wrapping_add((b >> at) as u32));
        Self::up_to(u64::MAX, each_lane!(|i| sum(self.words[i], other.words[i])))
    }

    #[inline(never)]
    fn rotate_halves(self, count: u32) -> Self {
        let words = each_lane!(|i| halves(self.words[i], |half, _| half.rotate_right(count)));
        Self::up_to(u64::MAX, words)
    }
}

impl<const N: usize> Lanes52 for Model<N> {
    #[inline(never)]
    fn add_low(self, a: Self, b: Self) -> Self {
        let most = Self::most_of_product(&a, &b).min(LIMB_MAX.into()) as u64;
        let low = each_lane!(|i| a.words[i].wrapping_mul(b.words[i]) & LIMB_MAX);
        self.plus(&Self::up_to(most, low))
    }

    #[inline(never)]
    fn add_high(self, a: Self, b: Self) -> Self {
        let most = (Self::most_of_product(&a, &b) >> LIMB_BITS) as u64;
        let high = each_lane!(|i| (product(a.words[i], b.words[i]) >> LIMB_BITS) as u64);
        self.plus(&Self::up_to(most, high))
    }

    #[inline(never)]
    fn add_product(self, a: Self, b: Self) -> Self {
        assert!(Self::most_of_product(&a, &b) <= LIMB_MAX.into(), "a product could pass 52 bits");
        self.add_low(a, b)
    }

    #[inline(never)]
    fn look_up(self, first: Self, second: Self) -> Self {
        let both = [first.words, second.words];
        let words = each_lane!(|i| both.as_flattened()[self.words[i] as usize % 16]);
        Self::either(&first, &second, words)
    }
}

impl<const N: usize> Lanes29 for Model<N> {
    #[inline(never)]
    fn times(self, other: Self) -> Self {
        assert!((self.most | other.most) >> 32 == 0, "a factor could pass 32 bits");
        Self::up_to(self.most * other.most, each_lane!(|i| self.words[i] * other.words[i]))
    }

    #[inline(never)]
    fn look_up(self, words: &[u64; 4]) -> Self {
        let half = |at: u32, _| (words[at as usize % 8 / 2] >> (at % 2 * 32)) as u32;
        Self::up_to(u64::MAX, each_lane!(|i| halves(self.words[i], half)))
    }

    #[inline(never)]
    fn call<R>(work: impl FnOnce() -> R) -> R {
        work()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Harmless words, which other inputs could make `bits` wide.
    fn ones(bits: u32) -> Model<8> {
        Model::load(&Line([1; MOST_LANES]), bits)
    }

    #[test]
    #[should_panic(expected = "a factor could pass 52 bits")]
    fn a_missed_carry_is_caught_on_any_input() {
        ones(1).add_low(ones(52) + ones(1), ones(52));
    }

    #[test]
    #[should_panic(expected = "a factor could pass 32 bits")]
    fn a_factor_too_wide_for_avx2_is_caught_on_any_input() {
        ones(1).times(ones(32) + ones(1));
    }

    #[test]
    #[should_panic(expected = "a product could pass 52 bits")]
    fn a_dropped_high_half_is_caught_on_any_input() {
        ones(1).add_product(ones(27), ones(26));
    }

    #[test]
    #[should_panic(expected = "a difference could be negative")]
    fn a_borrow_is_caught_on_any_input() {
        let _ = Model::splat(2) - ones(2);
    }
}
