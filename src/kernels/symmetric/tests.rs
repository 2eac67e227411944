//! Holds every build of the kernels that this CPU can run equal to the libraries.

use ::poly1305::Poly1305;
use ruint::aliases::U320;
use salsa20::Salsa20;
use salsa20::cipher::consts::U10;
use salsa20::cipher::{KeyInit, KeyIvInit, StreamCipher, StreamCipherSeek};
use sha3::{Digest, Keccak256};

use super::{Backend, Build, Deriving, Kernels, Stream, model};

/// The libraries behind the kernels' interface. `finish` is only ever given a fresh state.
pub(super) const LIBRARIES: Build = Build {
    finish: |_, message| Keccak256::digest(message).into(),
    hash_many: |batch| batch.for_each(|(message, hash)| *hash = Keccak256::digest(message).into()),
    derive_keys: |batch| {
        for Deriving { key, input, derived } in batch {
            *derived = salsa20::hsalsa::<U10>(key.into(), input.into()).into();
        }
    },
    xor_streams: |batch| {
        for Stream { key, nonce, counter, data } in batch {
            let mut cipher = Salsa20::new(key.into(), nonce.into());
            cipher.seek(u128::from(counter) * 64);
            cipher.apply_keystream(data);
        }
    },
    tag: |key, message| Poly1305::new(key.into()).compute_unpadded(message).into(),
};

/// The model, and each build that the CPU has, whatever `VORQ_FAST_BACKEND` says.
pub fn paths() -> impl Iterator<Item = (&'static str, Kernels)> {
    let distinct = Backend::available().filter(|&path| path != Backend::Ifma);
    let real = distinct.filter_map(|path| Some((path.name(), Kernels::of(path)?)));
    real.chain([("model", Kernels(&model::BUILD))])
}

/// Seeded test data, from a xorshift generator.
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        (self.0 >> 32) as usize % limit
    }

    pub fn array<const N: usize>(&mut self) -> [u8; N] {
        std::array::from_fn(|_| self.below(256) as u8)
    }

    pub fn bytes(&mut self, length: usize) -> Vec<u8> {
        (0..length).map(|_| self.below(256) as u8).collect()
    }

    /// For each size up to 33, a batch of equal lengths and one of very mixed lengths.
    pub fn batches(&mut self) -> Vec<Vec<Vec<u8>>> {
        let mut batches = Vec::new();
        for size in 0..=33 {
            batches.push((0..size).map(|_| self.bytes(32)).collect());
            let mixed = (0..size).map(|_| {
                let limit = [1, 140, 140, 600, 2200][self.below(5)];
                let length = self.below(limit);
                self.bytes(length)
            });
            batches.push(mixed.collect());
        }
        batches
    }
}

/// The lengths on and beside each multiple of `step`, up to `count` steps.
pub fn around(step: usize, count: usize) -> impl Iterator<Item = usize> {
    (1..=count).flat_map(move |multiple| multiple * step - 1..=multiple * step + 1)
}

#[track_caller]
fn agree<T: PartialEq>(case: impl std::fmt::Debug, run: impl Fn(Kernels) -> T) {
    let expected = run(Kernels(&LIBRARIES));
    for (name, kernels) in paths() {
        assert!(run(kernels) == expected, "{name} differs from the libraries on {case:?}");
    }
}

#[test]
fn only_vector_paths_have_kernels() {
    for path in Backend::available() {
        assert_eq!(Kernels::of(path).is_some(), path.has_avx2());
    }
    assert_eq!(super::kernels().is_some(), super::backend().has_avx2());
}

#[test]
fn keccak_at_every_length_and_alignment() {
    let data = Random(1).bytes(1300);
    let lengths = (0..=273).chain(around(136, 9));
    let messages: Vec<_> = lengths.map(|length| &data[length % 61..][..length]).collect();
    agree("single messages", |kernels| {
        messages.iter().map(|m| kernels.hash(m)).collect::<Vec<_>>()
    });
    agree("one batch", |kernels| kernels.hash_many(&messages));
}

#[test]
fn keccak_at_every_batch_size() {
    for batch in Random(2).batches() {
        agree(batch.len(), |kernels| kernels.hash_many(&batch));
    }
}

#[test]
fn keccak_finishes_a_straggler_from_any_lane() {
    let data = Random(3).bytes(700);
    for size in [2, 4, 8, 9] {
        for (place, length) in (0..size).flat_map(|i| [136, 271, 272, 680].map(|n| (i, n))) {
            let cut = |i| &data[i..][..if i == place { length } else { 20 }];
            let batch: Vec<_> = (0..size).map(cut).collect();
            agree((size, place, length), |kernels| kernels.hash_many(&batch));
        }
    }
}

#[test]
fn hsalsa_at_every_batch_size() {
    let mut random = Random(4);
    for size in 0..=33 {
        let inputs: Vec<_> = (0..size).map(|_| (random.array(), random.array())).collect();
        agree(size, |kernels| {
            let mut keys = vec![[0; 32]; size];
            let pairs = inputs.iter().zip(&mut keys);
            kernels.derive_keys(pairs.map(|((key, input), derived)| Deriving {
                key,
                input,
                derived,
            }));
            keys
        });
    }
}

fn check_salsa(random: &mut Random, counter: u64, batch: &[Vec<u8>]) {
    let secrets: Vec<_> = batch.iter().map(|_| (random.array(), random.array())).collect();
    agree((counter, batch.iter().map(Vec::len).collect::<Vec<_>>()), |kernels| {
        let mut batch = batch.to_vec();
        let pairs = secrets.iter().zip(&mut batch);
        kernels.xor_streams(pairs.map(|((key, nonce), data)| Stream { key, nonce, counter, data }));
        batch
    });
}

#[test]
fn salsa_at_every_batch_size_and_boundary() {
    let mut random = Random(5);
    let edges: Vec<_> = (0..=64).chain(around(64, 34)).map(|length| random.bytes(length)).collect();
    for batch in random.batches().iter().map(Vec::as_slice).chain(edges.chunks(1)) {
        check_salsa(&mut random, 1, batch);
    }
    check_salsa(&mut random, 0, &edges);
}

#[test]
fn salsa_carries_its_counter_in_every_lane() {
    let mut random = Random(6);
    let batch = [random.bytes(64 * 39 + 5)];
    for before in 0..=40 {
        check_salsa(&mut random, (1 << 32) - before, &batch);
    }
    check_salsa(&mut random, u64::MAX - 41, &batch);
}

#[test]
fn poly1305_at_every_length() {
    let mut random = Random(7);
    let data = random.bytes(20_100);
    for length in (0..=130).chain(around(16, 70)).chain([20_000]) {
        let key = random.array();
        agree(length, |kernels| kernels.tag(&key, &data[length % 61..][..length]));
    }
}

fn poly1305_key(r: u128, pad: u128) -> [u8; 32] {
    [r.to_le_bytes(), pad.to_le_bytes()].as_flattened().try_into().unwrap()
}

#[test]
fn poly1305_on_extreme_limbs() {
    let mut random = Random(8);
    let low = u128::from(u64::MAX);
    let mut extremes = vec![0, 1, 2, 4, low, !low, u128::MAX - 4, u128::MAX];
    extremes.extend((0..5).map(|limb| ((1 << 26) - 1) << (26 * limb)));
    for (&r, blocks) in extremes.iter().flat_map(|r| [1, 2, 3, 32, 41, 64].map(|n| (r, n))) {
        let mixed = (0..blocks).flat_map(|_| extremes[random.below(extremes.len())].to_le_bytes());
        for message in [mixed.collect(), vec![0; 16 * blocks], vec![0xff; 16 * blocks + 15]] {
            let keys = [0, u128::MAX].map(|pad| poly1305_key(r, pad));
            agree((r, blocks), |kernels| keys.map(|key| kernels.tag(&key, &message)));
        }
    }
}

/// Random messages never bring the sum near p, so solve for a last block that does.
#[test]
fn poly1305_when_the_sum_lands_beside_the_modulus() {
    let (mut random, bit) = (Random(9), |index: usize| U320::ONE << index);
    let p = bit(130) - U320::from(5);
    let step = |offset: usize, at: U320| (at + U320::from(offset) - U320::from(6)) % p;
    let targets = [p, bit(26), bit(64), bit(128)].map(|at| (0..13).map(move |i| step(i, at)));
    for (target, blocks) in targets.into_iter().flatten().flat_map(|t| [(t, 2), (t, 32)]) {
        let r = u128::from_le_bytes(random.array()) & 0x0fff_fffc_0fff_fffc_0fff_fffc_0fff_ffff;
        let wanted = target * U320::from(r).inv_mod(p).unwrap() % p;
        let message = loop {
            let mut message = random.bytes(16 * (blocks - 1));
            let terms = message.chunks(16).map(|block| U320::from_le_slice(block) + bit(128));
            let sum = terms.fold(U320::ZERO, |sum, term| (sum + term) * U320::from(r) % p);
            if let Ok(last) = u128::try_from((wanted + p + p - sum - bit(128)) % p) {
                message.extend(last.to_le_bytes());
                break message;
            }
        };
        for (name, kernels) in paths() {
            let tag = u128::from_le_bytes(kernels.tag(&poly1305_key(r, 0), &message));
            assert_eq!(tag, target.wrapping_to::<u128>(), "{name}, {blocks} blocks");
        }
    }
}
