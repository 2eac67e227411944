//! What the two curves have in common: projective points, and the way back to affine ones.

use crypto_bigint::{NonZero, U256};

use super::Wiped;
use super::field::{Element, Field, Prime};
use super::inverse::invert;
use super::lanes::{Lanes, MOST_LANES};

/// A point in each lane. Each of the `N` coordinates stands over `z`.
#[derive(Clone, Copy)]
pub struct Point<F: Field, P, const N: usize> {
    pub over_z: [Element<F, P>; N],
    pub z: Element<F, P>,
}

/// An affine point in each lane, in the form that is cheapest to add.
pub type Entry<F, P, const N: usize> = [Element<F, P>; N];

/// Both additions are complete: they are right for equal points, opposite ones and the identity.
pub trait Curve<const N: usize>: Prime {
    /// The prime order of the group that scalars act on.
    const ORDER: NonZero<U256>;
    /// The power of two nearest to `ORDER`.
    const ORDER_BITS: u32;

    fn identity<F: Field>() -> Point<F, Self, N>;

    fn add<F: Field>(p: &Point<F, Self, N>, q: &Point<F, Self, N>) -> Point<F, Self, N>;

    fn add_entry<F: Field>(p: &Point<F, Self, N>, q: &Entry<F, Self, N>) -> Point<F, Self, N>;

    fn entry<F: Field>(affine: [Element<F, Self>; N]) -> Entry<F, Self, N>;

    fn negated<F: Field>(entry: &Entry<F, Self, N>) -> Entry<F, Self, N>;
}

/// `Element::choose` on each coordinate.
#[inline(always)]
pub fn choose_each<F: Field, P: Prime, const N: usize>(
    flags: F::Lanes,
    bits: u64,
    mut clear: [Element<F, P>; N],
    set: &[Element<F, P>; N],
) -> [Element<F, P>; N] {
    for i in 0..N {
        clear[i] = Element::choose(flags, bits, clear[i], set[i]);
    }
    clear
}

impl<F: Field, P: Prime, const N: usize> Point<F, P, N> {
    #[inline(always)]
    pub fn choose(flags: F::Lanes, bits: u64, clear: &Self, set: &Self) -> Self {
        let over_z = choose_each(flags, bits, clear.over_z, &set.over_z);
        Self { over_z, z: Element::choose(flags, bits, clear.z, set.z) }
    }

    #[inline(always)]
    pub fn shuffled(mut self, from: F::Lanes) -> Self {
        for coordinate in &mut self.over_z {
            *coordinate = coordinate.shuffled(from);
        }
        Self { z: self.z.shuffled(from), ..self }
    }

    /// Whether the first lanes are exactly these affine points: z is not zero, and each coordinate
    /// is z times theirs. The time does not depend on where a difference lies.
    #[inline(never)]
    pub fn equals(&self, affine: &[[U256; N]]) -> bool {
        let canonical = affine.as_flattened().iter().all(|number| *number < *P::PRIME);
        let differences = F::Lanes::enter(
            #[inline(always)]
            || {
                let mut differences =
                    self.z.nonzero().choose(u64::MAX, Lanes::splat(1), Lanes::splat(0));
                for (i, ours) in self.over_z.iter().enumerate() {
                    let mut numbers = [U256::ZERO; MOST_LANES];
                    for (number, point) in numbers.iter_mut().zip(affine) {
                        *number = point[i];
                    }
                    let theirs = multiply(&Element::from_numbers(&numbers), &self.z);
                    differences = differences | (ours.loose() - theirs.loose()).carry().nonzero();
                }
                differences.store()
            },
        );
        canonical & (differences.0[..affine.len()].iter().fold(0, |all, word| all | word) == 0)
    }
}

impl<F: Field, C: Curve<N>, const N: usize> Point<F, C, N> {
    /// The sum, compiled once for the callers that are not in the hottest loop.
    #[inline(never)]
    pub fn plus(&self, other: &Self) -> Self {
        F::Lanes::enter(
            #[inline(always)]
            || C::add(self, other),
        )
    }
}

/// The product, compiled once for the callers that are not in the hottest loop.
#[inline(never)]
pub fn multiply<F: Field, P: Prime>(a: &Element<F, P>, b: &Element<F, P>) -> Element<F, P> {
    F::Lanes::enter(
        #[inline(always)]
        || a.times(b),
    )
}

/// Divides each point's coordinates by its `z`, with one inversion for all of them
/// (Montgomery, "Speeding the Pollard and elliptic curve methods of factorization", 1987).
///
/// A zero `z` would ruin the shared product, so it counts as one, and its coordinates become zero.
#[inline(always)]
pub fn normalise<F: Field, P: Prime, const N: usize>(points: &mut [Point<F, P, N>]) {
    let (zero, one) = (Element::splat(&U256::ZERO), Element::splat(&U256::ONE));
    let mut products_before = Wiped::with_capacity(points.len());
    let mut product = one;
    for point in points.iter_mut() {
        let blank = Point { over_z: [zero; N], z: one };
        *point = Point::choose(point.z.nonzero(), u64::MAX, &blank, point);
        products_before.push(product);
        product = multiply(&product, &point.z);
    }
    let mut inverse = invert_lanes(product);
    for (point, before) in points.iter_mut().zip(products_before.iter()).rev() {
        let own = multiply(&inverse, before);
        inverse = multiply(&inverse, &point.z);
        for coordinate in &mut point.over_z {
            *coordinate = multiply(coordinate, &own);
        }
        point.z = one;
    }
}

/// Multiplies the lanes together, so that one constant-time scalar inversion serves them all.
#[inline(always)]
fn invert_lanes<F: Field, P: Prime>(value: Element<F, P>) -> Element<F, P> {
    let mut others = value.shuffled(Lanes::numbers(1));
    let mut all = multiply(&value, &others);
    for step in 1..F::Lanes::COUNT.ilog2() {
        let swapped = all.shuffled(Lanes::numbers(1 << step));
        (all, others) = (multiply(&all, &swapped), multiply(&others, &swapped));
    }
    let inverse = invert(&all.numbers()[0], &P::PRIME);
    multiply(&Element::splat(&inverse), &others)
}

/// The affine coordinates of the first `count` lanes.
pub fn affine<F: Field, P: Prime, const N: usize>(
    points: &mut [Point<F, P, N>],
    count: usize,
) -> Wiped<[U256; N]> {
    F::Lanes::enter(
        #[inline(always)]
        || {
            normalise(points);
            let mut all = Wiped::with_capacity(count);
            for point in points {
                let mut lanes = [[U256::ZERO; N]; MOST_LANES];
                for (i, coordinate) in point.over_z.iter().enumerate() {
                    for (lane, number) in lanes.iter_mut().zip(coordinate.numbers()) {
                        lane[i] = number;
                    }
                }
                let wanted = F::Lanes::COUNT.min(count - all.len());
                all.extend_from_slice(&lanes[..wanted]);
            }
            all
        },
    )
}
