//! X25519 on any point of the curve or its twist: the Montgomery ladder of RFC 7748, section 5.

use crypto_bigint::U256;

use super::edwards::Edwards;
use super::field::{Element, Field, Prime, piece};
use super::lanes::{Lanes, Line};
use super::point::{Point, multiply};

/// (A - 2) / 4 for the curve's A, 486662.
const A24: u64 = 121_665;

/// Each lane's clamped scalar times its point. The top bit of a `u` is ignored, and the rest may
/// pass the prime. `blind` is any 256 bits: it scales both starting points, so that whoever chose
/// `u` cannot predict their coordinates. It cannot hide zeros, so callers keep small orders out.
#[inline(never)]
pub fn climb<F: Field>(us: &[U256], clamped: &[U256], blind: &U256) -> Point<F, Edwards, 1> {
    #[cfg(test)]
    super::tests::note_blind(blind);
    let mut scalars = [Line::default(); 4];
    for (i, line) in scalars.iter_mut().enumerate() {
        for (word, scalar) in line.0.iter_mut().zip(clamped) {
            *word = piece(scalar, 64 * i, 64);
        }
    }
    let us = Vec::from_iter(us.iter().map(|u| u & (U256::MAX >> 1u32)));
    // Odd and below 2^254, so it is not zero modulo the prime.
    let scale = blind.shr_vartime(2) | U256::ONE;
    F::Lanes::enter(
        #[inline(always)]
        || {
            let (x1, scale) = (Element::<F, Edwards>::from_numbers(&us), Element::splat(&scale));
            let (mut x2, mut z2) = (scale.loose(), Element::splat(&U256::ZERO).loose());
            let (mut x3, mut z3) = (multiply(&x1, &scale).loose(), scale.loose());
            let mut last_bit = F::Lanes::splat(0);
            for t in (0..Edwards::BITS).rev() {
                let bit = F::Lanes::load(&scalars[t as usize / 64], 64) >> (t % 64);
                let swap = bit ^ last_bit;
                last_bit = bit;
                let (a, b) = ((x2 + z2).carry(), (x2 - z2).carry());
                let (c, d) = ((x3 + z3).carry(), (x3 - z3).carry());
                let (da, cb) = (&d * &a, &c * &b);
                // The sum is the same either way round, so the swap only picks what is doubled.
                let (a, b) = (Element::choose(swap, 1, a, c), Element::choose(swap, 1, b, d));
                let (aa, bb) = (a.square(), b.square());
                let (sum, difference) = ((da + cb).carry(), (da - cb).carry());
                let (e, bb) = ((aa - bb).carry(), bb.carry());
                let difference = difference.square().carry();
                let (aa, factor) = (aa.carry(), (aa + e.scaled(A24)).carry());
                (x3, z3) = (sum.square(), &x1 * &difference);
                (x2, z2) = (&aa * &bb, &e * &factor);
            }
            // The last bit of a clamped scalar is clear, so no swap is left to undo.
            Point { over_z: [x2.carry()], z: z2.carry() }
        },
    )
}
