//! libsodium's sealed box, in place: a one-time public key, a 16-byte tag, then the data.

#[cfg(test)]
use super::faults::{Site, strike};
use super::guard::{Fuse, SPOT_CHECKED};
use super::secretbox::{self, Boxing, NONCE, TAG};
use super::x25519::{self, PublicKey, Recipient, SecretKey};
use crate::error::Result;

/// How much longer a box is than its message.
pub const OVERHEAD: usize = 32 + TAG;

/// One message to seal. `boxed` starts with `OVERHEAD` bytes of room, and the plaintext follows.
pub struct Sealing<'a> {
    pub one_time_secret: &'a [u8; 32],
    pub boxed: &'a mut [u8],
}

pub fn seal_many(recipient: &Recipient, batch: &mut [Sealing<'_>]) -> Result<()> {
    static FUSE: Fuse = Fuse::new();
    seal_under(&FUSE, recipient, batch)
}

/// One message for any recipient. `boxed` starts with `OVERHEAD` bytes of room, then the plaintext.
pub struct Parcel<'a> {
    pub to: &'a PublicKey,
    pub one_time_secret: &'a [u8; 32],
    pub boxed: &'a mut [u8],
}

/// Seals each parcel in place. The recipients may be mixed, in any order.
pub fn seal_all(batch: &mut [Parcel<'_>]) -> Result<()> {
    let mut sorted: Vec<_> = batch.iter_mut().collect();
    sorted.sort_by_key(|parcel| *parcel.to.bytes());
    for group in sorted.chunk_by_mut(|a, b| a.to == b.to) {
        let recipient = Recipient::new(*group[0].to);
        let sealings = group
            .iter_mut()
            .map(|one| Sealing { one_time_secret: one.one_time_secret, boxed: one.boxed });
        seal_many(&recipient, &mut sealings.collect::<Vec<_>>())?;
    }
    Ok(())
}

/// Decrypts each box in place, and says which were for `key`. The plaintext of such a box starts at
/// `OVERHEAD`, and any other box is left as it was. An error is no fault of any one box.
pub fn open_many(key: &SecretKey, boxes: &mut [&mut [u8]]) -> Result<Vec<bool>> {
    Ok(boxes.iter_mut().map(|boxed| open(key, boxed).is_some()).collect())
}

fn seal_under(fuse: &Fuse, recipient: &Recipient, batch: &mut [Sealing<'_>]) -> Result<()> {
    fuse.require(true)?;
    let secrets: Vec<_> = batch.iter().map(|sealing| sealing.one_time_secret).collect();
    let agreements = x25519::agree_many(recipient, &secrets)?;
    let nonces: Vec<_> = agreements.iter().map(|one| nonce(&one.public, recipient.key())).collect();
    // The libraries encrypt one box of each run too. A nonce is random and public, so it can pick.
    let spots = (0..batch.len()).step_by(SPOT_CHECKED).map(|run| run + usize::from(nonces[run][0]));
    let by_library = |i: usize| {
        let mut tagged = batch.get(i)?.boxed[32..].to_vec();
        secretbox::box_by_library(&agreements[i].shared, &nonces[i], &mut tagged);
        Some((i, tagged))
    };
    let expected: Vec<_> = spots.filter_map(by_library).collect();
    #[cfg(test)]
    let nonces = strike(Site::Boxes, nonces);
    let shared: Vec<_> = agreements.iter().map(|one| one.shared.clone()).collect();
    let keys = secretbox::box_keys(&shared);
    let mut boxings = Vec::with_capacity(batch.len());
    for (i, sealing) in batch.iter_mut().enumerate() {
        let (public, tagged) = sealing.boxed.split_at_mut(32);
        public.copy_from_slice(&agreements[i].public);
        boxings.push(Boxing { key: &keys[i], nonce: &nonces[i], tagged });
    }
    secretbox::seal_many(&mut boxings);
    fuse.require(expected.iter().all(|(i, tagged)| batch[*i].boxed[32..] == tagged[..]))
}

/// Decrypts in place and returns the plaintext, or `None` if the box is not for `key`.
pub fn open<'a>(key: &SecretKey, boxed: &'a mut [u8]) -> Option<&'a [u8]> {
    let (sender, tagged) = boxed.split_first_chunk_mut()?;
    let keys = secretbox::box_keys(&[key.agree(sender)?]);
    secretbox::open(&keys[0], &nonce(sender, key.public()), tagged)
}

/// The recipient's key is hashed as it was given, whether or not that form is canonical.
fn nonce(sender: &[u8; 32], recipient: &PublicKey) -> [u8; NONCE] {
    let mut hasher = blake2b_simd::Params::new().hash_length(NONCE).to_state();
    let mut nonce = [0; NONCE];
    nonce.copy_from_slice(hasher.update(sender).update(recipient.bytes()).finalize().as_bytes());
    nonce
}

#[cfg(test)]
mod tests {
    use super::super::Secret;
    use super::super::faults::{Fault, PLAN};
    use super::*;
    use crate::error::Code;

    #[test]
    fn a_wrongly_encrypted_run_of_boxes_is_withheld_and_so_is_every_later_box() {
        let (key, fuse) = (SecretKey::new(Secret::new([3; 32])), Fuse::new());
        let recipient = Recipient::new(*key.public());
        let seal = |count: usize| {
            let mut boxes = vec![[7; OVERHEAD + 32]; count];
            let sealings =
                boxes.iter_mut().map(|boxed| Sealing { one_time_secret: &[9; 32], boxed });
            seal_under(&fuse, &recipient, &mut sealings.collect::<Vec<_>>()).map(|()| boxes)
        };
        assert_eq!(open(&key, &mut seal(SPOT_CHECKED).unwrap()[0]), Some(&[7; 32][..]));
        PLAN.set(Some((Site::Boxes, Fault::FlipAll)));
        assert_eq!(seal(SPOT_CHECKED).unwrap_err().code(), Code::ArithmeticFault);
        assert_eq!(seal(1).unwrap_err().code(), Code::ArithmeticFault);
    }
}
