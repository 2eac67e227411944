//! HKDF-SHA256 with an empty salt and 32 bytes of output.

use hkdf::Hkdf;
use sha2::Sha256;

use super::{Secret, stack};

/// The parts of `info` are joined.
pub fn derive(secret: &[u8; 32], info: &[&[u8]]) -> Secret {
    let mut key = Secret::default();
    stack::wiped::<{ stack::HASH }, _>(|| {
        Hkdf::<Sha256>::new(None, secret).expand_multi_info(info, &mut *key)
    })
    .expect("32 bytes are within HKDF's limit");
    key
}
