//! The container: version 1, the seed sealed to the provider, then the encrypted envelope.

use zeroize::Zeroizing;

use crate::crypto::keccak::{self, Hash};
use crate::crypto::sealed_box::{self, Parcel};
use crate::crypto::secretbox::{self, Boxing, NONCE, TAG};
use crate::crypto::x25519::{PublicKey, SecretKey};
use crate::crypto::{Secret, fill_random, kdf};
use crate::error::{Code, Error, Result};
use crate::json::MAX_BYTES;
use crate::network::Address;

/// The largest container that a single job can carry in its body.
pub const INLINE_LIMIT: usize = 15_679_488;

/// Room for the largest request, with its envelope.
const LARGEST: usize = MAX_BYTES + (1 << 20);

const VERSION: u8 = 1;

/// The version byte and the wrapped seed.
const HEAD: usize = 1 + sealed_box::OVERHEAD + 32;

/// The bytes before the envelope. An unsealed container leaves this much room.
pub const ROOM: usize = HEAD + NONCE + TAG;

/// The randomness of one container: its seed, its one-time X25519 secret, and its nonce in the
/// first 24 bytes of the third part.
pub type Entropy = [[u8; 32]; 3];

pub fn fresh_entropy(containers: usize) -> Result<Zeroizing<Vec<Entropy>>> {
    let mut entropy = Zeroizing::new(vec![Entropy::default(); containers]);
    fill_random(entropy.as_flattened_mut().as_flattened_mut())?;
    Ok(entropy)
}

/// The envelope's key is bound to the owner, so a wrap lifted into another's order opens nothing.
pub fn envelope_key(seed: &[u8; 32], owner: &Address) -> Secret {
    kdf::derive(seed, &[b"vorq-dek", &owner.0])
}

/// A container's head, and the seed that is sealed in it. It is on the heap, so that a move leaves no copy
/// of the seed.
pub struct Wrap(Box<Zeroizing<[u8; HEAD + 32]>>);

impl Wrap {
    fn head(&self) -> &[u8] {
        &self.0[..HEAD]
    }

    fn seed(&self) -> &[u8; 32] {
        self.0.last_chunk().expect("the seed follows the head")
    }
}

/// Seals the seed of each entropy to its recipient. The recipients may be mixed.
pub fn wrap_seeds(recipients: &[&PublicKey], entropy: &[Entropy]) -> Result<Vec<Wrap>> {
    assert_eq!(recipients.len(), entropy.len());
    let mut wraps = Vec::from_iter(entropy.iter().map(|_| Wrap(Box::new(Zeroizing::new([0; _])))));
    let parcels =
        wraps.iter_mut().zip(recipients).zip(entropy).map(|((Wrap(bytes), to), entropy)| {
            let [seed, one_time_secret, _] = entropy;
            bytes[0] = VERSION;
            bytes[HEAD - 32..HEAD].copy_from_slice(seed);
            bytes[HEAD..].copy_from_slice(seed);
            Parcel { to, one_time_secret, boxed: &mut bytes[1..HEAD] }
        });
    sealed_box::seal_all(&mut parcels.collect::<Vec<_>>())?;
    Ok(wraps)
}

/// Seals containers whose envelopes are in the clear after `ROOM` bytes, and returns their
/// commitments. Of the entropy, only the nonces are read.
pub fn seal(
    owner: &Address,
    containers: &mut [&mut [u8]],
    wraps: Vec<Wrap>,
    entropy: &[Entropy],
) -> Vec<Hash> {
    assert!(containers.len() == wraps.len() && containers.len() == entropy.len());
    let keys: Vec<_> = wraps.iter().map(|wrap| envelope_key(wrap.seed(), owner)).collect();
    let boxings = containers.iter_mut().enumerate().map(|(i, container)| {
        container[..HEAD].copy_from_slice(wraps[i].head());
        let (nonce, tagged) = container[HEAD..].split_first_chunk_mut().expect("there is room");
        nonce.copy_from_slice(&entropy[i][2][..NONCE]);
        Boxing { key: &keys[i], nonce, tagged }
    });
    secretbox::seal_many(&mut boxings.collect::<Vec<_>>());
    commitments(&containers.iter().map(|container| &**container).collect::<Vec<_>>())
}

/// The commitment `c` of each container, which has a head at least.
pub fn commitments(containers: &[&[u8]]) -> Vec<Hash> {
    let ciphertexts: Vec<_> = containers.iter().map(|container| &container[HEAD..]).collect();
    let outer = containers.iter().zip(keccak::hash_many(&ciphertexts)).map(|(container, hash)| {
        let mut bytes = [0; HEAD + 32];
        bytes[..HEAD].copy_from_slice(&container[..HEAD]);
        bytes[HEAD..].copy_from_slice(&hash);
        bytes
    });
    keccak::hash_many(&outer.collect::<Vec<_>>())
}

pub fn check_form(container: &[u8]) -> Result<()> {
    let error = if container.len() < HEAD {
        Error::new(Code::TooShort, format!("has fewer than {HEAD} bytes"))
    } else if container.len() > LARGEST {
        Error::new(Code::TooLarge, format!("has more than {} MiB", LARGEST >> 20))
    } else if container[0] != VERSION {
        Error::new(Code::BadVersion, format!("does not start with version {VERSION}"))
    } else {
        return Ok(());
    };
    Err(error.at("container"))
}

/// The seed that each checked container wraps to `key`.
pub fn unwrap_seeds(containers: &[&[u8]], key: &SecretKey) -> Result<Vec<Result<Secret>>> {
    let wraps = containers.iter().map(|container| Zeroizing::new(container[1..HEAD].to_vec()));
    let mut wraps: Vec<_> = wraps.collect();
    let mut boxes: Vec<_> = wraps.iter_mut().map(|wrap| &mut wrap[..]).collect();
    let opened = sealed_box::open_many(key, &mut boxes)?;
    let refusal = || Error::new(Code::UnwrapFailed, "is not sealed to this key").at("container");
    let seeds = wraps.iter().zip(opened).map(|(wrap, opened)| wrap.last_chunk().filter(|_| opened));
    Ok(seeds.map(|seed| seed.copied().map(Secret::new).ok_or_else(refusal)).collect())
}

/// Decrypts a checked container in place, and returns its envelope.
pub fn decrypt<'a>(container: &'a mut [u8], seed: &[u8; 32], owner: &Address) -> Result<&'a [u8]> {
    let refusal = || Error::new(Code::DecryptFailed, "does not open under the order's owner");
    container[HEAD..]
        .split_first_chunk_mut()
        .and_then(|(nonce, tagged)| secretbox::open(&envelope_key(seed, owner), nonce, tagged))
        .ok_or_else(|| refusal().at("container"))
}

/// Both steps for one container.
#[cfg(test)]
pub fn open<'a>(container: &'a mut [u8], key: &SecretKey, owner: &Address) -> Result<&'a [u8]> {
    let seed = unwrap_seeds(&[container], key)?.swap_remove(0)?;
    decrypt(container, &seed, owner)
}
