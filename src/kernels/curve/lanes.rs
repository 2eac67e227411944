//! What every field asks of a vector register: 64-bit lanes, without their multiplier.

use std::ops::{Add, BitAnd, BitOr, BitXor, Shl, Shr, Sub};

/// The lanes of the widest register.
pub const MOST_LANES: usize = 8;

/// One cache line. A register in memory takes as many of its first words as it has lanes.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct Line(pub [u64; MOST_LANES]);

/// Operators act on each lane. `+`, `-` and `<<` must not wrap, and shift counts are public.
///
/// Code over this trait runs inside `enter`, in `#[inline(always)]` functions and plain loops. A
/// closure or function that is left out of line lacks the CPU features, and is many times slower.
pub trait Lanes:
    Copy
    + 'static
    + Add<Output = Self>
    + Sub<Output = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Shl<u32, Output = Self>
    + Shr<u32, Output = Self>
{
    /// How many lanes there are: a power of two, from 2 to `MOST_LANES`.
    const COUNT: usize;

    /// Compiles `work`, which is marked `#[inline(always)]`, for the instructions of this type.
    fn enter<R>(work: impl FnOnce() -> R) -> R;

    fn splat(word: u64) -> Self;

    /// Each word is below 2^`bits`.
    fn load(line: &Line, bits: u32) -> Self;

    fn store(self) -> Line;

    /// `set` in the lanes that have any of `bits`, and `clear` in the others.
    fn choose(self, bits: u64, clear: Self, set: Self) -> Self;

    /// Gives each lane the word of the lane that `from` names.
    fn shuffled(self, from: Self) -> Self;

    /// Adds the 32-bit halves of each lane separately, wrapping.
    fn add_halves(self, other: Self) -> Self;

    /// Rotates the 32-bit halves of each lane separately, to the right.
    fn rotate_halves(self, count: u32) -> Self;

    /// Each lane's number, with the bits of `flipped` flipped.
    #[inline(always)]
    fn numbers(flipped: usize) -> Self {
        let numbers = Self::load(&Line([0, 1, 2, 3, 4, 5, 6, 7]), Self::COUNT.ilog2());
        numbers ^ Self::splat(flipped as u64)
    }
}

/// Gives a register type one of the operators of `Lanes`, from the instructions in `$body`.
#[cfg(target_arch = "x86_64")]
macro_rules! operator {
    ($register:ty: $name:ident<$right:ty>, $method:ident, |$a:ident, $b:ident| $body:expr) => {
        impl std::ops::$name<$right> for $register {
            type Output = Self;

            #[inline(always)]
            fn $method(self, $b: $right) -> Self {
                let $a = self;
                Self(on_this_cpu!($body))
            }
        }
    };
}
#[cfg(target_arch = "x86_64")]
pub(super) use operator;
