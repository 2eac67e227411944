//! The known-answer test that the kernels must pass for their path to be chosen.

use std::array::from_fn;

use super::{Deriving, Hash, Kernels, Stream};

/// What the libraries give for [`fingerprint`].
const KNOWN_ANSWER: &str = "a516ac04837dc4374c01ee83a056faf67961769ba648377862331e8135ca4327";

pub fn passes(kernels: Kernels) -> bool {
    const_hex::encode(fingerprint(kernels)) == KNOWN_ANSWER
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
    use super::super::Build;
    use super::super::tests::{LIBRARIES, paths};
    use super::*;

    #[test]
    fn the_libraries_give_the_known_answer() {
        assert_eq!(const_hex::encode(fingerprint(Kernels(&LIBRARIES))), KNOWN_ANSWER);
    }

    #[test]
    fn every_path_passes() {
        for (name, kernels) in paths() {
            assert!(passes(kernels), "{name}");
        }
    }

    #[test]
    fn a_fault_in_any_kernel_fails() {
        const RIGHT: Kernels = Kernels(&LIBRARIES);
        static FAULTY: [Build; 5] = [
            Build { finish: |_, message| RIGHT.hash(&message[1..]), ..LIBRARIES },
            Build {
                hash_many: |batch| batch.take(16).for_each(|(data, hash)| *hash = RIGHT.hash(data)),
                ..LIBRARIES
            },
            Build { derive_keys: |batch| RIGHT.derive_keys(batch.take(16)), ..LIBRARIES },
            Build {
                xor_streams: |batch| {
                    RIGHT.xor_streams(
                        batch.map(|one| Stream { counter: one.counter ^ 1 << 32, ..one }),
                    );
                },
                ..LIBRARIES
            },
            Build { tag: |key, data| RIGHT.tag(key, &data[..data.len().min(1024)]), ..LIBRARIES },
        ];
        for (i, build) in FAULTY.iter().enumerate() {
            assert!(!passes(Kernels(build)), "fault {i}");
        }
    }
}
