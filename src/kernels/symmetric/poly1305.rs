//! Poly1305 (RFC 8439, section 2.5): short messages on 64-bit words, long ones in lanes.
//!
//! Sums are written as wrapping so that they compile without a branch. The bounds in the comments
//! show that they never wrap, except where a carry is taken or the tag is reduced modulo 2^128.

use super::lanes::Lanes64;
use crate::kernels::unrolled;

const BLOCK: usize = 16;
const CLAMP: u128 = 0x0fff_fffc_0fff_fffc_0fff_fffc_0fff_ffff;
const LIMB: u64 = (1 << 26) - 1;

/// Below this many bytes, making the powers of r costs more than the lanes save.
const WORTH_LANES: usize = 512;

/// `low + high · 2^128`, standing for its remainder modulo p = 2^130 - 5.
#[derive(Clone, Copy, Default)]
struct Number {
    low: u128,
    high: u64,
}

impl Number {
    #[inline(always)]
    fn plus(self, low: u128, high: u64) -> Self {
        let (low, carry) = self.low.overflowing_add(low);
        Self { low, high: self.high.wrapping_add(high).wrapping_add(carry.into()) }
    }

    /// Brings the bits past 2^130 down, times five. From `high` below 3 · 2^62, the result is below
    /// 2^130 + 2^64, so its `high` is at most 4.
    #[inline(always)]
    fn fold(self) -> Self {
        Self { high: self.high & 3, ..self }.plus((self.high >> 2).wrapping_mul(5).into(), 0)
    }

    /// The folded product with a clamped `r`, for `high` up to 6.
    #[inline(always)]
    fn times(self, r: u128) -> Self {
        let wide = |a: u64, b: u64| u128::from(a).wrapping_mul(b.into());
        let (h0, h1) = (self.low as u64, (self.low >> 64) as u64);
        let (r0, r1) = (r as u64, (r >> 64) as u64);
        // Both are below 2^60, and four divides r1, so r1 · 2^128 = r1 / 4 · 5 modulo p.
        let s1 = r1.wrapping_add(r1 >> 2);
        let d0 = wide(h0, r0).wrapping_add(wide(h1, s1));
        let d1 = wide(h0, r1).wrapping_add(wide(h1, r0));
        let d1 = d1.wrapping_add(self.high.wrapping_mul(s1).into()).wrapping_add(d0 >> 64);
        // At most 6 · 2^60 + 2^61 + 1.
        let high = self.high.wrapping_mul(r0).wrapping_add((d1 >> 64) as u64);
        Self { low: d1 << 64 | u128::from(d0 as u64), high }.fold()
    }

    /// A folded number in 26-bit limbs. The last may be as much as 2^26.
    #[inline(always)]
    fn to_limbs(self) -> [u64; 5] {
        let limb = |index: u32| (self.low >> index.wrapping_mul(26)) as u64 & LIMB;
        [limb(0), limb(1), limb(2), limb(3), limb(4) | self.high << 24]
    }

    /// The folded value of limbs that are below 2^32.
    #[inline(always)]
    fn from_limbs(limbs: [u64; 5]) -> Self {
        let [a, b, c, d, e] = limbs.map(u128::from);
        let low = a.wrapping_add(b << 26).wrapping_add(c << 52).wrapping_add(d << 78);
        Self { low, high: 0 }.plus(e << 104, limbs[4] >> 24).fold()
    }
}

/// Adds `N` blocks to `h`: the first half of them to its even lanes, and the rest to its odd ones.
#[inline(always)]
fn add_blocks<V: Lanes64<N>, const N: usize>(h: &mut [V; 5], blocks: &[[u8; BLOCK]; N]) {
    let bytes = blocks.as_flattened();
    let [low, high] = V::load(bytes).evens_and_odds(V::load(&bytes[8 * N..]));
    let mask = V::splat(LIMB);
    h[0] = h[0].add(low.and(mask));
    h[1] = h[1].add(low.shr(26).and(mask));
    h[2] = h[2].add(low.shr(52).xor(high.shl(12)).and(mask));
    h[3] = h[3].add(high.shr(14).and(mask));
    h[4] = h[4].add(high.shr(40).xor(V::splat(1 << 24)));
}

#[inline(always)]
fn times_five<V: Lanes64<N>, const N: usize>(value: V) -> V {
    value.add(value.shl(2))
}

/// With limbs of `h` below 2^28 and of `r` up to 2^26, each sum of products is below 2^59, and the
/// limbs of the result are below 2^26 + 2^10.
#[inline(always)]
fn multiply<V: Lanes64<N>, const N: usize>(h: &[V; 5], r: &[V; 5]) -> [V; 5] {
    let mut d = [V::splat(0); 5];
    unrolled!(I in [0, 1, 2, 3, 4] {
        unrolled!(J in [0, 1, 2, 3, 4] {
            let factor = if I + J < 5 { r[J] } else { times_five(r[J]) };
            d[(I + J) % 5] = d[(I + J) % 5].add(h[I].mul(factor));
        });
    });
    // Two chains of carries, interleaved so that they overlap in time.
    unrolled!(I in [3, 0, 4, 1, 2, 0, 3] {
        let carry = d[I].shr(26);
        d[I] = d[I].and(V::splat(LIMB));
        d[(I + 1) % 5] = d[(I + 1) % 5].add(if I == 4 { times_five(carry) } else { carry });
    });
    d
}

/// The polynomial of some runs of `N` blocks and a last one. Each lane steps by r^N, and ends with
/// the power that its last block's distance from the end calls for.
#[inline(always)]
fn evaluate<V: Lanes64<N>, const N: usize>(
    r: u128,
    runs: &[[[u8; BLOCK]; N]],
    last: &[[u8; BLOCK]; N],
) -> Number {
    let mut powers = [[0; N]; 5];
    let mut power = Number { low: 1, high: 0 };
    for block in (0..N).rev() {
        power = power.times(r);
        for (lanes, limb) in powers.iter_mut().zip(power.to_limbs()) {
            lanes[block % (N / 2) * 2 + block / (N / 2)] = limb;
        }
    }
    let mut h = [V::splat(0); 5];
    let (mut step, mut end) = (h, h);
    for i in 0..5 {
        (step[i], end[i]) = (V::splat(powers[i][0]), V::from_words(powers[i]));
    }
    for run in runs {
        add_blocks(&mut h, run);
        h = multiply(&h, &step);
    }
    add_blocks(&mut h, last);
    h = multiply(&h, &end);
    let mut sums = [0; 5];
    for i in 0..5 {
        sums[i] = h[i].to_words().into_iter().fold(0, u64::wrapping_add);
    }
    Number::from_limbs(sums)
}

#[inline(always)]
pub fn tag<V: Lanes64<N>, const N: usize>(key: &[u8; 32], message: &[u8]) -> [u8; 16] {
    let halves = key.as_chunks().0;
    let (r, pad) = (u128::from_le_bytes(halves[0]) & CLAMP, u128::from_le_bytes(halves[1]));
    let (mut blocks, tail) = message.as_chunks();
    let mut h = Number::default();
    if let (WORTH_LANES.., ([runs @ .., last], rest)) = (message.len(), blocks.as_chunks::<N>()) {
        (h, blocks) = (evaluate::<V, N>(r, runs, last), rest);
    }
    for &block in blocks {
        h = h.plus(u128::from_le_bytes(block), 1).times(r);
    }
    if !tail.is_empty() {
        let padded = tail.iter().rev().fold(1, |rest, &byte| rest << 8 | u128::from(byte));
        h = h.plus(padded, 0).times(r);
    }
    // h is below 2p. It is at least p if adding 5 reaches 2^130, and modulo 2^128, -p is 5.
    let reaches_p = h.plus(5, 0).high >> 2;
    h.low.wrapping_add(reaches_p.wrapping_mul(5).into()).wrapping_add(pad).to_le_bytes()
}
