//! What stands between our own curve arithmetic and its callers: a self-test, fresh blinds, spot
//! checks against the audited libraries, and a refusal to go on after any mismatch.

use std::sync::atomic::{AtomicBool, Ordering};

use crypto_bigint::U256;
use once_cell::race::OnceBox;
use sha2::{Digest, Sha256};
use zeroize::Zeroizing;

use super::{fill_random, stack};
use crate::error::{Code, Error, Result};
use crate::kernels::curve::{self, Kernels};
use crate::kernels::{Backend, backend};

/// The most items that share a pair of blinds and an inversion.
const CHUNK: usize = 512;

/// One item in this many is made again by the library: one random byte picks it.
pub const SPOT_CHECKED: usize = 256;

/// Two independent blinds, for the two multiplications of a chunk.
pub type Blinds = [U256; 2];

/// A key that does its work both ways.
pub trait Scheme {
    type Item<'a>: Copy;
    type Output: Clone + PartialEq;

    /// Which self-test flag is this scheme's.
    const KIND: Kind;
    /// The SHA-256 of what `self_test` gives when it is right, in hex.
    const KNOWN_ANSWER: &str;

    /// Runs a fixed key over `self_test_inputs`, and joins the outputs.
    fn self_test(kernels: &dyn Kernels, blinds: &Blinds) -> Option<Vec<u8>>;

    /// By our arithmetic, or `None` if any result fails the scheme's own check.
    fn in_lanes(
        &self,
        kernels: &dyn Kernels,
        items: &[Self::Item<'_>],
        blinds: &Blinds,
    ) -> Option<Vec<Self::Output>>;

    fn by_library(&self, item: Self::Item<'_>) -> Result<Self::Output>;
}

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Ecdsa,
    Ed25519,
    X25519,
}

pub const SELF_TEST_KEY: [u8; 32] = [0x5a; 32];

/// Enough for sixteen nonces at once, for whole vectors, and for scalars spread over the lanes.
pub fn self_test_inputs() -> [[u8; 32]; 19] {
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

    #[cold]
    fn fail(&self) -> Error {
        self.0.store(true, Ordering::Relaxed);
        Error::new(
            Code::ArithmeticFault,
            "the vector arithmetic failed a check, so its results were withheld and this process \
             will not use it again. The cause is faulty hardware or a bug in vorq_fast: restart \
             with VORQ_FAST_BACKEND=portable, have the machine's CPU and memory tested, and report \
             this with the CPU's model",
        )
    }
}

pub struct Guard {
    kernels: Box<dyn Kernels>,
    /// Threads that race each run the self-test, so none waits on a lock that a fork could keep.
    tested: [AtomicBool; 3],
    fuse: Fuse,
}

impl Guard {
    pub fn new(backend: Backend) -> Option<Self> {
        let kernels = curve::kernels(backend)?;
        Some(Self { kernels, tested: Default::default(), fuse: Fuse::new() })
    }

    /// The process's guard, if the backend in use has curve kernels.
    pub fn selected() -> Option<&'static Self> {
        static SELECTED: OnceBox<Option<Guard>> = OnceBox::new();
        SELECTED.get_or_init(|| Box::new(Self::new(backend()))).as_ref()
    }

    pub fn kernels(&self) -> &dyn Kernels {
        &*self.kernels
    }

    /// All of the outputs, or none of them.
    pub fn run<S: Scheme>(&self, key: &S, items: &[S::Item<'_>]) -> Result<Vec<S::Output>> {
        let run_and_wipe = |chunk| {
            self.fuse.require(true)?;
            stack::wiped::<{ stack::LANES }, _>(|| self.run_chunk(key, chunk))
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
        let mut random = Zeroizing::new([0; 64 + CHUNK / SPOT_CHECKED]);
        fill_random(&mut *random)?;
        let (blinds, spots) = random.split_at(64);
        let blinds = [&blinds[..32], &blinds[32..]].map(U256::from_le_slice);

        let tested = &self.tested[S::KIND as usize];
        if !tested.load(Ordering::Relaxed) {
            let answer = S::self_test(self.kernels(), &blinds).map(Sha256::digest);
            self.fuse
                .require(answer.is_some_and(|sum| const_hex::encode(sum) == S::KNOWN_ANSWER))?;
            tested.store(true, Ordering::Relaxed);
            return self.run_chunk(key, items);
        }

        let outputs =
            key.in_lanes(self.kernels(), items, &blinds).ok_or_else(|| self.fuse.fail())?;
        // A short run is checked in proportion to its length, so single calls are sampled too.
        for (run, &spot) in spots.iter().enumerate() {
            let i = run * SPOT_CHECKED + usize::from(spot);
            if let Some(&item) = items.get(i) {
                self.fuse.require(key.by_library(item)? == outputs[i])?;
            }
        }
        Ok(outputs)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::sync::Mutex;

    use curve25519_dalek::EdwardsPoint;

    use super::super::x25519_lanes::Tabled;
    use super::super::{Secret, ecdsa};
    use super::*;
    use crate::kernels::curve::{RecipientTable, Wiped};

    static BLINDS: Mutex<Vec<U256>> = Mutex::new(Vec::new());

    /// Kernels that note each blind they are given.
    struct Watched(Box<dyn Kernels>);

    impl Kernels for Watched {
        fn secp256k1(&self, scalars: &[U256], blind: &U256) -> Wiped<[U256; 2]> {
            BLINDS.lock().unwrap().push(*blind);
            self.0.secp256k1(scalars, blind)
        }

        fn edwards(&self, scalars: &[U256], blind: &U256) -> Wiped<[U256; 2]> {
            BLINDS.lock().unwrap().push(*blind);
            self.0.edwards(scalars, blind)
        }

        fn recipient_table(&self, key: &EdwardsPoint) -> RecipientTable {
            self.0.recipient_table(key)
        }

        fn x25519(&self, to: &RecipientTable, all: &[U256], blinds: &Blinds) -> Wiped<[U256; 2]> {
            BLINDS.lock().unwrap().extend(blinds);
            self.0.x25519(to, all, blinds)
        }

        fn nonces(&self, key: &U256, digests: &[U256]) -> Wiped<U256> {
            self.0.nonces(key, digests)
        }
    }

    #[test]
    fn every_pass_has_a_wide_blind_of_its_own() {
        let guard = Guard::new(Backend::Model).unwrap();
        let guard = Guard { kernels: Box::new(Watched(guard.kernels)), ..guard };
        let wallet = ecdsa::SigningKey::new(Secret::new([7; 32])).unwrap();
        let recipient = Tabled::new(guard.kernels(), EdwardsPoint::mul_base_clamped([7; 32]));
        for _ in 0..2 {
            guard.run(&wallet, &[[1; 32]]).unwrap();
            guard.run(&ed25519_dalek::SigningKey::from_bytes(&[7; 32]), &[b"order"]).unwrap();
            guard.run(&recipient, &[&[1; 32]]).unwrap();
        }
        // Each scheme has a self-test and two calls, and each of those has two passes.
        let blinds = BLINDS.lock().unwrap();
        assert_eq!((blinds.len(), BTreeSet::from_iter(blinds.iter()).len()), (18, 18));
        assert!(blinds.iter().all(|blind| blind.bit_width() > 192));
    }
}
