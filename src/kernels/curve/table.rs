//! Fixed-base multiplication: a table of one point's multiples, and sums of its entries.
//!
//! Row `i` holds 1, 3, ..., 63 times 64^i * H. A 6-bit window `w` of a number stands for the odd
//! digit 2w - 63, so no digit is zero, and the windows of `n` sum to S(n) = (2n - 2^258 + 1) * H.
//! Flipping every bit of `n` negates S(n). For a blind `b`, then, S(k + b) + S(!b) = k * 2H.
//! Signed digits of this kind are from Hamburg, "Fast and compact elliptic-curve cryptography",
//! section 3.3.

use std::array::from_fn;
use std::marker::PhantomData;

use crypto_bigint::U256;

use super::Wiped;
use super::field::{ENTRIES, Element, Field, split};
use super::lanes::{Lanes, Line, MOST_LANES};
use super::point::{Curve, Entry, Point, choose_each, normalise};

const WINDOW_BITS: u32 = ENTRIES.ilog2() + 1;
const ROWS: usize = 43;

/// Numbers are held ten windows to a word, so that no window lies across two.
const WINDOWS_A_WORD: usize = 10;
const WORD_BITS: u32 = WINDOW_BITS * WINDOWS_A_WORD as u32;

type Number = [u64; 5];

/// The rows in turn. Each has a column for each limb of each coordinate, in the field's own form.
pub struct Multiples<C, const N: usize>(pub(super) Box<[Line]>, PhantomData<C>);

impl<C: Curve<N>, const N: usize> Multiples<C, N> {
    /// The table for multiples of twice the affine point `half`. That double has the order
    /// `C::ORDER`. Each lane builds a row of its own.
    pub fn new<F: Field>(half: &[U256; N]) -> Self {
        F::Lanes::enter(
            #[inline(always)]
            || {
                let one = Element::<F, C>::splat(&U256::ONE);
                let mut power = Point { over_z: [one; N], z: one };
                for (coordinate, number) in power.over_z.iter_mut().zip(half) {
                    *coordinate = Element::splat(number);
                }
                let mut lines = vec![Line::default(); ROWS * Self::row_lines::<F>()];
                for rows in lines.chunks_mut(F::Lanes::COUNT * Self::row_lines::<F>()) {
                    // These 40 KB are too many for the stack of a small thread.
                    let mut multiples = vec![power; ENTRIES];
                    for lane in 0..rows.len() / Self::row_lines::<F>() {
                        let others = F::Lanes::numbers(lane);
                        multiples[0] = Point::choose(others, u64::MAX, &power, &multiples[0]);
                        for _ in 0..WINDOW_BITS {
                            power = power.plus(&power);
                        }
                    }
                    let double = multiples[0].plus(&multiples[0]);
                    for i in 1..ENTRIES {
                        multiples[i] = multiples[i - 1].plus(&double);
                    }
                    normalise(&mut multiples);
                    for (i, multiple) in multiples.iter().enumerate() {
                        Self::place(rows, i, C::entry(multiple.over_z));
                    }
                }
                Self(lines.into_boxed_slice(), PhantomData)
            },
        )
    }

    #[inline(always)]
    pub(super) fn row_lines<F: Field>() -> usize {
        N * F::LIMBS * F::COLUMN_LINES
    }

    /// Each scalar, which is below the order, times 2H. `blind` is any 256 bits, and changes
    /// nothing in the result but its projective form.
    pub fn multiply<F: Field>(&self, scalars: &[U256], blind: &U256) -> Wiped<Point<F, C, N>> {
        #[cfg(test)]
        super::tests::note_blind(blind);
        let (blind, lanes) = (blind.shr_vartime(U256::BITS - C::ORDER_BITS), F::Lanes::COUNT);
        let blinded = |scalar: &U256| split(&scalar.add_mod(&blind, &C::ORDER), WORD_BITS);
        let whole = scalars.chunks_exact(lanes);
        let rest = whole.remainder();

        // S(!b) takes the lane after the scalars that do not fill a vector.
        let flipped = split(&blind, WORD_BITS).map(|word| word ^ ((1 << WORD_BITS) - 1));
        let width = (rest.len() + 1).next_power_of_two();
        let last = self.sum::<F>(|i| rest.get(i).map_or(flipped, blinded), width, None);
        let correction = F::Lanes::enter(
            #[inline(always)]
            || last.shuffled(F::Lanes::splat(rest.len() as u64)),
        );

        let sum = |scalars: &[U256]| self.sum(|i| blinded(&scalars[i]), lanes, Some(&correction));
        whole.map(sum).chain((!rest.is_empty()).then(|| last.plus(&correction))).collect()
    }

    /// Each public scalar, which is below the order, times H, which has that order. There is no
    /// blind: kH is S((k + 2^258 - 1) / 2).
    pub fn multiply_half<F: Field>(&self, scalars: &[U256]) -> Vec<Point<F, C, N>> {
        let two_to_the_255 = const { U256::ONE.shl_vartime(255) }.rem_vartime(&C::ORDER);
        let power = (0..3).fold(two_to_the_255, |power, _| power.double_mod(&C::ORDER));
        let offset = power.sub_mod(&U256::ONE, &C::ORDER);
        let one_half = C::ORDER.shr_vartime(1).wrapping_add(&U256::ONE);
        let number = |scalar: &U256| {
            let twice = scalar.add_mod(&offset, &C::ORDER);
            let odd_part = if twice.bit_vartime(0) { one_half } else { U256::ZERO };
            split(&twice.shr_vartime(1).wrapping_add(&odd_part), WORD_BITS)
        };
        let sum = |scalars: &[U256]| {
            let width = scalars.len().next_power_of_two();
            self.sum(|i| scalars.get(i).map_or([0; _], number), width, None)
        };
        scalars.chunks(F::Lanes::COUNT).map(sum).collect()
    }

    /// S of the first `width` numbers, a power of two, repeated across the lanes.
    fn sum<F: Field>(
        &self,
        number: impl Fn(usize) -> Number,
        width: usize,
        start: Option<&Point<F, C, N>>,
    ) -> Point<F, C, N> {
        let mut numbers = [Number::default(); MOST_LANES];
        for lane in 0..F::Lanes::COUNT {
            numbers[lane] = if lane < width { number(lane) } else { numbers[lane - width] };
        }
        self.sum_windows(&from_fn(|i| Line(numbers.map(|number| number[i]))), width, start)
    }

    /// Lanes with the same number share out its rows, each adding to `start`, then add their parts.
    #[inline(never)]
    fn sum_windows<F: Field>(
        &self,
        windows: &[Line; 5],
        width: usize,
        start: Option<&Point<F, C, N>>,
    ) -> Point<F, C, N> {
        F::Lanes::enter(
            #[inline(always)]
            || {
                let lanes = F::Lanes::COUNT;
                let (parts, part) = (lanes / width, F::Lanes::numbers(0) >> width.ilog2());
                let mut sum = if let Some(start) = start { *start } else { C::identity() };
                for first in (0..ROWS).step_by(parts) {
                    let rows = parts.min(ROWS - first);
                    let mut window = window_of::<F::Lanes>(windows, first);
                    let mut entry = self.pick::<F>(first, window);
                    for i in 1..rows {
                        let others = part ^ Lanes::splat(i as u64);
                        let own = window_of(windows, first + i);
                        window = others.choose(u64::MAX, own, window);
                        entry = choose_each(others, u64::MAX, self.pick(first + i, own), &entry);
                    }
                    let entry = choose_each(window, ENTRIES as u64, C::negated(&entry), &entry);
                    let next = C::add_entry(&sum, &entry);
                    sum = if rows == parts {
                        next
                    } else {
                        // The last step has too few rows for all the parts.
                        let idle = part + Lanes::splat((lanes - rows) as u64);
                        Point::choose(idle, lanes as u64, &next, &sum)
                    };
                }
                for step in 0..parts.ilog2() {
                    sum = sum.plus(&sum.shuffled(Lanes::numbers(width << step)));
                }
                sum
            },
        )
    }

    /// The entry for the size of each lane's digit. The whole row is loaded, whatever the digits.
    #[inline(always)]
    fn pick<F: Field>(&self, row: usize, window: F::Lanes) -> Entry<F, C, N> {
        let flipped = window ^ Lanes::splat(ENTRIES as u64 - 1);
        let index = window.choose(ENTRIES as u64, flipped, window);
        let row = &self.0[row * Self::row_lines::<F>()..][..Self::row_lines::<F>()];
        let mut entry = [Element::from_limbs(F::zero()); N];
        for (i, coordinate) in entry.iter_mut().enumerate() {
            let mut limbs = F::zero();
            for j in 0..F::LIMBS {
                let column = &row[(i * F::LIMBS + j) * F::COLUMN_LINES..][..F::COLUMN_LINES];
                limbs[j] = F::pick(column, index, Element::<F, C>::limb_bits(j));
            }
            *coordinate = Element::from_limbs(limbs);
        }
        entry
    }

    /// Stores each lane of `entry` at `index` in that lane's row.
    #[inline(always)]
    fn place<F: Field>(rows: &mut [Line], index: usize, entry: Entry<F, C, N>) {
        for (i, coordinate) in entry.into_iter().enumerate() {
            let limbs = coordinate.canonical();
            for j in 0..F::LIMBS {
                let column = (i * F::LIMBS + j) * F::COLUMN_LINES;
                for (row, limb) in rows.chunks_mut(Self::row_lines::<F>()).zip(limbs[j].store().0) {
                    F::place(&mut row[column..][..F::COLUMN_LINES], index, limb);
                }
            }
        }
    }
}

/// Each lane's window for `row` in the low six bits, under other bits that mean nothing.
#[inline(always)]
fn window_of<L: Lanes>(windows: &[Line; 5], row: usize) -> L {
    let word = L::load(&windows[row / WINDOWS_A_WORD], WORD_BITS);
    word >> ((row % WINDOWS_A_WORD) as u32 * WINDOW_BITS)
}
