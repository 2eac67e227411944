//! The lanes as plain integers, for any CPU. It is slow, and there to check the arithmetic.
//!
//! Beside its words, a vector carries the least and the most that they could be for any input, and
//! each operation asserts its limits on those. No control flow depends on data, so one run proves
//! the limb bounds for all inputs, including carries that no random test would reach.

use std::ops::{Add, BitAnd, BitOr, BitXor, Shl, Shr, Sub};

use crypto_bigint::{Choice, CtSelect};

use super::lanes::{LANES, LIMB_BITS, Lanes, Words};

const LIMB_MAX: u64 = (1 << LIMB_BITS) - 1;

#[derive(Clone, Copy)]
pub struct Model {
    words: [u64; LANES],
    least: u64,
    most: u64,
}

/// Written out, since the tests run at a level of optimisation that unrolls no loop.
macro_rules! each_lane {
    (|$lane:ident| $word:expr) => {
        each_lane!($lane, $word, 0 1 2 3 4 5 6 7)
    };
    ($lane:ident, $word:expr, $($number:literal)+) => {
        [$({
            let $lane: usize = $number;
            $word
        }),+]
    };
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

impl Model {
    fn up_to(most: u64, words: [u64; LANES]) -> Self {
        Self { words, least: 0, most }
    }

    /// Words that each come from `a` or from `b`.
    fn either(a: &Self, b: &Self, words: [u64; LANES]) -> Self {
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

impl Add for Model {
    type Output = Self;

    #[inline(never)]
    fn add(self, other: Self) -> Self {
        self.plus(&other)
    }
}

impl Sub for Model {
    type Output = Self;

    #[inline(never)]
    fn sub(self, other: Self) -> Self {
        let least = self.least.checked_sub(other.most).expect("a difference could be negative");
        let words = each_lane!(|i| self.words[i].wrapping_sub(other.words[i]));
        Self { words, least, most: self.most - other.least }
    }
}

impl BitAnd for Model {
    type Output = Self;

    #[inline(never)]
    fn bitand(self, other: Self) -> Self {
        Self::up_to(self.most.min(other.most), each_lane!(|i| self.words[i] & other.words[i]))
    }
}

impl BitOr for Model {
    type Output = Self;

    #[inline(never)]
    fn bitor(self, other: Self) -> Self {
        Self::up_to(filled(self.most | other.most), each_lane!(|i| self.words[i] | other.words[i]))
    }
}

impl BitXor for Model {
    type Output = Self;

    #[inline(never)]
    fn bitxor(self, other: Self) -> Self {
        Self::up_to(filled(self.most | other.most), each_lane!(|i| self.words[i] ^ other.words[i]))
    }
}

impl Shl<u32> for Model {
    type Output = Self;

    #[inline(never)]
    fn shl(self, count: u32) -> Self {
        assert!(self.most.leading_zeros() >= count, "a shift could pass 64 bits");
        let words = each_lane!(|i| self.words[i] << count);
        Self { words, least: self.least << count, most: self.most << count }
    }
}

impl Shr<u32> for Model {
    type Output = Self;

    #[inline(never)]
    fn shr(self, count: u32) -> Self {
        let words = each_lane!(|i| self.words[i] >> count);
        Self { words, least: self.least >> count, most: self.most >> count }
    }
}

impl Lanes for Model {
    #[inline(never)]
    fn enter<R>(work: impl FnOnce() -> R) -> R {
        work()
    }

    fn splat(word: u64) -> Self {
        Self { words: [word; LANES], least: word, most: word }
    }

    #[inline(never)]
    fn load(words: &Words, bits: u32) -> Self {
        let most = u64::MAX >> (64 - bits);
        let all = words.0.iter().fold(0, |all, word| all | word);
        assert!(all <= most, "a word is wider than it was said to be");
        Self::up_to(most, words.0)
    }

    fn store(self) -> Words {
        Words(self.words)
    }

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
    fn choose(self, bits: u64, clear: Self, set: Self) -> Self {
        let chosen = |i: usize| Choice::from_u64_nz(self.words[i] & bits);
        let words = each_lane!(|i| clear.words[i].ct_select(&set.words[i], chosen(i)));
        Self::either(&clear, &set, words)
    }

    #[inline(never)]
    fn look_up(self, first: Self, second: Self) -> Self {
        let mut words = [0; LANES];
        for (place, word) in (0..).zip([first.words, second.words].as_flattened()) {
            let named = |i: usize| Choice::from_u64_eq(self.words[i] % 16, place);
            words = each_lane!(|i| words[i].ct_select(word, named(i)));
        }
        Self::either(&first, &second, words)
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

#[cfg(test)]
mod tests {
    use super::*;

    /// Harmless words, which other inputs could make `bits` wide.
    fn ones(bits: u32) -> Model {
        Model::load(&Words([1; LANES]), bits)
    }

    #[test]
    #[should_panic(expected = "a factor could pass 52 bits")]
    fn a_missed_carry_is_caught_on_any_input() {
        ones(1).add_low(ones(52) + ones(1), ones(52));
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
