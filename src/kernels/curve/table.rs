//! Fixed-base multiplication: a table of one point's multiples, and blinded sums of its entries.
//!
//! Row `i` holds 1, 3, ..., 63 times 64^i * H. A 6-bit window `w` of a number stands for the odd
//! digit 2w - 63, so no digit is zero, and the windows of `n` sum to S(n) = (2n - 2^258 + 1) * H.
//! Flipping every bit of `n` negates S(n). For a blind `b`, then, S(k + b) + S(!b) = k * 2H.

use std::array::from_fn;
use std::marker::PhantomData;

use crypto_bigint::U256;

use super::Wiped;
use super::field::{Element, LIMBS, split};
use super::lanes::{LANES, Lanes, Words};
use super::point::{Curve, Entry, Point, choose_each, normalise};

const WINDOW_BITS: u32 = 6;
const ROWS: usize = 43;
const ENTRIES: usize = 1 << (WINDOW_BITS - 1);

/// Numbers are held ten windows to a word, so that no window lies across two.
const WINDOWS_A_WORD: usize = 10;
const WORD_BITS: u32 = WINDOW_BITS * WINDOWS_A_WORD as u32;

/// For each limb of each coordinate, that limb of all 32 entries.
type Row<const N: usize> = [[[Words; ENTRIES / LANES]; LIMBS]; N];

/// The windows of a number in each lane.
type Windows = [Words; LIMBS];

pub struct Table<C, const N: usize>(pub(super) Box<[Row<N>]>, PhantomData<C>);

impl<C: Curve<N>, const N: usize> Table<C, N> {
    /// The table for multiples of twice the affine point `half`. That double has the order
    /// `C::ORDER`. Each lane builds a row of its own.
    pub fn new<L: Lanes>(half: &[U256; N]) -> Self {
        L::enter(
            #[inline(always)]
            || {
                let one = Element::<L, C>::splat(&U256::ONE);
                let mut power = Point { over_z: [one; N], z: one };
                for (coordinate, number) in power.over_z.iter_mut().zip(half) {
                    *coordinate = Element::splat(number);
                }
                let mut rows = vec![[[[Words::default(); _]; _]; _]; ROWS].into_boxed_slice();
                for rows in rows.chunks_mut(LANES) {
                    // These 40 KB are too many for the stack of a small thread.
                    let mut multiples = vec![power; ENTRIES];
                    for lane in 0..rows.len() {
                        let others = L::numbers(lane);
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
                        place(rows, i, C::entry(multiple.over_z));
                    }
                }
                Self(rows, PhantomData)
            },
        )
    }

    /// Each scalar, which is below the order, times the table's point, eight to a vector. `blind`
    /// is any 256 bits, and changes nothing in the result but its projective form.
    pub fn multiply<L: Lanes>(&self, scalars: &[U256], blind: &U256) -> Wiped<Point<L, C, N>> {
        let blind = blind.shr_vartime(U256::BITS - C::ORDER_BITS);
        let blinded = |scalar: &U256| split(&scalar.add_mod(&blind, &C::ORDER), WORD_BITS);
        let (whole, rest) = scalars.as_chunks::<LANES>();

        // S(!b) takes the lane after the scalars that do not fill a vector.
        let flipped = split(&blind, WORD_BITS).map(|word| word ^ ((1 << WORD_BITS) - 1));
        let width = (rest.len() + 1).next_power_of_two();
        let numbers: [_; LANES] = from_fn(|i| rest.get(i % width).map_or(flipped, blinded));
        let identity = L::enter(
            #[inline(always)]
            || C::identity(),
        );
        let last = self.sum(&numbers, width, &identity);
        let correction = L::enter(
            #[inline(always)]
            || last.shuffled(L::splat(rest.len() as u64)),
        );

        let sum = |scalars: &[U256; LANES]| {
            self.sum(&scalars.each_ref().map(blinded), LANES, &correction)
        };
        whole.iter().map(sum).chain((!rest.is_empty()).then(|| last.plus(&correction))).collect()
    }

    /// S of each lane's number. The numbers repeat every `width` lanes (1, 2, 4 or 8), and lanes
    /// with the same number share out its rows, each adding to `start`, then add up their parts.
    fn sum<L: Lanes>(
        &self,
        numbers: &[[u64; LIMBS]; LANES],
        width: usize,
        start: &Point<L, C, N>,
    ) -> Point<L, C, N> {
        let windows: &Windows = &from_fn(|i| Words(numbers.map(|number| number[i])));
        L::enter(
            #[inline(always)]
            || {
                let (parts, part) = (LANES / width, L::numbers(0) >> width.ilog2());
                let mut sum = *start;
                for first in (0..ROWS).step_by(parts) {
                    let rows = parts.min(ROWS - first);
                    let mut window = window_of::<L>(windows, first);
                    let mut entry = self.pick(first, window);
                    for i in 1..rows {
                        let others = part ^ L::splat(i as u64);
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
                        let idle = part + L::splat((LANES - rows) as u64);
                        Point::choose(idle, LANES as u64, &next, &sum)
                    };
                }
                for step in 0..parts.ilog2() {
                    sum = sum.plus(&sum.shuffled(L::numbers(width << step)));
                }
                sum
            },
        )
    }

    /// The entry for the size of each lane's digit. The whole row is loaded, whatever the digits.
    #[inline(always)]
    fn pick<L: Lanes>(&self, row: usize, window: L) -> Entry<L, C, N> {
        let index = window.choose(ENTRIES as u64, window ^ L::splat(ENTRIES as u64 - 1), window);
        let mut entry = [Element::from_limbs([index; LIMBS]); N];
        for (coordinate, stored) in entry.iter_mut().zip(&self.0[row]) {
            let mut limbs = [index; LIMBS];
            for (i, [a, b, c, d]) in stored.iter().enumerate() {
                let bits = Element::<L, C>::limb_bits(i);
                let lower = index.look_up(L::load(a, bits), L::load(b, bits));
                let upper = index.look_up(L::load(c, bits), L::load(d, bits));
                limbs[i] = index.choose(ENTRIES as u64 / 2, lower, upper);
            }
            *coordinate = Element::from_limbs(limbs);
        }
        entry
    }
}

/// Each lane's window for `row` in the low six bits, under other bits that mean nothing.
#[inline(always)]
fn window_of<L: Lanes>(windows: &Windows, row: usize) -> L {
    let word = L::load(&windows[row / WINDOWS_A_WORD], WORD_BITS);
    word >> ((row % WINDOWS_A_WORD) as u32 * WINDOW_BITS)
}

/// Stores each lane of `entry` at `index` in that lane's row.
#[inline(always)]
fn place<L: Lanes, C: Curve<N>, const N: usize>(
    rows: &mut [Row<N>],
    index: usize,
    entry: Entry<L, C, N>,
) {
    for (i, coordinate) in entry.into_iter().enumerate() {
        for (j, limb) in coordinate.canonical().into_iter().enumerate() {
            for (row, word) in rows.iter_mut().zip(limb.store().0) {
                row[i][j][index / LANES].0[index % LANES] = word;
            }
        }
    }
}
