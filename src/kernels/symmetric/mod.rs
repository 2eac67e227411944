//! Keccak, Salsa20 and Poly1305, on several messages or blocks at once.
// Only x86-64 has lane types. Elsewhere the tests alone use the generic code.
#![cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]

mod keccak;
mod lanes;
#[cfg(test)]
mod model;
mod poly1305;
mod salsa;
mod self_test;
#[cfg(test)]
pub(crate) mod tests;
#[cfg(target_arch = "x86_64")]
mod x86;

pub use keccak::Hash;
use keccak::Hashing;
pub use salsa::{Deriving, Stream, xor_into};

use zeroize::zeroize_stack;

use super::{Backend, backend};

/// Key material lies all over a kernel's frame, in buffers and in spilled registers, so the stack
/// is wiped after each call. In a release build the frames take under half of these sizes.
const SALSA_STACK: usize = 4096;
const POLY1305_STACK: usize = 1024;

/// One build of the kernels. Calling them needs the CPU features that they were compiled for.
struct Build {
    finish: unsafe fn(&[u64; 25], &[u8]) -> Hash,
    hash_many: unsafe fn(&mut dyn ExactSizeIterator<Item = Hashing<'_>>),
    derive_keys: unsafe fn(&mut dyn Iterator<Item = Deriving<'_>>),
    xor_streams: unsafe fn(&mut dyn Iterator<Item = Stream<'_>>),
    tag: unsafe fn(&[u8; 32], &[u8]) -> [u8; 16],
}

/// Kernels that this CPU can run.
#[derive(Clone, Copy)]
pub struct Kernels(&'static Build);

/// The kernels of the path in use. There are none if the path leaves this work to the libraries.
#[inline]
pub fn kernels() -> Option<Kernels> {
    Kernels::of(backend())
}

/// Whether this CPU runs `path`, and its kernels, if it has any, give the known answer.
pub(super) fn passes_self_test(path: Backend) -> bool {
    path.runs_here() && Kernels::of(path).is_none_or(self_test::passes)
}

impl Kernels {
    /// `path` must be one that this CPU can run.
    #[inline]
    fn of(path: Backend) -> Option<Self> {
        match path {
            #[cfg(target_arch = "x86_64")]
            _ if path.has_avx512() => Some(Self(&x86::avx512::BUILD)),
            #[cfg(target_arch = "x86_64")]
            _ if path.has_avx2() => Some(Self(&x86::avx2::BUILD)),
            _ => None,
        }
    }

    /// Keccak-256. Its state is left on the stack, for the caller to wipe.
    pub fn hash(self, message: &[u8]) -> Hash {
        // SAFETY: `self` only holds a build that this CPU can run.
        unsafe { (self.0.finish)(&[0; 25], message) }
    }

    pub fn hash_many<M: AsRef<[u8]>>(self, messages: &[M]) -> Vec<Hash> {
        if let [message] = messages {
            return vec![self.hash(message.as_ref())];
        }
        let mut hashes = vec![Hash::default(); messages.len()];
        // SAFETY: `self` only holds a build that this CPU can run.
        unsafe { (self.0.hash_many)(&mut messages.iter().map(M::as_ref).zip(&mut hashes)) };
        hashes
    }

    /// HSalsa20.
    pub fn derive_keys<'a>(self, batch: impl IntoIterator<Item = Deriving<'a>>) {
        // SAFETY: `self` only holds a build that this CPU can run.
        unsafe { (self.0.derive_keys)(&mut batch.into_iter()) };
        zeroize_stack::<SALSA_STACK>();
    }

    /// Salsa20.
    pub fn xor_streams<'a>(self, batch: impl IntoIterator<Item = Stream<'a>>) {
        // SAFETY: `self` only holds a build that this CPU can run.
        unsafe { (self.0.xor_streams)(&mut batch.into_iter()) };
        zeroize_stack::<SALSA_STACK>();
    }

    /// Poly1305.
    pub fn tag(self, key: &[u8; 32], message: &[u8]) -> [u8; 16] {
        // SAFETY: `self` only holds a build that this CPU can run.
        let tag = unsafe { (self.0.tag)(key, message) };
        zeroize_stack::<POLY1305_STACK>();
        tag
    }
}
