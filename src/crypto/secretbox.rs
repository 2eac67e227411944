//! libsodium's secretbox (XSalsa20 and Poly1305), in place: a 16-byte tag, then the data.

use poly1305::Poly1305;
use salsa20::XSalsa20;
use salsa20::cipher::consts::U10;
use salsa20::cipher::{KeyInit, KeyIvInit, StreamCipher};
use subtle::ConstantTimeEq;

use super::Secret;

pub const NONCE: usize = 24;
pub const TAG: usize = 16;

/// One message to encrypt. `tagged` starts with room for the tag, and the plaintext follows.
pub struct Boxing<'a> {
    pub key: &'a [u8; 32],
    pub nonce: &'a [u8; NONCE],
    pub tagged: &'a mut [u8],
}

pub fn seal_many(batch: &mut [Boxing<'_>]) {
    for Boxing { key, nonce, tagged } in batch {
        let (tag, data) = tagged.split_at_mut(TAG);
        let (mut stream, mac) = start(key, nonce);
        stream.apply_keystream(data);
        tag.copy_from_slice(&mac.compute_unpadded(data));
    }
}

/// Decrypts in place and returns the plaintext, or `None` if the tag is wrong.
pub fn open<'a>(key: &[u8; 32], nonce: &[u8; NONCE], tagged: &'a mut [u8]) -> Option<&'a [u8]> {
    let (tag, data) = tagged.split_at_mut_checked(TAG)?;
    let (mut stream, mac) = start(key, nonce);
    bool::from(mac.compute_unpadded(data)[..].ct_eq(tag)).then(|| {
        stream.apply_keystream(data);
        &*data
    })
}

/// The secretbox keys that libsodium's boxes derive from X25519 shared secrets.
pub fn box_keys(shared: &[Secret]) -> Vec<Secret> {
    let key = |secret: &Secret| salsa20::hsalsa::<U10>((&**secret).into(), &[0; 16].into()).into();
    shared.iter().map(|secret| Secret::new(key(secret))).collect()
}

fn start(key: &[u8; 32], nonce: &[u8; NONCE]) -> (XSalsa20, Poly1305) {
    let mut stream = XSalsa20::new(key.into(), nonce.into());
    let mut mac_key = Secret::default();
    stream.apply_keystream(&mut *mac_key);
    (stream, Poly1305::new((&*mac_key).into()))
}
