//! What stands between our own curve arithmetic and its callers: a self-test, fresh blinds, spot
//! checks against the audited libraries, and a refusal to go on after any mismatch.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};

use once_cell::race::OnceBox;
use sha2::{Digest, Sha256};

use super::blinds::{Blinds, SPOTS, draw};
use super::claims::{KnownSigner, KnownWallet};
use super::x25519::Tabled;
use crate::crypto::shelf::Shelf;
use crate::crypto::stack;
use crate::error::{Code, Error, Result};
use crate::kernels::backend;
use crate::kernels::curve::{self, Curves};

/// The most items that share a pair of blinds and an inversion.
const CHUNK: usize = SPOTS * SPOT_CHECKED;

/// One item in this many is made again by the library: one random byte picks it.
pub const SPOT_CHECKED: usize = 256;

/// A key that does its work both ways.
pub trait Scheme {
    type Item<'a>: Copy;
    type Output: Clone + PartialEq;

    /// Which self-test flag is this scheme's.
    const KIND: Kind;
    /// The SHA-256 of what `self_test` gives when it is right, in hex. It comes from libsodium or
    /// libsecp256k1.
    const KNOWN_ANSWER: &str;

    /// Runs a fixed key over `self_test_inputs`, and joins the outputs.
    fn self_test(curves: &dyn Curves, blinds: &Blinds) -> Option<Vec<u8>>;

    /// Fewer items than this are done sooner by the library.
    fn fewest(_curves: &dyn Curves) -> usize {
        1
    }

    /// By our arithmetic, or `None` if any result fails the scheme's own check.
    fn in_lanes(
        &self,
        curves: &dyn Curves,
        items: &[Self::Item<'_>],
        blinds: &Blinds,
    ) -> Option<Vec<Self::Output>>;

    fn by_library(&self, item: Self::Item<'_>) -> Result<Self::Output>;
}

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Ecdsa,
    Ed25519,
    Tabled,
    Untabled,
    Opening,
    KnownWallet,
    KnownSigner,
}

const KINDS: usize = Kind::KnownSigner as usize + 1;

pub const SELF_TEST_KEY: [u8; 32] = [0x5a; 32];

/// Enough for sixteen nonces at once, for whole vectors, and for scalars spread over the lanes.
pub fn self_test_inputs() -> [[u8; 32]; 17] {
    std::array::from_fn(|i| Sha256::digest([i as u8]).into())
}

/// Refuses everything from the first failed check on.
pub struct Fuse(AtomicBool);

impl Fuse {
    pub const fn new() -> Self {
        Self(AtomicBool::new(false))
    }

    pub fn require(&self, passed: bool) -> Result<()> {
        if passed && !self.0.load(Ordering::Relaxed) { Ok(()) } else { Err(self.fail()) }
    }

    /// Runs kernels. One that panics has gone as wrong as one that fails a check.
    pub fn watch<T>(&self, kernels: impl FnOnce() -> T) -> Result<T> {
        self.require(true)?;
        catch_unwind(AssertUnwindSafe(kernels)).map_err(|_| self.fail())
    }

    #[cold]
    fn fail(&self) -> Error {
        self.0.store(true, Ordering::Relaxed);
        Error::new(
            Code::ArithmeticFault,
            "the vector arithmetic failed a check, so its results were withheld and this process \
             will not use it again. The cause is faulty hardware or a bug in vorq_fast, and one \
             wrong signature can give away a key: stop signing on this machine, have its CPU and \
             memory tested, and report this with the CPU's model",
        )
    }
}

pub struct Guard {
    pub(super) curves: Box<dyn Curves>,
    /// Threads that race each run the self-test, so none waits on a lock that a fork could keep.
    tested: [AtomicBool; KINDS],
    pub(in crate::crypto) fuse: Fuse,
    pub(super) recipients: Shelf<[u8; 32], Tabled>,
    pub(super) wallets: Shelf<[u8; 20], KnownWallet>,
    pub(super) signers: Shelf<[u8; 32], KnownSigner>,
}

impl Guard {
    pub fn new(curves: Box<dyn Curves>) -> Self {
        let (recipients, wallets, signers) = (Shelf::new(), Shelf::new(), Shelf::new());
        Self { curves, tested: Default::default(), fuse: Fuse::new(), recipients, wallets, signers }
    }

    /// The process's guard, if the backend in use has curve kernels.
    pub fn selected() -> Option<&'static Self> {
        static SELECTED: OnceBox<Option<Guard>> = OnceBox::new();
        SELECTED.get_or_init(|| Box::new(curve::curves(backend()).map(Self::new))).as_ref()
    }

    /// All of the outputs, or none of them. After a fault, not even the library is asked.
    pub fn run<S: Scheme>(&self, key: &S, items: &[S::Item<'_>]) -> Result<Vec<S::Output>> {
        if items.len() >= S::fewest(&*self.curves) {
            return self.run_in_lanes(key, items);
        }
        self.fuse.require(true)?;
        stack::wiped::<{ stack::LIBRARY }, _>(|| {
            let mut outputs = Vec::with_capacity(items.len());
            for &item in items {
                outputs.push(key.by_library(item)?);
            }
            Ok(outputs)
        })
    }

    pub(super) fn run_in_lanes<S: Scheme>(
        &self,
        key: &S,
        items: &[S::Item<'_>],
    ) -> Result<Vec<S::Output>> {
        let run_and_wipe = |chunk| {
            self.fuse
                .watch(|| stack::wiped::<{ stack::LANES }, _>(|| self.run_chunk(key, chunk)))?
        };
        // A lone signature can be a secret, as a result key's is, so it leaves no copy behind.
        if (1..=CHUNK).contains(&items.len()) {
            return run_and_wipe(items);
        }
        let mut outputs = Vec::with_capacity(items.len());
        for chunk in items.chunks(CHUNK) {
            // Moving secrets out of a vector would leave them in its freed memory.
            outputs.extend_from_slice(&run_and_wipe(chunk)?);
        }
        Ok(outputs)
    }

    fn run_chunk<S: Scheme>(&self, key: &S, items: &[S::Item<'_>]) -> Result<Vec<S::Output>> {
        let tested = &self.tested[S::KIND as usize];
        if !tested.load(Ordering::Relaxed) {
            let answer = S::self_test(&*self.curves, &draw()?.0).map(Sha256::digest);
            self.fuse
                .require(answer.is_some_and(|sum| const_hex::encode(sum) == S::KNOWN_ANSWER))?;
            tested.store(true, Ordering::Relaxed);
        }

        let (blinds, spots) = draw()?;
        let outputs =
            key.in_lanes(&*self.curves, items, &blinds).ok_or_else(|| self.fuse.fail())?;
        // A short run is checked in proportion to its length, so single calls are sampled too.
        for (run, spot) in spots.into_iter().enumerate() {
            let i = run * SPOT_CHECKED + usize::from(spot);
            if let Some(&item) = items.get(i) {
                self.fuse.require(key.by_library(item)? == outputs[i])?;
            }
        }
        Ok(outputs)
    }
}
