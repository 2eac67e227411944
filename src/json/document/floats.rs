//! Reads an array of floats, such as an embedding.

use super::Value;
use super::decimal::Fraction;

/// Each step of reading a float is a long chain of instructions. The CPU overlaps more of them when
/// this many floats take one step before any takes the next.
const TOGETHER: usize = 32;

pub struct Floats<'d> {
    pub(super) array: Value<'d>,
    /// The words of each on the tape.
    pub(super) pairs: &'d [[u32; 2]],
}

impl Floats<'_> {
    pub fn count(&self) -> usize {
        self.pairs.len()
    }

    #[inline(never)]
    pub fn for_each(self, mut take: impl FnMut(f64)) {
        let (document, mut place) = (self.array.document, self.array.place + 1);
        let (mut fractions, mut floats) = ([None; TOGETHER], [0.0; TOGETHER]);
        for pairs in self.pairs.chunks(TOGETHER) {
            for (fraction, &pair) in fractions.iter_mut().zip(pairs) {
                *fraction = document.decimal(pair).and_then(|decimal| decimal.fraction());
            }
            for (float, fraction) in floats.iter_mut().zip(&fractions[..pairs.len()]) {
                let quick = fraction.and_then(Fraction::to_float);
                *float = quick.unwrap_or_else(|| document.value(place).any_float());
                place = place.wrapping_add(2);
            }
            floats[..pairs.len()].iter().for_each(|&float| take(float));
        }
    }
}
