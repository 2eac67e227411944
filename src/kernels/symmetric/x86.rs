//! The lane types on AVX2 and AVX-512 registers, and the kernels compiled for each.

use std::arch::asm;
use std::arch::x86_64::*;
use std::mem::transmute;

use super::keccak::{self, Hash, Hashing};
use super::lanes::{Bitwise, Lanes32, Lanes64, Zip, transpose_by_zips};
use super::salsa::{self, Deriving, Stream};
use super::{Build, poly1305};

/// Four 64-bit lanes. With `VL` it has the rotations and three-input logic of AVX-512, which Intel
/// runs on three ports at this width and on two at full width.
#[derive(Clone, Copy)]
struct U64x4<const VL: bool>(__m256i);

#[derive(Clone, Copy)]
struct U32x8(__m256i);

#[derive(Clone, Copy)]
struct U64x8(__m512i);

#[derive(Clone, Copy)]
struct U32x16(__m512i);

/// Truth tables for `vpternlog`, made by applying the function to its three inputs' own tables.
const XOR3: i32 = 0xf0 ^ 0xcc ^ 0xaa;
const CHI: i32 = 0xf0 ^ (!0xcc & 0xaa);

/// Methods whose bodies are intrinsics. Counts of bits are constants once these are inlined, and
/// the compiler then picks the immediate form of a shift or rotation.
macro_rules! intrinsics {
    ($(fn $name:ident($($parameter:tt)*) $(-> $result:ty)? $body:block)+) => {$(
        #[inline(always)]
        fn $name($($parameter)*) $(-> $result)? {
            // SAFETY: the lane types are private, and only functions that enable their CPU features
            // name them. A pointer comes from a slice just cut to the width of the register, and a
            // transmute is between plain integers of one total size.
            unsafe { $body }
        }
    )+};
}

/// `vpmuludq` by name. Given the intrinsic in a loop, the compiler proves the factors narrow, drops
/// their masks, forgets why, and emits 64-bit multiplications at three times the cost.
macro_rules! multiply {
    ($name:ident, $feature:literal, $vector:ty, $register:ident) => {
        #[inline]
        #[target_feature(enable = $feature)]
        fn $name(a: $vector, b: $vector) -> $vector {
            let product;
            // SAFETY: one instruction of the enabled feature, which touches only its operands.
            unsafe {
                asm!(
                    "vpmuludq {}, {}, {}",
                    lateout($register) product, in($register) a, in($register) b,
                    options(pure, nomem, nostack, preserves_flags),
                );
            }
            product
        }
    };
}

multiply!(multiply_256, "avx2", __m256i, ymm_reg);
multiply!(multiply_512, "avx512f", __m512i, zmm_reg);

impl<const VL: bool> Bitwise for U64x4<VL> {
    intrinsics! {
        fn splat(word: u64) -> Self { Self(_mm256_set1_epi64x(word as i64)) }
        fn first(self) -> u64 { _mm256_extract_epi64::<0>(self.0) as u64 }
        fn xor(self, other: Self) -> Self { Self(_mm256_xor_si256(self.0, other.0)) }
        fn xor3(self, b: Self, c: Self) -> Self {
            match VL {
                true => Self(_mm256_ternarylogic_epi64::<XOR3>(self.0, b.0, c.0)),
                false => self.xor(b.xor(c)),
            }
        }
        fn chi(self, b: Self, c: Self) -> Self {
            match VL {
                true => Self(_mm256_ternarylogic_epi64::<CHI>(self.0, b.0, c.0)),
                false => self.xor(Self(_mm256_andnot_si256(b.0, c.0))),
            }
        }
        fn rotate(self, bits: u32) -> Self {
            match VL {
                true => Self(_mm256_rolv_epi64(self.0, Self::splat(bits.into()).0)),
                false => Self(_mm256_or_si256(self.shl(bits).0, self.shr(64 - bits).0)),
            }
        }
    }
}

impl<const VL: bool> Lanes64<4> for U64x4<VL> {
    intrinsics! {
        fn load(bytes: &[u8]) -> Self { Self(_mm256_loadu_si256(bytes[..32].as_ptr().cast())) }
        fn from_words(words: [u64; 4]) -> Self { Self(transmute::<[u64; 4], __m256i>(words)) }
        fn to_words(self) -> [u64; 4] { transmute(self.0) }
        fn and(self, other: Self) -> Self { Self(_mm256_and_si256(self.0, other.0)) }
        fn add(self, other: Self) -> Self { Self(_mm256_add_epi64(self.0, other.0)) }
        fn mul(self, other: Self) -> Self { Self(multiply_256(self.0, other.0)) }
        fn shl(self, bits: u32) -> Self {
            Self(_mm256_sllv_epi64(self.0, Self::splat(bits.into()).0))
        }
        fn shr(self, bits: u32) -> Self {
            Self(_mm256_srlv_epi64(self.0, Self::splat(bits.into()).0))
        }
        fn evens_and_odds(self, other: Self) -> [Self; 2] {
            [
                Self(_mm256_unpacklo_epi64(self.0, other.0)),
                Self(_mm256_unpackhi_epi64(self.0, other.0)),
            ]
        }
        fn transpose(rows: [Self; 4]) -> [Self; 4] {
            let [a, b] = rows[0].evens_and_odds(rows[1]);
            let [c, d] = rows[2].evens_and_odds(rows[3]);
            [
                Self(_mm256_permute2x128_si256::<0x20>(a.0, c.0)),
                Self(_mm256_permute2x128_si256::<0x20>(b.0, d.0)),
                Self(_mm256_permute2x128_si256::<0x31>(a.0, c.0)),
                Self(_mm256_permute2x128_si256::<0x31>(b.0, d.0)),
            ]
        }
    }
}

impl Lanes32<8> for U32x8 {
    intrinsics! {
        fn load(bytes: &[u8]) -> Self { Self(_mm256_loadu_si256(bytes[..32].as_ptr().cast())) }
        fn store(self, bytes: &mut [u8]) {
            _mm256_storeu_si256(bytes[..32].as_mut_ptr().cast(), self.0)
        }
        fn from_words(words: [u32; 8]) -> Self { Self(transmute::<[u32; 8], __m256i>(words)) }
        fn xor(self, other: Self) -> Self { Self(_mm256_xor_si256(self.0, other.0)) }
        fn add(self, other: Self) -> Self { Self(_mm256_add_epi32(self.0, other.0)) }
        fn rotate(self, bits: u32) -> Self {
            let left = _mm256_sllv_epi32(self.0, Self::from_words([bits; 8]).0);
            let right = _mm256_srlv_epi32(self.0, Self::from_words([32 - bits; 8]).0);
            Self(_mm256_or_si256(left, right))
        }
        fn transpose(rows: [Self; 8]) -> [Self; 8] {
            // Pairing the words of neighbouring rows leaves two squares of 64-bit cells: one with
            // columns 0, 1, 4 and 5, and one with the rest.
            let mut low = [U64x4::<false>::splat(0); 4];
            let mut high = low;
            for i in 0..4 {
                low[i].0 = _mm256_unpacklo_epi32(rows[2 * i].0, rows[2 * i + 1].0);
                high[i].0 = _mm256_unpackhi_epi32(rows[2 * i].0, rows[2 * i + 1].0);
            }
            let ([a, b, e, f], [c, d, g, h]) = (U64x4::transpose(low), U64x4::transpose(high));
            [Self(a.0), Self(b.0), Self(c.0), Self(d.0), Self(e.0), Self(f.0), Self(g.0), Self(h.0)]
        }
    }
}

impl Bitwise for U64x8 {
    intrinsics! {
        fn splat(word: u64) -> Self { Self(_mm512_set1_epi64(word as i64)) }
        fn first(self) -> u64 { transmute::<__m512i, [u64; 8]>(self.0)[0] }
        fn xor(self, other: Self) -> Self { Self(_mm512_xor_si512(self.0, other.0)) }
        fn xor3(self, b: Self, c: Self) -> Self {
            Self(_mm512_ternarylogic_epi64::<XOR3>(self.0, b.0, c.0))
        }
        fn chi(self, b: Self, c: Self) -> Self {
            Self(_mm512_ternarylogic_epi64::<CHI>(self.0, b.0, c.0))
        }
        fn rotate(self, bits: u32) -> Self {
            Self(_mm512_rolv_epi64(self.0, Self::splat(bits.into()).0))
        }
    }
}

impl Lanes64<8> for U64x8 {
    intrinsics! {
        fn load(bytes: &[u8]) -> Self { Self(_mm512_loadu_si512(bytes[..64].as_ptr().cast())) }
        fn from_words(words: [u64; 8]) -> Self { Self(transmute::<[u64; 8], __m512i>(words)) }
        fn to_words(self) -> [u64; 8] { transmute(self.0) }
        fn and(self, other: Self) -> Self { Self(_mm512_and_si512(self.0, other.0)) }
        fn add(self, other: Self) -> Self { Self(_mm512_add_epi64(self.0, other.0)) }
        fn mul(self, other: Self) -> Self { Self(multiply_512(self.0, other.0)) }
        fn shl(self, bits: u32) -> Self {
            Self(_mm512_sllv_epi64(self.0, Self::splat(bits.into()).0))
        }
        fn shr(self, bits: u32) -> Self {
            Self(_mm512_srlv_epi64(self.0, Self::splat(bits.into()).0))
        }
        fn evens_and_odds(self, other: Self) -> [Self; 2] {
            [
                Self(_mm512_unpacklo_epi64(self.0, other.0)),
                Self(_mm512_unpackhi_epi64(self.0, other.0)),
            ]
        }
    }

    #[inline(always)]
    fn transpose(rows: [Self; 8]) -> [Self; 8] {
        transpose_by_zips(rows)
    }
}

impl Zip for U64x8 {
    intrinsics! {
        fn zip(self, other: Self) -> [Self; 2] {
            let low = Self::from_words([0, 8, 1, 9, 2, 10, 3, 11]);
            let high = low.add(Self::splat(4));
            [
                Self(_mm512_permutex2var_epi64(self.0, low.0, other.0)),
                Self(_mm512_permutex2var_epi64(self.0, high.0, other.0)),
            ]
        }
    }
}

impl Lanes32<16> for U32x16 {
    intrinsics! {
        fn load(bytes: &[u8]) -> Self { Self(_mm512_loadu_si512(bytes[..64].as_ptr().cast())) }
        fn store(self, bytes: &mut [u8]) {
            _mm512_storeu_si512(bytes[..64].as_mut_ptr().cast(), self.0)
        }
        fn from_words(words: [u32; 16]) -> Self { Self(transmute::<[u32; 16], __m512i>(words)) }
        fn xor(self, other: Self) -> Self { Self(_mm512_xor_si512(self.0, other.0)) }
        fn add(self, other: Self) -> Self { Self(_mm512_add_epi32(self.0, other.0)) }
        fn rotate(self, bits: u32) -> Self {
            Self(_mm512_rolv_epi32(self.0, Self::from_words([bits; 16]).0))
        }
    }

    #[inline(always)]
    fn transpose(rows: [Self; 16]) -> [Self; 16] {
        transpose_by_zips(rows)
    }
}

impl Zip for U32x16 {
    intrinsics! {
        fn zip(self, other: Self) -> [Self; 2] {
            let low = Self::from_words([0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23]);
            let high = low.add(Self::from_words([8; 16]));
            [
                Self(_mm512_permutex2var_epi32(self.0, low.0, other.0)),
                Self(_mm512_permutex2var_epi32(self.0, high.0, other.0)),
            ]
        }
    }
}

/// A module with the kernels compiled for one set of CPU features, and their `BUILD`. Keccak runs
/// on `one` for a single message and on `few` for up to four.
macro_rules! compile {
    ($module:ident, $features:literal, one: $one:ty, few: $few:ty, $wide:ty, $narrow:ty) => {
        pub mod $module {
            use super::*;

            pub const BUILD: Build = Build { finish, hash_many, derive_keys, xor_streams, tag };

            #[inline(never)]
            #[target_feature(enable = $features)]
            fn finish(state: &[u64; 25], rest: &[u8]) -> Hash {
                keccak::finish::<$one>(state, rest)
            }

            #[target_feature(enable = $features)]
            fn hash_many(batch: &mut dyn ExactSizeIterator<Item = Hashing<'_>>) {
                let alone: keccak::Finish = |state, rest| finish(state, rest);
                if size_of::<$wide>() == size_of::<$few>() || batch.len() <= 4 {
                    keccak::hash_many::<$few, _>(batch, alone);
                } else {
                    keccak::hash_many::<$wide, _>(batch, alone);
                }
            }

            #[target_feature(enable = $features)]
            fn derive_keys(batch: &mut dyn Iterator<Item = Deriving<'_>>) {
                salsa::derive_keys::<$narrow, _>(batch);
            }

            #[target_feature(enable = $features)]
            fn xor_streams(batch: &mut dyn Iterator<Item = Stream<'_>>) {
                salsa::xor_streams::<$narrow, _>(batch);
            }

            #[target_feature(enable = $features)]
            fn tag(key: &[u8; 32], message: &[u8]) -> [u8; 16] {
                poly1305::tag::<$wide, _>(key, message)
            }
        }
    };
}

compile!(avx2, "avx2,bmi1,bmi2", one: u64, few: U64x4<false>, U64x4<false>, U32x8);
compile!(
    avx512, "avx2,bmi1,bmi2,avx512f,avx512vl,avx512bw,avx512dq",
    one: U64x4<true>, few: U64x4<true>, U64x8, U32x16
);
