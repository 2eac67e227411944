//! libsodium's secretbox (XSalsa20 and Poly1305), in place: a 16-byte tag, then the data.

use poly1305::Poly1305;
use salsa20::XSalsa20;
use salsa20::cipher::{KeyInit, KeyIvInit, StreamCipher};

use super::{Secret, stack};
use crate::kernels::symmetric::kernels;

pub const NONCE: usize = 24;
pub const TAG: usize = 16;

/// One message to encrypt or decrypt. `tagged` starts with the tag or room for it.
pub struct Boxing<'a> {
    pub key: &'a [u8; 32],
    pub nonce: &'a [u8; NONCE],
    pub tagged: &'a mut [u8],
}

pub fn seal_many(batch: &mut [Boxing<'_>]) {
    match kernels() {
        Some(kernels) => vector::seal_many(kernels, batch),
        None => wiped(|| batch.iter_mut().for_each(portable::seal)),
    }
}

/// Decrypts in place and returns the plaintext, or `None` if the tag is wrong.
pub fn open<'a>(key: &[u8; 32], nonce: &[u8; NONCE], tagged: &'a mut [u8]) -> Option<&'a [u8]> {
    (tagged.len() >= TAG && open_many(&mut [Boxing { key, nonce, tagged }])[0])
        .then(|| &tagged[TAG..])
}

/// Decrypts in place each box whose tag is right, and says which those were.
pub fn open_many(batch: &mut [Boxing<'_>]) -> Vec<bool> {
    match kernels() {
        Some(kernels) => vector::open_many(kernels, batch),
        None => wiped(|| {
            batch.iter_mut().map(|one| portable::open(one.key, one.nonce, one.tagged)).collect()
        }),
    }
}

/// The secretbox keys that libsodium's boxes derive from X25519 shared secrets.
pub fn box_keys(shared: &[&Secret]) -> Vec<Secret> {
    match kernels() {
        Some(kernels) => vector::box_keys(kernels, shared),
        None => wiped(|| shared.iter().copied().map(portable::box_key).collect()),
    }
}

/// `box_keys` and `seal_many` for one message, by libraries that no path otherwise encrypts with.
pub(super) fn box_by_library(shared: &Secret, nonce: &[u8; NONCE], tagged: &mut [u8]) {
    wiped(|| by_rust_crypto(&mut Boxing { key: &portable::box_key(shared), nonce, tagged }));
}

fn by_rust_crypto(Boxing { key, nonce, tagged }: &mut Boxing<'_>) {
    let (mut stream, mut mac_key) =
        (XSalsa20::new((*key).into(), (*nonce).into()), Secret::default());
    let (tag, data) = tagged.split_at_mut(TAG);
    stream.apply_keystream(&mut *mac_key);
    stream.apply_keystream(data);
    tag.copy_from_slice(&Poly1305::new((&*mac_key).into()).compute_unpadded(data));
}

fn wiped<T>(by_library: impl FnOnce() -> T) -> T {
    stack::wiped::<{ stack::LIBRARY }, _>(by_library)
}

/// dryoc has vector code for Arm too. In place, it keeps a plaintext at the start of the buffer.
mod portable {
    use dryoc::classic::crypto_secretbox::{
        crypto_secretbox_easy_inplace, crypto_secretbox_open_easy_inplace,
    };
    use salsa20::cipher::consts::U10;

    use super::{Boxing, NONCE, Secret, TAG};

    pub fn seal(Boxing { key, nonce, tagged }: &mut Boxing<'_>) {
        tagged.rotate_left(TAG);
        crypto_secretbox_easy_inplace(tagged, nonce, key).expect("there is room for the tag");
    }

    pub fn open(key: &[u8; 32], nonce: &[u8; NONCE], tagged: &mut [u8]) -> bool {
        crypto_secretbox_open_easy_inplace(tagged, nonce, key)
            .map(|()| tagged.rotate_right(TAG))
            .is_ok()
    }

    pub fn box_key(shared: &Secret) -> Secret {
        Secret::new(salsa20::hsalsa::<U10>((&**shared).into(), &[0; 16].into()).into())
    }
}

/// The first block of a box's key stream is set aside: half is the Poly1305 key, and half encrypts
/// the start of the data. The rest of the data then begins on a block boundary.
mod vector {
    use subtle::ConstantTimeEq;

    use super::{Boxing, NONCE, Secret, TAG};
    use crate::kernels::symmetric::{Deriving, Kernels, Stream, xor_into};

    /// Boxes sealed together: as many as the widest lanes, with their keys on the stack.
    const GROUP: usize = 16;

    type FirstBlock = [[u8; 32]; 2];

    fn subkey<'a>(key: &'a [u8; 32], nonce: &'a [u8; NONCE], to: &'a mut [u8; 32]) -> Deriving<'a> {
        Deriving { key, input: &nonce.as_chunks().0[0], derived: to }
    }

    fn stream<'a>(
        key: &'a [u8; 32],
        nonce: &'a [u8; NONCE],
        counter: u64,
        data: &'a mut [u8],
    ) -> Stream<'a> {
        Stream { key, nonce: &nonce.as_chunks().0[2], counter, data }
    }

    /// Stores whole registers, where `Zeroize` would store a byte at a time.
    fn wipe(secrets: &mut [[u8; 32]]) {
        secrets.fill([0; 32]);
        zeroize::optimization_barrier(secrets);
    }

    fn same_tag(a: [u8; TAG], b: [u8; TAG]) -> bool {
        u128::from_ne_bytes(a).ct_eq(&u128::from_ne_bytes(b)).into()
    }

    fn start_and_rest(data: &mut [u8]) -> (&mut [u8], &mut [u8]) {
        data.split_at_mut(data.len().min(32))
    }

    pub fn seal_many(kernels: Kernels, batch: &mut [Boxing<'_>]) {
        for group in batch.chunks_mut(GROUP) {
            let mut keys = [[0; 32]; GROUP];
            let mut firsts = [FirstBlock::default(); GROUP];
            let pairs = group.iter().zip(&mut keys);
            kernels.derive_keys(pairs.map(|(one, key)| subkey(one.key, one.nonce, key)));
            let triples = group.iter_mut().zip(&keys).zip(&mut firsts);
            kernels.xor_streams(triples.flat_map(|((one, key), first)| {
                let (_, rest) = start_and_rest(&mut one.tagged[TAG..]);
                [
                    stream(key, one.nonce, 0, first.as_flattened_mut()),
                    stream(key, one.nonce, 1, rest),
                ]
            }));
            for (one, [mac_key, opening]) in group.iter_mut().zip(&firsts) {
                let (tag, data) = one.tagged.split_at_mut(TAG);
                xor_into(start_and_rest(data).0, opening);
                tag.copy_from_slice(&kernels.tag(mac_key, data));
            }
            wipe(&mut keys);
            wipe(firsts.as_flattened_mut());
        }
    }

    pub fn open_many(kernels: Kernels, batch: &mut [Boxing<'_>]) -> Vec<bool> {
        let mut genuine = Vec::with_capacity(batch.len());
        for group in batch.chunks_mut(GROUP) {
            let mut keys = [[0; 32]; GROUP];
            let mut firsts = [FirstBlock::default(); GROUP];
            let pairs = group.iter().zip(&mut keys);
            kernels.derive_keys(pairs.map(|(one, key)| subkey(one.key, one.nonce, key)));
            let triples = group.iter().zip(&keys).zip(&mut firsts);
            kernels
                .xor_streams(triples.map(|((one, key), first)| {
                    stream(key, one.nonce, 0, first.as_flattened_mut())
                }));
            let done = genuine.len();
            for (one, [mac_key, _]) in group.iter().zip(&firsts) {
                let (tag, data) = one.tagged.split_first_chunk().expect("a box has a tag");
                genuine.push(same_tag(kernels.tag(mac_key, data), *tag));
            }
            let opened = group.iter_mut().enumerate().filter(|(i, _)| genuine[done + i]);
            kernels.xor_streams(opened.map(|(i, one)| {
                let (start, rest) = start_and_rest(&mut one.tagged[TAG..]);
                xor_into(start, &firsts[i][1]);
                stream(&keys[i], one.nonce, 1, rest)
            }));
            wipe(&mut keys);
            wipe(firsts.as_flattened_mut());
        }
        genuine
    }

    pub fn box_keys(kernels: Kernels, shared: &[&Secret]) -> Vec<Secret> {
        let mut keys = vec![Secret::default(); shared.len()];
        let pairs = shared.iter().zip(&mut keys);
        kernels.derive_keys(pairs.map(|(key, derived)| Deriving { key, input: &[0; 16], derived }));
        keys
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernels::symmetric::tests::{Random, around, paths};

    #[test]
    fn every_path_seals_and_opens_as_the_libraries_do() {
        let mut random = Random(1);
        let mut batches = random.batches();
        batches.push((0..=33).chain(around(32, 36)).map(|length| random.bytes(length)).collect());
        for batch in batches {
            let secrets: Vec<_> = batch.iter().map(|_| (random.array(), random.array())).collect();
            let sealed = |seal: &dyn Fn(&mut [Boxing<'_>])| {
                let mut boxes: Vec<_> =
                    batch.iter().map(|m| [&[7; TAG], &m[..]].concat()).collect();
                let pairs = secrets.iter().zip(&mut boxes);
                let boxings = pairs.map(|((key, nonce), tagged)| Boxing { key, nonce, tagged });
                seal(&mut boxings.collect::<Vec<_>>());
                boxes
            };
            let expected = sealed(&|batch| batch.iter_mut().for_each(by_rust_crypto));
            let mut boxes = sealed(&|batch| batch.iter_mut().for_each(portable::seal));
            assert!(boxes == expected, "portable, a batch of {}", batch.len());
            for ((tagged, (key, nonce)), message) in boxes.iter_mut().zip(&secrets).zip(&batch) {
                assert!(portable::open(key, nonce, tagged) && tagged[TAG..] == message[..]);
            }
            for (name, kernels) in paths() {
                let mut boxes = sealed(&|batch| vector::seal_many(kernels, batch));
                assert!(boxes == expected, "{name}, a batch of {}", batch.len());
                // Every third box is spoiled, and must spoil no other.
                boxes.iter_mut().step_by(3).for_each(|tagged| tagged[0] ^= 1);
                let (before, pairs) = (boxes.clone(), secrets.iter().zip(&mut boxes));
                let boxings = pairs.map(|((key, nonce), tagged)| Boxing { key, nonce, tagged });
                let opened = vector::open_many(kernels, &mut boxings.collect::<Vec<_>>());
                for (i, tagged) in boxes.iter().enumerate() {
                    let expected = if i % 3 == 0 { &before[i][TAG..] } else { &batch[i][..] };
                    assert!(opened[i] == (i % 3 > 0) && tagged[TAG..] == *expected, "{name}");
                }
            }
        }
    }

    #[test]
    fn a_changed_box_is_refused_and_left_encrypted() {
        let mut random = Random(2);
        let (key, nonce, mut sealed) = (&random.array(), &random.array(), random.bytes(TAG + 600));
        let message = sealed[TAG..].to_vec();
        seal_many(&mut [Boxing { key, nonce, tagged: &mut sealed }]);
        for place in (0..TAG).chain((TAG..sealed.len()).step_by(7)) {
            let mut changed = sealed.clone();
            changed[place] ^= 1 << (place % 8);
            let before = changed.clone();
            assert!(!portable::open(key, nonce, &mut changed));
            let boxing = &mut [Boxing { key, nonce, tagged: &mut changed }];
            assert!(paths().all(|(_, kernels)| vector::open_many(kernels, boxing) == [false]));
            assert_eq!(changed, before);
        }
        assert_eq!(open(key, nonce, &mut sealed[..TAG - 1]), None);
        assert_eq!(open(key, nonce, &mut sealed), Some(&message[..]));
    }

    #[test]
    fn every_path_derives_the_libraries_box_keys() {
        let mut random = Random(3);
        let shared: Vec<_> = (0..19).map(|_| Secret::new(random.array())).collect();
        let expected: Vec<_> = shared.iter().map(portable::box_key).collect();
        assert!(paths().all(|(_, kernels)| vector::box_keys(kernels, &Vec::from_iter(&shared)) == expected));
    }
}
