//! libsodium's sealed box, in place: a one-time public key, a 16-byte tag, then the data.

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
    let secrets: Vec<_> = batch.iter().map(|sealing| sealing.one_time_secret).collect();
    let agreements = x25519::agree_many(recipient, &secrets)?;
    let nonces: Vec<_> = agreements.iter().map(|one| nonce(&one.public, recipient.key())).collect();
    let shared: Vec<_> = agreements.iter().map(|one| one.shared.clone()).collect();
    let keys = secretbox::box_keys(&shared);
    let mut boxings = Vec::with_capacity(batch.len());
    for (i, sealing) in batch.iter_mut().enumerate() {
        let (public, tagged) = sealing.boxed.split_at_mut(32);
        public.copy_from_slice(&agreements[i].public);
        boxings.push(Boxing { key: &keys[i], nonce: &nonces[i], tagged });
    }
    secretbox::seal_many(&mut boxings);
    Ok(())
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
