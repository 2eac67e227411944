//! libsodium's sealed box, in place: a one-time public key, a 16-byte tag, then the data.

#[cfg(test)]
use super::guarded::faults::{Site, strike};
use super::guarded::{Fuse, Guard, SPOT_CHECKED};
use super::secretbox::{self, Boxing, NONCE, TAG};
use super::x25519::{self, PublicKey, SecretKey};
use crate::error::Result;
use crate::json::room;

/// How much longer a box is than its message.
pub const OVERHEAD: usize = 32 + TAG;

/// One message for any recipient. `boxed` starts with `OVERHEAD` bytes of room, then the plaintext.
pub struct Parcel<'a> {
    pub to: &'a PublicKey,
    pub one_time_secret: &'a [u8; 32],
    pub boxed: &'a mut [u8],
}

static FUSE: Fuse = Fuse::new();

/// Refuses to go on once a check has failed. Boxes that were sealed before must then not leave.
pub fn require_no_fault() -> Result<()> {
    FUSE.require(true)?;
    Guard::selected().map_or(Ok(()), |guard| guard.fuse.require(true))
}

/// Seals each parcel in place. The recipients may be mixed, in any order.
pub fn seal_all(batch: &mut [Parcel<'_>]) -> Result<()> {
    seal_under(&FUSE, batch)
}

fn seal_under(fuse: &Fuse, batch: &mut [Parcel<'_>]) -> Result<()> {
    fuse.require(true)?;
    let meetings = Vec::from_iter(batch.iter().map(|parcel| (parcel.to, parcel.one_time_secret)));
    let agreements = x25519::agree_many(&meetings)?;
    let pairs = agreements.iter().zip(&meetings);
    let nonces = Vec::from_iter(pairs.map(|(one, (to, _))| nonce(&one.public, to)));
    // The libraries encrypt one box of each run too. A nonce is random and public, so it can pick.
    let spots = (0..batch.len()).step_by(SPOT_CHECKED).map(|run| run + usize::from(nonces[run][0]));
    let by_library = |i: usize| {
        let mut tagged = room::copy(&batch.get(i)?.boxed[32..]);
        secretbox::box_by_library(&agreements[i].shared.0, &nonces[i], &mut tagged);
        Some((i, tagged))
    };
    let expected: Vec<_> = spots.filter_map(by_library).collect();
    #[cfg(test)]
    let nonces = strike(Site::Boxes, nonces);
    let shared: Vec<_> = agreements.iter().map(|one| &one.shared.0).collect();
    let keys = secretbox::box_keys(&shared);
    let mut boxings = Vec::with_capacity(batch.len());
    for (i, parcel) in batch.iter_mut().enumerate() {
        let (public, tagged) = parcel.boxed.split_at_mut(32);
        public.copy_from_slice(&agreements[i].public);
        boxings.push(Boxing { key: &keys[i], nonce: &nonces[i], tagged });
    }
    secretbox::seal_many(&mut boxings);
    fuse.require(expected.iter().all(|(i, tagged)| batch[*i].boxed[32..] == tagged[..]))
}

/// Decrypts each box in place, and says which were for `key`. The plaintext of such a box starts at
/// `OVERHEAD`, and any other box is left as it was. An error is no fault of any one box.
pub fn open_many(key: &SecretKey, boxes: &mut [&mut [u8]]) -> Result<Vec<bool>> {
    match Guard::selected() {
        Some(guard) => open_under(guard, key, boxes),
        None => Ok(boxes.iter_mut().map(|boxed| open(key, boxed).is_some()).collect()),
    }
}

pub(super) fn open_under(
    guard: &Guard,
    key: &SecretKey,
    boxes: &mut [&mut [u8]],
) -> Result<Vec<bool>> {
    let senders = Vec::from_iter(boxes.iter().map(|boxed| sender(boxed)));
    let shared = guard.run(key, &Vec::from_iter(senders.iter().flatten()))?;
    let keys = secretbox::box_keys(&Vec::from_iter(shared.iter().map(|shared| &shared.0)));
    let nonces =
        Vec::from_iter(senders.iter().flatten().map(|one| nonce(one.bytes(), key.public())));
    let readable = boxes.iter_mut().zip(&senders).filter(|(_, sender)| sender.is_some());
    let boxings = readable.zip(keys.iter().zip(&nonces)).map(|((boxed, _), (key, nonce))| Boxing {
        key,
        nonce,
        tagged: &mut boxed[32..],
    });
    let fitting = secretbox::open_many(&mut boxings.collect::<Vec<_>>());
    for ((sender, shared), &fits) in senders.iter().flatten().zip(&shared).zip(&fitting) {
        // A tag that fits proves its secret right. One that does not may be our fault.
        guard.fuse.require(fits || key.agree(sender) == *shared)?;
    }
    let mut fitting = fitting.into_iter();
    Ok(senders.iter().map(|sender| sender.is_some() && fitting.next() == Some(true)).collect())
}

/// Decrypts in place and returns the plaintext, or `None` if the box is not for `key`. The library
/// makes the shared secret on any path.
pub fn open<'a>(key: &SecretKey, boxed: &'a mut [u8]) -> Option<&'a [u8]> {
    let sender = sender(boxed)?;
    let keys = secretbox::box_keys(&[&key.agree(&sender).0]);
    secretbox::open(&keys[0], &nonce(sender.bytes(), key.public()), &mut boxed[32..])
}

/// A box's one-time key, unless the box is too short or the key is of small order.
fn sender(boxed: &[u8]) -> Option<PublicKey> {
    PublicKey::of_large_order(*boxed.first_chunk().filter(|_| boxed.len() >= OVERHEAD)?)
}

/// The recipient's key is hashed as it was given, whether or not that form is canonical.
fn nonce(sender: &[u8; 32], recipient: &PublicKey) -> [u8; NONCE] {
    let mut hasher = blake2b_simd::Params::new().hash_length(NONCE).to_state();
    let mut nonce = [0; NONCE];
    nonce.copy_from_slice(hasher.update(sender).update(recipient.bytes()).finalize().as_bytes());
    nonce
}

#[cfg(test)]
pub(super) mod tests {
    use super::super::guarded::faults::{Fault, PLAN};
    use super::*;
    use crate::crypto::Secret;
    use crate::error::Code;

    /// A box whose tag is right for the zero secret that its sender's key gives.
    pub fn from_small_order(to: &PublicKey) -> Vec<u8> {
        let mut boxed = vec![0; OVERHEAD + 5];
        secretbox::box_by_library(&Secret::default(), &nonce(&[0; 32], to), &mut boxed[32..]);
        boxed
    }

    #[test]
    fn a_wrongly_encrypted_run_of_boxes_is_withheld_and_so_is_every_later_box() {
        let (key, fuse) = (SecretKey::new(Secret::new([3; 32])), Fuse::new());
        let (to, one_time_secret) = (key.public(), &[9; 32]);
        let seal = |count: usize| {
            let mut boxes = vec![[7; OVERHEAD + 32]; count];
            let parcels = boxes.iter_mut().map(|boxed| Parcel { to, one_time_secret, boxed });
            seal_under(&fuse, &mut Vec::from_iter(parcels)).map(|()| boxes)
        };
        assert_eq!(open(&key, &mut seal(SPOT_CHECKED).unwrap()[0]), Some(&[7; 32][..]));
        PLAN.set(Some((Site::Boxes, Fault::FlipAll)));
        assert_eq!(seal(SPOT_CHECKED).unwrap_err().code(), Code::ArithmeticFault);
        assert_eq!(seal(1).unwrap_err().code(), Code::ArithmeticFault);
    }
}
