//! The lanes as AVX-512 registers, multiplied by the IFMA instructions.

use std::arch::x86_64::*;

use super::lanes::{Lanes, Line, operator};
use super::radix52::{Lanes52, Radix52};
use super::{Backend, Curves, On};

/// Private to this file, so `curves` is the only way to any code that uses it.
#[derive(Clone, Copy)]
struct Ifma(__m512i);

pub fn curves() -> Option<Box<dyn Curves>> {
    Backend::Ifma.runs_here().then(On::<Radix52<Ifma>>::boxed)
}

#[cfg(test)]
pub fn test_on_this_cpu(test: impl super::tests::OnField) {
    if Backend::Ifma.runs_here() {
        test.run::<Radix52<Ifma>>();
    }
}

macro_rules! on_this_cpu {
    ($instructions:expr) => {
        // SAFETY: `curves` has found AVX-512 F, VL, BW, DQ and IFMA on this CPU. A pointer comes
        // from a `Line`, which has the size and alignment of a register.
        unsafe { $instructions }
    };
}

operator!(Ifma: Add<Self>, add, |a, b| _mm512_add_epi64(a.0, b.0));
operator!(Ifma: Sub<Self>, sub, |a, b| _mm512_sub_epi64(a.0, b.0));
operator!(Ifma: BitAnd<Self>, bitand, |a, b| _mm512_and_si512(a.0, b.0));
operator!(Ifma: BitOr<Self>, bitor, |a, b| _mm512_or_si512(a.0, b.0));
operator!(Ifma: BitXor<Self>, bitxor, |a, b| _mm512_xor_si512(a.0, b.0));
operator!(Ifma: Shl<u32>, shl, |a, count| _mm512_sllv_epi64(a.0, Self::splat(count.into()).0));
operator!(Ifma: Shr<u32>, shr, |a, count| _mm512_srlv_epi64(a.0, Self::splat(count.into()).0));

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
    const COUNT: usize = 8;

    #[inline(always)]
    fn enter<R>(work: impl FnOnce() -> R) -> R {
        on_this_cpu!(with_ifma(work))
    }

    #[inline(always)]
    fn splat(word: u64) -> Self {
        Self(on_this_cpu!(_mm512_set1_epi64(word.cast_signed())))
    }

    #[inline(always)]
    fn load(line: &Line, _bits: u32) -> Self {
        Self(on_this_cpu!(_mm512_load_si512(std::ptr::from_ref(line).cast())))
    }

    #[inline(always)]
    fn store(self) -> Line {
        let mut line = Line::default();
        on_this_cpu!(_mm512_store_si512((&raw mut line).cast(), self.0));
        line
    }

    #[inline(always)]
    fn choose(self, bits: u64, clear: Self, set: Self) -> Self {
        let mask = on_this_cpu!(_mm512_test_epi64_mask(self.0, Self::splat(bits).0));
        Self(on_this_cpu!(blend(mask, clear.0, set.0)))
    }

    #[inline(always)]
    fn shuffled(self, from: Self) -> Self {
        from.look_up(self, self)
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

impl Lanes52 for Ifma {
    #[inline(always)]
    fn add_low(self, a: Self, b: Self) -> Self {
        Self(on_this_cpu!(_mm512_madd52lo_epu64(self.0, a.0, b.0)))
    }

    #[inline(always)]
    fn add_high(self, a: Self, b: Self) -> Self {
        Self(on_this_cpu!(_mm512_madd52hi_epu64(self.0, a.0, b.0)))
    }

    #[inline(always)]
    fn look_up(self, first: Self, second: Self) -> Self {
        Self(on_this_cpu!(_mm512_permutex2var_epi64(first.0, self.0, second.0)))
    }
}
