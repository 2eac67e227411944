//! The lanes as AVX2 registers.

use std::arch::x86_64::*;

use super::lanes::{Lanes, Line, operator};
use super::radix29::{Lanes29, Radix29};
use super::{Backend, Curves, On};

/// Private to this file, so `curves` is the only way to any code that uses it.
#[derive(Clone, Copy)]
struct Avx2(__m256i);

pub fn curves() -> Option<Box<dyn Curves>> {
    Backend::Avx2.runs_here().then(On::<Radix29<Avx2>>::boxed)
}

#[cfg(test)]
pub fn test_on_this_cpu(test: impl super::tests::OnField) {
    if Backend::Avx2.runs_here() {
        test.run::<Radix29<Avx2>>();
    }
}

macro_rules! on_this_cpu {
    ($instructions:expr) => {
        // SAFETY: `curves` has found AVX2 on this CPU. A pointer comes from a reference to at least
        // 32 bytes, and no load or store needs alignment.
        unsafe { $instructions }
    };
}

operator!(Avx2: Add<Self>, add, |a, b| _mm256_add_epi64(a.0, b.0));
operator!(Avx2: Sub<Self>, sub, |a, b| _mm256_sub_epi64(a.0, b.0));
operator!(Avx2: BitAnd<Self>, bitand, |a, b| _mm256_and_si256(a.0, b.0));
operator!(Avx2: BitOr<Self>, bitor, |a, b| _mm256_or_si256(a.0, b.0));
operator!(Avx2: BitXor<Self>, bitxor, |a, b| _mm256_xor_si256(a.0, b.0));
operator!(Avx2: Shl<u32>, shl, |a, count| _mm256_sllv_epi64(a.0, Self::splat(count.into()).0));
operator!(Avx2: Shr<u32>, shr, |a, count| _mm256_srlv_epi64(a.0, Self::splat(count.into()).0));

#[target_feature(enable = "avx2")]
fn with_avx2<R>(work: impl FnOnce() -> R) -> R {
    work()
}

#[inline(never)]
#[target_feature(enable = "avx2")]
fn apart_with_avx2<R>(work: impl FnOnce() -> R) -> R {
    work()
}

/// `set` where `mask` is all ones. By name, so that the compiler cannot make a branch or a masked
/// load out of a secret mask.
#[inline]
#[target_feature(enable = "avx2")]
fn blend(mask: __m256i, clear: __m256i, set: __m256i) -> __m256i {
    let chosen;
    // SAFETY: the one instruction is in AVX2, and touches only its operands.
    unsafe {
        std::arch::asm!(
            "vpblendvb {chosen}, {clear}, {set}, {mask}",
            chosen = lateout(ymm_reg) chosen,
            mask = in(ymm_reg) mask,
            clear = in(ymm_reg) clear,
            set = in(ymm_reg) set,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    chosen
}

impl Lanes for Avx2 {
    const COUNT: usize = 4;

    #[inline(always)]
    fn enter<R>(work: impl FnOnce() -> R) -> R {
        on_this_cpu!(with_avx2(work))
    }

    #[inline(always)]
    fn splat(word: u64) -> Self {
        Self(on_this_cpu!(_mm256_set1_epi64x(word.cast_signed())))
    }

    #[inline(always)]
    fn load(line: &Line, _bits: u32) -> Self {
        Self(on_this_cpu!(_mm256_loadu_si256(std::ptr::from_ref(line).cast())))
    }

    #[inline(always)]
    fn store(self) -> Line {
        let mut line = Line::default();
        on_this_cpu!(_mm256_storeu_si256((&raw mut line).cast(), self.0));
        line
    }

    #[inline(always)]
    fn choose(self, bits: u64, clear: Self, set: Self) -> Self {
        let none = on_this_cpu!(_mm256_cmpeq_epi64((self & Self::splat(bits)).0, Self::splat(0).0));
        Self(on_this_cpu!(blend(none, set.0, clear.0)))
    }

    #[inline(always)]
    fn shuffled(self, from: Self) -> Self {
        // The instruction moves 32-bit halves, so lane n is halves 2n and 2n + 1.
        let halves = from << 1 | from << 33 | Self::splat(1 << 32);
        Self(on_this_cpu!(_mm256_permutevar8x32_epi32(self.0, halves.0)))
    }

    #[inline(always)]
    fn add_halves(self, other: Self) -> Self {
        Self(on_this_cpu!(_mm256_add_epi32(self.0, other.0)))
    }

    #[inline(always)]
    fn rotate_halves(self, count: u32) -> Self {
        Self(on_this_cpu!(_mm256_or_si256(
            _mm256_srlv_epi32(self.0, _mm256_set1_epi32(count.cast_signed())),
            _mm256_sllv_epi32(self.0, _mm256_set1_epi32(32 - count.cast_signed())),
        )))
    }
}

impl Lanes29 for Avx2 {
    #[inline(always)]
    fn times(self, other: Self) -> Self {
        Self(on_this_cpu!(_mm256_mul_epu32(self.0, other.0)))
    }

    #[inline(always)]
    fn look_up(self, words: &[u64; 4]) -> Self {
        let halves = on_this_cpu!(_mm256_loadu_si256(words.as_ptr().cast()));
        Self(on_this_cpu!(_mm256_permutevar8x32_epi32(halves, self.0)))
    }

    #[inline(always)]
    fn call<R>(work: impl FnOnce() -> R) -> R {
        on_this_cpu!(apart_with_avx2(work))
    }
}
