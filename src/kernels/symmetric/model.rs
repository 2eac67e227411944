//! The lane types on plain arrays, so that the widest kernels are tested on any CPU.
//!
//! Where a register would silently drop bits, these panic.

use std::array::from_fn;

use super::lanes::{Bitwise, Lanes32, Lanes64, Zip, transpose_by_zips};
use super::{Build, keccak, poly1305, salsa};

/// The kernels at the widths of AVX-512.
pub const BUILD: Build = Build {
    finish: keccak::finish::<[u64; 2]>,
    hash_many: |batch| keccak::hash_many::<[u64; 8], 8>(batch, keccak::finish::<u64>),
    derive_keys: salsa::derive_keys::<[u32; 16], 16>,
    xor_streams: salsa::xor_streams::<[u32; 16], 16>,
    tag: poly1305::tag::<[u64; 8], 8>,
};

impl<T: Copy, const N: usize> Zip for [T; N] {
    fn zip(self, other: Self) -> [Self; 2] {
        [0, N / 2].map(|first| from_fn(|i| [&self, &other][i % 2][first + i / 2]))
    }
}

impl<const N: usize> Bitwise for [u64; N] {
    fn splat(word: u64) -> Self {
        [word; N]
    }

    fn first(self) -> u64 {
        self[0]
    }

    fn xor(self, other: Self) -> Self {
        from_fn(|i| self[i] ^ other[i])
    }

    fn xor3(self, b: Self, c: Self) -> Self {
        from_fn(|i| self[i].xor3(b[i], c[i]))
    }

    fn chi(self, b: Self, c: Self) -> Self {
        from_fn(|i| self[i].chi(b[i], c[i]))
    }

    fn rotate(self, bits: u32) -> Self {
        self.map(|word| word.rotate_left(bits))
    }
}

impl<const N: usize> Lanes64<N> for [u64; N] {
    fn load(bytes: &[u8]) -> Self {
        from_fn(|i| u64::from_le_bytes(bytes.as_chunks().0[i]))
    }

    fn from_words(words: Self) -> Self {
        words
    }

    fn to_words(self) -> Self {
        self
    }

    fn and(self, other: Self) -> Self {
        from_fn(|i| self[i] & other[i])
    }

    fn add(self, other: Self) -> Self {
        from_fn(|i| self[i].checked_add(other[i]).expect("a sum must fit its lane"))
    }

    fn mul(self, other: Self) -> Self {
        assert!(self.iter().chain(&other).all(|word| word >> 32 == 0), "a factor is too wide");
        from_fn(|i| self[i] * other[i])
    }

    fn shl(self, bits: u32) -> Self {
        self.map(|word| word << bits)
    }

    fn shr(self, bits: u32) -> Self {
        self.map(|word| word >> bits)
    }

    fn evens_and_odds(self, other: Self) -> [Self; 2] {
        [0, 1].map(|odd| from_fn(|i| [&self, &other][i % 2][i / 2 * 2 + odd]))
    }

    fn transpose(rows: [Self; N]) -> [Self; N] {
        transpose_by_zips(rows)
    }
}

impl<const N: usize> Lanes32<N> for [u32; N] {
    fn load(bytes: &[u8]) -> Self {
        from_fn(|i| u32::from_le_bytes(bytes.as_chunks().0[i]))
    }

    fn store(self, bytes: &mut [u8]) {
        bytes[..4 * N].copy_from_slice(self.map(u32::to_le_bytes).as_flattened());
    }

    fn from_words(words: Self) -> Self {
        words
    }

    fn xor(self, other: Self) -> Self {
        from_fn(|i| self[i] ^ other[i])
    }

    fn add(self, other: Self) -> Self {
        from_fn(|i| self[i].wrapping_add(other[i]))
    }

    fn rotate(self, bits: u32) -> Self {
        self.map(|word| word.rotate_left(bits))
    }

    fn transpose(rows: [Self; N]) -> [Self; N] {
        transpose_by_zips(rows)
    }
}
