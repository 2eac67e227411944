//! The lanes as AVX-512 registers, multiplied by the IFMA instructions.

use std::arch::x86_64::*;
use std::ops::{Add, BitAnd, BitOr, BitXor, Shl, Shr, Sub};

use super::lanes::{Lanes, Words};
use super::{Backend, Kernels, On};

/// Private to this file, so `kernels` is the only way to any code that uses it.
#[derive(Clone, Copy)]
struct Ifma(__m512i);

pub fn kernels() -> Option<Box<dyn Kernels>> {
    Backend::Ifma.runs_here().then(On::<Ifma>::boxed)
}

#[cfg(test)]
pub fn test_on_this_cpu(test: impl super::tests::OnLanes) {
    if Backend::Ifma.runs_here() {
        test.run::<Ifma>();
    }
}

macro_rules! on_this_cpu {
    ($instructions:expr) => {
        // SAFETY: `kernels` has found AVX-512 F, VL, BW, DQ and IFMA on this CPU. A pointer comes
        // from a `Words`, which has the size and alignment of a register.
        unsafe { $instructions }
    };
}

macro_rules! operator {
    ($name:ident, $method:ident, $intrinsic:ident) => {
        impl $name for Ifma {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(on_this_cpu!($intrinsic(self.0, other.0)))
            }
        }
    };
    ($name:ident by count, $method:ident, $intrinsic:ident) => {
        impl $name<u32> for Ifma {
            type Output = Self;

            #[inline(always)]
            fn $method(self, count: u32) -> Self {
                Self(on_this_cpu!($intrinsic(self.0, _mm512_set1_epi64(count.into()))))
            }
        }
    };
}

operator!(Add, add, _mm512_add_epi64);
operator!(Sub, sub, _mm512_sub_epi64);
operator!(BitAnd, bitand, _mm512_and_si512);
operator!(BitOr, bitor, _mm512_or_si512);
operator!(BitXor, bitxor, _mm512_xor_si512);
operator!(Shl by count, shl, _mm512_sllv_epi64);
operator!(Shr by count, shr, _mm512_srlv_epi64);

#[target_feature(enable = "avx512f,avx512vl,avx512bw,avx512dq,avx512ifma")]
fn with_ifma<R>(work: impl FnOnce() -> R) -> R {
    work()
}

/// Given the intrinsic, LLVM makes masked loads and stores, whose effect on the cache can depend on
/// the mask. This keeps a secret mask between registers.
#[inline]
#[target_feature(enable = "avx512f")]
fn blend(mask: __mmask8, clear: __m512i, set: __m512i) -> __m512i {
    let chosen;
    // SAFETY: the one instruction is in AVX-512 F, and touches only its operands.
    unsafe {
        std::arch::asm!(
            "vpblendmq {chosen} {{{mask}}}, {clear}, {set}",
            chosen = lateout(zmm_reg) chosen,
            mask = in(kreg) mask,
            clear = in(zmm_reg) clear,
            set = in(zmm_reg) set,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    chosen
}

impl Lanes for Ifma {
    #[inline(always)]
    fn enter<R>(work: impl FnOnce() -> R) -> R {
        on_this_cpu!(with_ifma(work))
    }

    #[inline(always)]
    fn splat(word: u64) -> Self {
        Self(on_this_cpu!(_mm512_set1_epi64(word.cast_signed())))
    }

    #[inline(always)]
    fn load(words: &Words, _bits: u32) -> Self {
        Self(on_this_cpu!(_mm512_load_si512(std::ptr::from_ref(words).cast())))
    }

    #[inline(always)]
    fn store(self) -> Words {
        let mut words = Words::default();
        on_this_cpu!(_mm512_store_si512((&raw mut words).cast(), self.0));
        words
    }

    #[inline(always)]
    fn add_low(self, a: Self, b: Self) -> Self {
        Self(on_this_cpu!(_mm512_madd52lo_epu64(self.0, a.0, b.0)))
    }

    #[inline(always)]
    fn add_high(self, a: Self, b: Self) -> Self {
        Self(on_this_cpu!(_mm512_madd52hi_epu64(self.0, a.0, b.0)))
    }

    #[inline(always)]
    fn choose(self, bits: u64, clear: Self, set: Self) -> Self {
        let mask = on_this_cpu!(_mm512_test_epi64_mask(self.0, Self::splat(bits).0));
        Self(on_this_cpu!(blend(mask, clear.0, set.0)))
    }

    #[inline(always)]
    fn look_up(self, first: Self, second: Self) -> Self {
        Self(on_this_cpu!(_mm512_permutex2var_epi64(first.0, self.0, second.0)))
    }

    #[inline(always)]
    fn add_halves(self, other: Self) -> Self {
        Self(on_this_cpu!(_mm512_add_epi32(self.0, other.0)))
    }

    #[inline(always)]
    fn rotate_halves(self, count: u32) -> Self {
        Self(on_this_cpu!(_mm512_rorv_epi32(self.0, _mm512_set1_epi32(count.cast_signed()))))
    }
}
