//! One modular inversion in constant time, by the division steps of Bernstein and Yang, "Fast
//! constant-time gcd computation and modular inversion" (2019).
//!
//! A single order needs three of these, and `crypto-bigint`'s general one is slower.

use std::num::Wrapping;

use crypto_bigint::{Odd, U256};

use super::field::split;

const LIMBS: usize = 5;

/// The width of a limb, and the number of steps in a round.
const BITS: u32 = 60;
const MASK: i64 = (1 << BITS) - 1;

/// When delta starts at a half, 590 steps are enough for any 256-bit input.
const ROUNDS: usize = 10;

/// Lowest limb first. The last one has the sign.
type Signed = [i64; LIMBS];

/// The inverse of `value`, which is below the prime `modulus`, or zero for zero.
#[inline(never)]
pub fn invert(value: &U256, modulus: &Odd<U256>) -> U256 {
    let signed = |number| split(number, BITS).map(u64::cast_signed);
    let m = signed(modulus);
    // Each of Newton's steps doubles the correct low bits, from three.
    let newton = |x: i64, _| x.wrapping_mul(2i64.wrapping_sub(x.wrapping_mul(m[0])));
    let minus_inverse = (0..5).fold(m[0], newton).wrapping_neg();

    // Throughout, f = d * value and g = e * value. In the end g is 0, and f is 1 or -1.
    let (mut f, mut g, mut d, mut e) = (m, signed(value), [0; LIMBS], [1, 0, 0, 0, 0]);
    let mut minus_delta = Wrapping(-1);
    for _ in 0..ROUNDS {
        let mut low = [f[0], g[0]].map(Wrapping);
        let [first, second] = [(); 2].map(|()| half_round(&mut minus_delta, &mut low));
        let rows = second.map(|[a, b]| [0, 1].map(|i| (a * first[0][i] + b * first[1][i]).0));
        [f, g] = rows.map(|[a, b]| mix([(a, &f), (b, &g)]));
        [d, e] = rows.map(|[a, b]| {
            // The multiple of the modulus, nearest to zero, that makes the division exact.
            let low = a.wrapping_mul(d[0]).wrapping_add(b.wrapping_mul(e[0]));
            let multiple = low.wrapping_mul(minus_inverse) << (64 - BITS) >> (64 - BITS);
            mix([(a, &d), (b, &e), (multiple, &m)])
        });
    }

    // Each round added at most half of the modulus to the size of d.
    let negative = |number: &Signed| opaque(Wrapping(number[LIMBS - 1] >> 63)).0;
    d = mix([((negative(&f) | 1) << BITS, &d)]);
    for doublings in [2, 1, 0] {
        d = mix([(1 << BITS, &d), ((!negative(&d) | 1) << (BITS + doublings), &m)]);
    }
    let [a, b, c, d, e] = mix([(1 << BITS, &d), (negative(&d) & 1 << BITS, &m)]);
    let words = [a | b << 60, b >> 4 | c << 56, c >> 8 | d << 52, d >> 12 | e << 48];
    U256::from_le_slice(words.map(i64::to_le_bytes).as_flattened())
}

/// Thirty steps on the low words of f and g. Returns their matrix, times 2^30. `minus_delta` is
/// rounded down.
#[inline(always)]
fn half_round(
    minus_delta: &mut Wrapping<i64>,
    [f, g]: &mut [Wrapping<i64>; 2],
) -> [[Wrapping<i64>; 2]; 2] {
    // A row's two entries share a word, 32 bits each.
    let (mut f_row, mut g_row) = (Wrapping(1), Wrapping(1 << 32));
    for _ in 0..BITS / 2 {
        let (positive, odd) = (opaque(*minus_delta >> 63), opaque(*g << 63 >> 63));
        let swap = positive & odd;
        *g += ((*f ^ positive) - positive) & odd;
        g_row += ((f_row ^ positive) - positive) & odd;
        *f += *g & swap;
        f_row += g_row & swap;
        *minus_delta = (*minus_delta ^ swap) - Wrapping(1);
        *g >>= 1;
        f_row <<= 1;
    }
    [f_row, g_row].map(|row| [row << 32 >> 32, (row + Wrapping(1 << 31)) >> 32])
}

/// The sum of each number times its factor, divided by 2^60, which divides it.
#[inline(always)]
fn mix<const N: usize>(terms: [(i64, &Signed); N]) -> Signed {
    let (mut result, mut sum) = ([0; LIMBS], 0i128);
    for i in 0..LIMBS {
        for (factor, number) in terms {
            sum = sum.wrapping_add(i128::from(factor).wrapping_mul(number[i].into()));
        }
        if i > 0 {
            result[i - 1] = sum as i64 & MASK;
        }
        sum >>= BITS;
    }
    result[LIMBS - 1] = sum as i64;
    result
}

/// Hides that a word is a mask, so that the compiler cannot turn its uses into a branch.
#[inline(always)]
fn opaque(mask: Wrapping<i64>) -> Wrapping<i64> {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: there is no instruction, only a comment.
    unsafe {
        let hidden;
        std::arch::asm!("/* {} */", inout(reg) mask.0 => hidden, options(pure, nomem, nostack));
        Wrapping(hidden)
    }
    #[cfg(not(target_arch = "x86_64"))]
    std::hint::black_box(mask)
}
