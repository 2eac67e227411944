//! The key under which the durable client keeps requests, and derives its orders' randomness.

use super::secretbox::{self, Boxing, NONCE, TAG};
use super::x25519::{PublicKey, SecretKey};
use super::{Secret, fill_random, kdf};
use crate::error::{Code, Error, Result};

/// The bytes before a stored request: its nonce and its tag.
pub const OVERHEAD: usize = NONCE + TAG;

/// It follows from the wallet's result key, so every process with the wallet has the same one.
pub struct StoreKey(Secret);

impl StoreKey {
    pub fn of(result_key: &SecretKey) -> Self {
        Self(kdf::derive(&result_key.secret, &[b"vorq-fast store key"]))
    }

    /// Encrypts in place what follows the first `OVERHEAD` bytes. It opens only for this job.
    pub fn encrypt(&self, job_id: &[u8], boxed: &mut [u8]) -> Result<()> {
        let (nonce, tagged) = boxed.split_first_chunk_mut().expect("the caller left room");
        fill_random(nonce)?;
        secretbox::seal_many(&mut [Boxing { key: &self.request_key(job_id), nonce, tagged }]);
        Ok(())
    }

    pub fn decrypt<'a>(&self, job_id: &[u8], boxed: &'a mut [u8]) -> Result<&'a [u8]> {
        boxed
            .split_first_chunk_mut()
            .and_then(|(nonce, tagged)| secretbox::open(&self.request_key(job_id), nonce, tagged))
            .ok_or_else(|| Error::new(Code::DecryptFailed, "the stored request does not open"))
    }

    fn request_key(&self, job_id: &[u8]) -> Secret {
        kdf::derive(&self.0, &[b"request", job_id])
    }

    /// Fills in a container's randomness, which decides its job's id.
    ///
    /// The same label, recipient and envelope always give the same id, so a client can find an
    /// order that its store has lost. A change in any of them changes every byte, so no key or
    /// nonce ever encrypts two different messages.
    pub fn derive_entropy(
        &self,
        label: &[u8],
        to: &PublicKey,
        envelope: &[u8],
        entropy: &mut [[u8; 32]; 3],
    ) {
        let digest = blake2b_simd::blake2b(envelope);
        for (part, bytes) in (0_u8..).zip(entropy) {
            // Only the last piece varies in length, so two inputs cannot run together.
            let info: [&[u8]; 5] = [b"entropy", &[part], to.bytes(), digest.as_bytes(), label];
            bytes.copy_from_slice(&*kdf::derive(&self.0, &info));
        }
    }
}
