//! What the kernels ask of a vector register. Each kernel is written once over these traits.
//!
//! Code that is generic over them is `#[inline(always)]` and keeps vectors out of closures, so that
//! all of it is compiled with the CPU features of the function that names the register type.

use crate::kernels::unrolled;

/// 64-bit words side by side, with the bit operations of Keccak. A plain `u64` is one too.
pub trait Bitwise: Copy {
    fn splat(word: u64) -> Self;
    fn first(self) -> u64;
    fn xor(self, other: Self) -> Self;
    fn xor3(self, b: Self, c: Self) -> Self;
    /// `self ^ (!b & c)`
    fn chi(self, b: Self, c: Self) -> Self;
    /// Rotates left, by less than 64 bits.
    fn rotate(self, bits: u32) -> Self;
}

/// `N` lanes of 64 bits.
pub trait Lanes64<const N: usize>: Bitwise {
    /// Reads `N` little-endian words from the start of `bytes`.
    fn load(bytes: &[u8]) -> Self;
    fn from_words(words: [u64; N]) -> Self;
    fn to_words(self) -> [u64; N];
    fn and(self, other: Self) -> Self;
    fn add(self, other: Self) -> Self;
    /// The whole products of lanes that are below 2^32.
    fn mul(self, other: Self) -> Self;
    fn shl(self, bits: u32) -> Self;
    fn shr(self, bits: u32) -> Self;
    /// The even lanes of `self` and `other` in turn, and their odd lanes in turn.
    fn evens_and_odds(self, other: Self) -> [Self; 2];
    fn transpose(rows: [Self; N]) -> [Self; N];
}

/// `N` lanes of 32 bits, with the operations of Salsa20.
pub trait Lanes32<const N: usize>: Copy {
    /// Reads `N` little-endian words from the start of `bytes`.
    fn load(bytes: &[u8]) -> Self;
    fn store(self, bytes: &mut [u8]);
    fn from_words(words: [u32; N]) -> Self;
    fn xor(self, other: Self) -> Self;
    /// Adds modulo 2^32.
    fn add(self, other: Self) -> Self;
    /// Rotates left, by 1 to 31 bits.
    fn rotate(self, bits: u32) -> Self;
    fn transpose(rows: [Self; N]) -> [Self; N];
}

/// A register that can interleave all of its lanes with those of another.
pub trait Zip: Copy {
    /// `a0 b0 a1 b1 …`, in two registers.
    fn zip(self, other: Self) -> [Self; 2];
}

/// A zip of the upper rows with the lower rotates the bits of each cell's index by one place, so
/// log2(`N`) of them exchange its row and its column.
#[inline(always)]
pub fn transpose_by_zips<V: Zip, const N: usize>(mut rows: [V; N]) -> [V; N] {
    const { assert!(N.is_power_of_two() && N <= 16) };
    unrolled!(STEP in [1, 2, 4, 8] {
        if STEP < N {
            let before = rows;
            for i in 0..N / 2 {
                [rows[2 * i], rows[2 * i + 1]] = before[i].zip(before[N / 2 + i]);
            }
        }
    });
    rows
}

impl Bitwise for u64 {
    #[inline(always)]
    fn splat(word: u64) -> Self {
        word
    }

    #[inline(always)]
    fn first(self) -> u64 {
        self
    }

    #[inline(always)]
    fn xor(self, other: Self) -> Self {
        self ^ other
    }

    #[inline(always)]
    fn xor3(self, b: Self, c: Self) -> Self {
        self ^ (b ^ c)
    }

    #[inline(always)]
    fn chi(self, b: Self, c: Self) -> Self {
        self ^ (!b & c)
    }

    #[inline(always)]
    fn rotate(self, bits: u32) -> Self {
        self.rotate_left(bits)
    }
}
