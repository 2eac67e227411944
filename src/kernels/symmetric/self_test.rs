//! The known-answer test that the kernels must pass before their first use.

use std::array::from_fn;
use std::io::Write;
use std::sync::atomic::{AtomicU8, Ordering};

use super::{Deriving, Hash, Kernels, Stream};

/// What the libraries give for [`fingerprint`].
const KNOWN_ANSWER: &str = "a516ac04837dc4374c01ee83a056faf67961769ba648377862331e8135ca4327";

const UNTESTED: u8 = 0;
const PASSED: u8 = 1;
const FAILED: u8 = 2;

/// Remembers the outcome without a lock, which a fork could leave held. Threads that arrive
/// together each run the test, and a failure in any of them is final.
pub struct Verdict(AtomicU8);

impl Verdict {
    pub const fn new() -> Self {
        Self(AtomicU8::new(UNTESTED))
    }

    #[inline]
    pub fn trusts<W: Write>(&self, kernels: Kernels, log: impl FnOnce() -> W) -> bool {
        match self.0.load(Ordering::Relaxed) {
            UNTESTED => self.decide(kernels, &mut log()),
            outcome => outcome == PASSED,
        }
    }

    #[cold]
    fn decide(&self, kernels: Kernels, log: &mut dyn Write) -> bool {
        let right = const_hex::encode(fingerprint(kernels)) == KNOWN_ANSWER;
        let outcome = if right { PASSED } else { FAILED };
        let before = self.0.fetch_max(outcome, Ordering::Relaxed);
        if !right && before != FAILED {
            // A closed standard error is no reason to stop: the libraries give right answers.
            let _ = log.write_all(
                b"vorq_fast: the vector code for Keccak, Salsa20 and Poly1305 failed its self-test \
                  on this CPU, so the slower portable code is used. Please report this.\n",
            );
        }
        before.max(outcome) == PASSED
    }
}

/// One hash of every kernel's output. The messages outnumber the widest lanes, and their lengths
/// reach both the short and the long route of each kernel.
fn fingerprint(kernels: Kernels) -> Hash {
    let seeds: [[u8; 32]; 17] = from_fn(|i| from_fn(|j| (7 * i + 3 * j) as u8));
    let mut keys = [[0; 32]; 17];
    let pairs = seeds.iter().zip(&mut keys);
    kernels.derive_keys(pairs.map(|(key, derived)| Deriving { key, input: &[1; 16], derived }));

    let mut messages: [Vec<u8>; 17] = from_fn(|i| vec![0; 5 * i * i]);
    let counter = u64::from(u32::MAX) - 2;
    let pairs = keys.iter().zip(&mut messages);
    kernels.xor_streams(pairs.map(|(key, data)| Stream { key, nonce: &[2; 8], counter, data }));

    let mut outputs = kernels.hash_many(&messages).concat();
    outputs.extend(kernels.hash_many(&messages[5..9]).concat());
    outputs.extend(keys.iter().zip(&messages).flat_map(|(key, data)| kernels.tag(key, data)));
    kernels.hash(&outputs)
}

#[cfg(test)]
mod tests {
    use super::super::Table;
    use super::super::tests::{LIBRARIES, paths};
    use super::*;

    #[test]
    fn the_libraries_give_the_known_answer() {
        assert_eq!(const_hex::encode(fingerprint(Kernels(&LIBRARIES))), KNOWN_ANSWER);
    }

    #[test]
    fn every_path_passes_in_silence() {
        for (name, kernels) in paths() {
            let (verdict, mut log) = (Verdict::new(), Vec::new());
            assert!(verdict.trusts(kernels, || &mut log), "{name}");
            assert!(verdict.trusts(kernels, || &mut log) && log.is_empty(), "{name}");
        }
    }

    #[test]
    fn a_fault_in_any_kernel_is_reported_once_and_is_final() {
        const RIGHT: Kernels = Kernels(&LIBRARIES);
        static FAULTY: [Table; 5] = [
            Table { finish: |_, message| RIGHT.hash(&message[1..]), ..LIBRARIES },
            Table {
                hash_many: |batch| batch.take(16).for_each(|(data, hash)| *hash = RIGHT.hash(data)),
                ..LIBRARIES
            },
            Table { derive_keys: |batch| RIGHT.derive_keys(batch.take(16)), ..LIBRARIES },
            Table {
                xor_streams: |batch| {
                    RIGHT.xor_streams(
                        batch.map(|one| Stream { counter: one.counter ^ 1 << 32, ..one }),
                    );
                },
                ..LIBRARIES
            },
            Table { tag: |key, data| RIGHT.tag(key, &data[..data.len().min(1024)]), ..LIBRARIES },
        ];
        for table in &FAULTY {
            let (verdict, mut log) = (Verdict::new(), Vec::new());
            assert!(!verdict.trusts(Kernels(table), || &mut log));
            assert!(!verdict.trusts(RIGHT, || &mut log));
            // Threads that began their own test before the failure was stored.
            assert!(!verdict.decide(RIGHT, &mut log) && !verdict.decide(Kernels(table), &mut log));
            assert_eq!(String::from_utf8(log).unwrap().matches("failed its self-test").count(), 1);
        }
    }
}
