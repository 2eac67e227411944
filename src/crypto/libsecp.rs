//! The binding to libsecp256k1. Owning the context lets us choose how often it is blinded anew.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::ffi::{c_int, c_uint, c_void};
use std::ptr::{self, NonNull};

use secp256k1_sys::recovery::{self, RecoverableSignature};
use secp256k1_sys::{self as ffi, PublicKey};

use super::process::Process;
use super::{random_secret, rfc6979, stack};
use crate::error::{Code, Error, Result};

/// Blinding costs about one signature, so it is renewed after this many.
const USES_PER_BLINDING: u32 = 256;

struct Context {
    raw: NonNull<ffi::Context>,
    uses_left: u32,
    /// A fork blinds the context anew.
    process: Process,
}

thread_local! {
    static CONTEXT: RefCell<Context> = RefCell::new(Context {
        // SAFETY: the flag is valid, and `drop` frees the result.
        raw: unsafe { ffi::secp256k1_context_create(ffi::SECP256K1_START_NONE) },
        uses_left: 0,
        process: Process::default(),
    });
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: `raw` came from `secp256k1_context_create` and is not used again.
        unsafe { ffi::secp256k1_context_destroy(self.raw) }
    }
}

/// Runs one operation on a secret with this thread's blinded context. The library wipes its own
/// copies, but not those of our `nonce`.
fn blinded<T>(operation: impl FnOnce(*const ffi::Context) -> T) -> Result<T> {
    CONTEXT.with_borrow_mut(|context| {
        let process = Process::current();
        if context.uses_left == 0 || context.process != process {
            let seed = random_secret()?;
            // SAFETY: this thread alone holds the context, and the seed has 32 bytes.
            unsafe { ffi::secp256k1_context_randomize(context.raw, seed.as_ptr()) };
            (context.uses_left, context.process) = (USES_PER_BLINDING, process);
        }
        context.uses_left -= 1;
        Ok(stack::wiped::<{ stack::LIBRARY }, _>(|| operation(context.raw.as_ptr())))
    })
}

fn out_of_range() -> Error {
    Error::new(Code::InvalidKey, "a secp256k1 key is above zero and below the order of the group")
}

/// The public key's x ‖ y.
pub fn public_key(secret: &[u8; 32]) -> Result<[u8; 64]> {
    // SAFETY: the context is live, the secret has 32 bytes, and `point` is read only once filled.
    let made = blinded(|context| unsafe {
        let mut point = PublicKey::new();
        (ffi::secp256k1_ec_pubkey_create(context, &mut point, secret.as_ptr()) == 1)
            .then(|| coordinates(&point))
    });
    made?.ok_or_else(out_of_range)
}

/// r ‖ s ‖ v, with low s and v from 27.
pub fn sign(secret: &[u8; 32], digest: &[u8; 32]) -> Result<[u8; 65]> {
    let mut parsed = RecoverableSignature::new();
    // SAFETY: the context is live, both arrays have 32 bytes, and `nonce` needs no extra data.
    let signed = blinded(|context| unsafe {
        let (digest, secret) = (digest.as_ptr(), secret.as_ptr());
        let data = ptr::null();
        recovery::secp256k1_ecdsa_sign_recoverable(
            context,
            &mut parsed,
            digest,
            secret,
            Some(nonce),
            data,
        )
    })?;
    if signed != 1 {
        return Err(out_of_range());
    }
    let (mut signature, mut id) = ([0; 65], 0);
    // SAFETY: `parsed` holds a signature, and the output has room for its 64 bytes.
    unsafe {
        let (context, out) = (ffi::secp256k1_context_static, signature.as_mut_ptr());
        recovery::secp256k1_ecdsa_recoverable_signature_serialize_compact(
            context, out, &mut id, &parsed,
        );
    }
    signature[64] = 27 + id as u8;
    Ok(signature)
}

/// The x ‖ y of the key that made a signature, given r ‖ s and the parity of R's y.
pub fn recover(digest: &[u8; 32], compact: &[u8; 64], odd: bool) -> Option<[u8; 64]> {
    // SAFETY: the static context serves operations without secrets, the arrays have the sizes that
    // the calls read, the id is 0 or 1, and each output is read only after its call succeeds.
    unsafe {
        let context = ffi::secp256k1_context_static;
        let (mut parsed, mut point) = (RecoverableSignature::new(), PublicKey::new());
        let parse = recovery::secp256k1_ecdsa_recoverable_signature_parse_compact;
        let found = parse(context, &mut parsed, compact.as_ptr(), c_int::from(odd)) == 1
            && recovery::secp256k1_ecdsa_recover(context, &mut point, &parsed, digest.as_ptr())
                == 1;
        found.then(|| coordinates(&point))
    }
}

/// # Safety
/// libsecp256k1 has filled `point`.
unsafe fn coordinates(point: &PublicKey) -> [u8; 64] {
    let (mut bytes, mut len) = ([0; 65], 65);
    // SAFETY: the point is valid, and `len` is the size of `bytes`.
    unsafe {
        let (context, form) = (ffi::secp256k1_context_static, ffi::SECP256K1_SER_UNCOMPRESSED);
        ffi::secp256k1_ec_pubkey_serialize(context, bytes.as_mut_ptr(), &mut len, point, form);
    }
    let [_, coordinates @ ..] = bytes;
    coordinates
}

/// The library's own nonce, from a faster SHA-256 than the one that it is built with.
unsafe extern "C" fn nonce(
    out: *mut u8,
    digest: *const u8,
    secret: *const u8,
    _algorithm: *const u8,
    _data: *mut c_void,
    attempt: c_uint,
) -> c_int {
    // SAFETY: libsecp256k1 passes 32 bytes behind each of the three pointers.
    unsafe { *out.cast::<[u8; 32]>() = *rfc6979::nonce(&*secret.cast(), &*digest.cast(), attempt) };
    1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[cfg(target_os = "linux")]
    #[test]
    fn a_fork_blinds_the_context_anew() {
        let uses_left = || {
            public_key(&[9; 32]).unwrap();
            CONTEXT.with_borrow(|context| context.uses_left).to_le_bytes()
        };
        let (first, second) = (uses_left(), uses_left());
        assert_ne!(first, second);
        assert_eq!(super::super::process::tests::in_a_fork(uses_left), first);
    }

    #[test]
    fn nonces_equal_the_librarys_on_retries_and_digests_past_the_group_order() {
        for (digest, attempt) in [([0; 32], 0), ([7; 32], 1), ([0xff; 32], 0), ([0xff; 32], 3)] {
            let (secret, mut theirs) = ([9; 32], [0; 32]);
            // SAFETY: the three arrays have 32 bytes, and the optional pointers may be null.
            unsafe {
                let derive = ffi::secp256k1_nonce_function_rfc6979.unwrap();
                let (digest, secret) = (digest.as_ptr(), secret.as_ptr());
                derive(theirs.as_mut_ptr(), digest, secret, ptr::null(), ptr::null_mut(), attempt);
            }
            assert_eq!(*rfc6979::nonce(&secret, &digest, attempt), theirs);
        }
    }
}
