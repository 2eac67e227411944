//! The vector type that all of the arithmetic is written over: eight 64-bit lanes.

use std::ops::{Add, BitAnd, BitOr, BitXor, Shl, Shr, Sub};

pub const LANES: usize = 8;

/// The multiplier reads this many bits of each input, and silently drops the rest.
pub const LIMB_BITS: u32 = 52;

/// A vector in memory: one cache line.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct Words(pub [u64; LANES]);

/// Operators act on each lane. `+`, `-` and `<<` must not wrap, and shift counts are public.
///
/// Code over this trait runs inside `enter`, in `#[inline(always)]` functions and plain loops. A
/// closure or function that is left out of line lacks the CPU features, and is many times slower.
pub trait Lanes:
    Copy
    + 'static
    + Add<Output = Self>
    + Sub<Output = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Shl<u32, Output = Self>
    + Shr<u32, Output = Self>
{
    /// Compiles `work`, which is marked `#[inline(always)]`, for the instructions of this type.
    fn enter<R>(work: impl FnOnce() -> R) -> R;

    fn splat(word: u64) -> Self;

    /// Each word is below 2^`bits`.
    fn load(words: &Words, bits: u32) -> Self;

    fn store(self) -> Words;

    /// Adds the low 52 bits of `a * b`.
    fn add_low(self, a: Self, b: Self) -> Self;

    /// Adds the bits of `a * b` above the low 52.
    fn add_high(self, a: Self, b: Self) -> Self;

    /// Adds `a * b`, which is below 2^52.
    #[inline(always)]
    fn add_product(self, a: Self, b: Self) -> Self {
        self.add_low(a, b)
    }

    /// `set` in the lanes that have any of `bits`, and `clear` in the others.
    fn choose(self, bits: u64, clear: Self, set: Self) -> Self;

    /// For each lane, the one of sixteen words that its low four bits name.
    fn look_up(self, first: Self, second: Self) -> Self;

    /// Adds the 32-bit halves of each lane separately, wrapping.
    fn add_halves(self, other: Self) -> Self;

    /// Rotates the 32-bit halves of each lane separately, to the right.
    fn rotate_halves(self, count: u32) -> Self;

    /// Each lane's number, with the bits of `flipped` flipped.
    #[inline(always)]
    fn numbers(flipped: usize) -> Self {
        Self::load(&Words([0, 1, 2, 3, 4, 5, 6, 7]), 3) ^ Self::splat(flipped as u64)
    }
}
