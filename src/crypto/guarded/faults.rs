//! Faults that the tests inject into the lane schemes. None of this is in a release build.

use std::cell::Cell;

use crypto_bigint::U256;
use curve25519_dalek::Scalar;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Site {
    Nonces,
    Points,
    Signatures,
    /// The making of a key's table.
    Tables,
    /// The input of the symmetric kernels, for a sealed box.
    Boxes,
}

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// Flips this bit of the last item, counted modulo its size.
    Flip(usize),
    /// Gives the last item the value of the first.
    Share,
    /// Makes the last item zero.
    Clear,
    /// Does so at the next visit too, as if zero were the right value.
    ClearTwice,
    /// Flips the lowest bit of every item.
    FlipAll,
    /// Swaps 27 and 28 in the last ECDSA signature.
    OtherRecoveryBit,
    Panic,
}

thread_local! {
    /// What to do, once, the next time that this thread reaches the site.
    pub static PLAN: Cell<Option<(Site, Fault)>> = const { Cell::new(None) };
}

pub trait Bytes: Copy {
    fn edit(&mut self, change: &dyn Fn(&mut [u8]));
}

impl<const N: usize> Bytes for [u8; N] {
    fn edit(&mut self, change: &dyn Fn(&mut [u8])) {
        change(self);
    }
}

impl Bytes for U256 {
    fn edit(&mut self, change: &dyn Fn(&mut [u8])) {
        let mut bytes: [u8; 32] = self.to_le_bytes().into();
        change(&mut bytes);
        *self = Self::from_le_slice(&bytes);
    }
}

impl<const N: usize> Bytes for [U256; N] {
    fn edit(&mut self, change: &dyn Fn(&mut [u8])) {
        self[0].edit(change);
    }
}

impl Bytes for Scalar {
    fn edit(&mut self, change: &dyn Fn(&mut [u8])) {
        let mut bytes = self.to_bytes();
        change(&mut bytes);
        *self = Self::from_bytes_mod_order(bytes);
    }
}

pub fn strike<T: Bytes, V: AsMut<[T]>>(site: Site, mut all: V) -> V {
    if let Some((_, fault)) = PLAN.get().filter(|&(planned, _)| planned == site) {
        PLAN.set(matches!(fault, Fault::ClearTwice).then_some((site, Fault::Clear)));
        let (items, flip) = (all.as_mut(), |bytes: &mut [u8]| bytes[0] ^= 1);
        let last = items.len() - 1;
        match fault {
            Fault::Flip(bit) => items[last].edit(&|b| b[bit / 8 % b.len()] ^= 1 << (bit % 8)),
            Fault::OtherRecoveryBit => items[last].edit(&|bytes| bytes[64] ^= 27 ^ 28),
            Fault::Panic => panic!("a planned fault"),
            Fault::Share => items[last] = items[0],
            Fault::Clear | Fault::ClearTwice => items[last].edit(&|bytes| bytes.fill(0)),
            Fault::FlipAll => items.iter_mut().for_each(|item| item.edit(&flip)),
        }
    }
    all
}
