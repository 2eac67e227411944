//! What the two curves have in common: projective points, and the way back to affine ones.

use crypto_bigint::{NonZero, U256};

use super::Wiped;
use super::field::{Element, Field};
use super::inverse::invert;
use super::lanes::{LANES, Lanes};

/// Eight points. Each of the `N` coordinates stands over `z`.
#[derive(Clone, Copy)]
pub struct Point<L, F, const N: usize> {
    pub over_z: [Element<L, F>; N],
    pub z: Element<L, F>,
}

/// Eight affine points, in the form that is cheapest to add.
pub type Entry<L, F, const N: usize> = [Element<L, F>; N];

/// Both additions are complete: they are right for equal points, opposite ones and the identity.
pub trait Curve<const N: usize>: Field {
    /// The prime order of the group that scalars act on.
    const ORDER: NonZero<U256>;
    /// The power of two nearest to `ORDER`.
    const ORDER_BITS: u32;

    fn identity<L: Lanes>() -> Point<L, Self, N>;

    fn add<L: Lanes>(p: &Point<L, Self, N>, q: &Point<L, Self, N>) -> Point<L, Self, N>;

    fn add_entry<L: Lanes>(p: &Point<L, Self, N>, q: &Entry<L, Self, N>) -> Point<L, Self, N>;

    fn entry<L: Lanes>(affine: [Element<L, Self>; N]) -> Entry<L, Self, N>;

    fn negated<L: Lanes>(entry: &Entry<L, Self, N>) -> Entry<L, Self, N>;
}

/// `Element::choose` on each coordinate.
#[inline(always)]
pub fn choose_each<L: Lanes, F: Field, const N: usize>(
    flags: L,
    bits: u64,
    mut clear: [Element<L, F>; N],
    set: &[Element<L, F>; N],
) -> [Element<L, F>; N] {
    for i in 0..N {
        clear[i] = Element::choose(flags, bits, clear[i], set[i]);
    }
    clear
}

impl<L: Lanes, F: Field, const N: usize> Point<L, F, N> {
    #[inline(always)]
    pub fn choose(flags: L, bits: u64, clear: &Self, set: &Self) -> Self {
        let over_z = choose_each(flags, bits, clear.over_z, &set.over_z);
        Self { over_z, z: Element::choose(flags, bits, clear.z, set.z) }
    }

    #[inline(always)]
    pub fn shuffled(mut self, from: L) -> Self {
        for coordinate in &mut self.over_z {
            *coordinate = coordinate.shuffled(from);
        }
        Self { z: self.z.shuffled(from), ..self }
    }
}

impl<L: Lanes, C: Curve<N>, const N: usize> Point<L, C, N> {
    /// The sum, compiled once for the callers that are not in the hottest loop.
    #[inline(never)]
    pub fn plus(&self, other: &Self) -> Self {
        L::enter(
            #[inline(always)]
            || C::add(self, other),
        )
    }
}

/// The product, compiled once for the callers that are not in the hottest loop.
#[inline(never)]
pub fn multiply<L: Lanes, F: Field>(a: &Element<L, F>, b: &Element<L, F>) -> Element<L, F> {
    L::enter(
        #[inline(always)]
        || a.times(*b),
    )
}

/// Divides each point's coordinates by its `z`, with one inversion for all of them.
///
/// A zero `z` would ruin the shared product, so it counts as one, and its coordinates become zero.
#[inline(always)]
pub fn normalise<L: Lanes, F: Field, const N: usize>(points: &mut [Point<L, F, N>]) {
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

/// Multiplies the lanes together, so that one constant-time scalar inversion serves all eight.
#[inline(always)]
fn invert_lanes<L: Lanes, F: Field>(value: Element<L, F>) -> Element<L, F> {
    let mut others = value.shuffled(L::numbers(1));
    let mut all = multiply(&value, &others);
    for distance in [2, 4] {
        let swapped = all.shuffled(L::numbers(distance));
        (all, others) = (multiply(&all, &swapped), multiply(&others, &swapped));
    }
    let inverse = invert(&all.numbers()[0], &F::PRIME);
    multiply(&Element::splat(&inverse), &others)
}

/// The affine coordinates of every lane of every point.
pub fn affine<L: Lanes, F: Field, const N: usize>(
    points: &mut [Point<L, F, N>],
) -> Wiped<[U256; N]> {
    L::enter(
        #[inline(always)]
        || {
            normalise(points);
            let mut all = Wiped::with_capacity(LANES * points.len());
            for point in points {
                let mut lanes = [[U256::ZERO; N]; LANES];
                for (i, coordinate) in point.over_z.iter().enumerate() {
                    for (lane, number) in lanes.iter_mut().zip(coordinate.numbers()) {
                        lane[i] = number;
                    }
                }
                all.extend(lanes);
            }
            all
        },
    )
}
