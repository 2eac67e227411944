//! Wipes the copies of secrets that finished work leaves on the stack and in registers, which no `Drop` can reach.

/// More than a hash function uses.
pub const HASH: usize = 4 << 10;

/// More than the curve libraries use.
pub const LIBRARY: usize = 16 << 10;

/// More than the curve kernels use.
pub const LANES: usize = 32 << 10;

/// Runs `work`, which uses under `BYTES` of stack, and zeroes those bytes and the registers, even
/// if it panics.
pub fn wiped<const BYTES: usize, T>(work: impl FnOnce() -> T) -> T {
    let _wipe = WipeOnDrop::<BYTES>;
    in_its_own_frame(work)
}

struct WipeOnDrop<const BYTES: usize>;

impl<const BYTES: usize> Drop for WipeOnDrop<BYTES> {
    #[inline(always)]
    fn drop(&mut self) {
        // The registers come first, since the wipe calls `memset`, which may be linked just then.
        crate::kernels::registers::clear();
        zeroize::zeroize_stack::<BYTES>();
    }
}

#[inline(never)]
fn in_its_own_frame<T>(work: impl FnOnce() -> T) -> T {
    work()
}

#[cfg(all(test, target_os = "linux"))]
pub(super) mod tests {
    use std::fs::File;
    use std::hint::black_box;
    use std::os::unix::fs::FileExt;

    use ed25519_dalek::hazmat::ExpandedSecretKey;
    use sha2::{Digest, Sha256};

    use super::super::guarded::Guard;
    use super::super::guarded::faults::{Fault, PLAN, Site};
    use super::super::{Secret, ecdsa, ed25519, kdf, keccak, rfc6979};
    use super::in_its_own_frame;
    use crate::kernels::curve::tests::real;

    const SEARCHED: usize = 128 << 10;

    fn secret() -> Secret {
        Secret::new(Sha256::digest("a secret").into())
    }

    /// The stack as `work` leaves it, deepest first.
    fn left_by<T>(work: impl Fn() -> T) -> Vec<u8> {
        let (memory, mut stack) = (File::open("/proc/self/mem").unwrap(), vec![0; SEARCHED]);
        zeroize::zeroize_stack::<SEARCHED>();
        in_its_own_frame(|| {
            // Reading the stack overwrites this, and not what is under it.
            let room = [0u8; 2048];
            black_box(&room);
            in_its_own_frame(|| drop(black_box(work())));
            black_box(&room);
        });
        let here = (&raw const memory).addr();
        memory.read_exact_at(&mut stack, (here - SEARCHED) as u64).unwrap();
        stack
    }

    /// How many bytes of stack `work` writes to, and up to 3 KB more.
    pub fn depth_of<T>(work: impl Fn() -> T) -> usize {
        SEARCHED - left_by(work).iter().position(|&byte| byte != 0).unwrap()
    }

    /// Whether `work` leaves the middle of any of `secrets` on the stack, in either byte order.
    fn leaves<T>(secrets: &[[u8; 32]], work: impl Fn() -> T) -> bool {
        let stack = left_by(work);
        let holds = |middle: &[u8]| {
            stack.windows(16).any(|bytes| bytes == middle || bytes.iter().rev().eq(middle))
        };
        secrets.iter().any(|secret| holds(&secret[8..24]))
    }

    /// Runs `test` on another stack than the one that holds its secrets.
    fn apart(test: impl FnOnce() + Send) {
        std::thread::scope(|scope| scope.spawn(test).join().unwrap());
    }

    #[test]
    fn a_copy_is_found_unless_it_is_wiped() {
        let secrets = [*secret()];
        let copy = || black_box(&[secrets[0]; 8]).len();
        apart(|| assert!(leaves(&secrets, copy)));
        apart(|| assert!(!leaves(&secrets, || super::wiped::<{ super::HASH }, _>(copy))));
    }

    #[test]
    fn hashing_leaves_no_input() {
        let secrets = [*secret()];
        apart(|| assert!(!leaves(&secrets, || keccak::hash(&secrets[0]))));
        apart(|| assert!(!leaves(&secrets, || kdf::derive(&secrets[0], &[b"info"]))));
    }

    #[test]
    fn signing_leaves_no_key_or_nonce() {
        let (wallet, digests) = (ecdsa::SigningKey::new(secret()).unwrap(), [[7; 32]; 9]);
        let (signer, expanded) =
            (ed25519::SigningKey::new(&secret()), ExpandedSecretKey::from(&*secret()));
        let nonce = rfc6979::nonce(&secret(), &digests[0], 0);
        let secrets = [*secret(), *nonce, expanded.hash_prefix, expanded.scalar.to_bytes()];
        for digests in [&digests[..1], &digests] {
            apart(|| assert!(!leaves(&secrets, || wallet.sign_many(digests).unwrap())));
            apart(|| assert!(!leaves(&secrets, || signer.sign_many(digests).unwrap())));
        }
    }

    #[test]
    fn a_panic_in_a_signing_kernel_leaves_no_key_or_nonce() {
        let (wallet, digests) = (ecdsa::SigningKey::new(secret()).unwrap(), [[7; 32]; 9]);
        let secrets = [*secret(), *rfc6979::nonce(&secret(), &digests[8], 0)];
        for guard in real().map(Guard::new) {
            guard.run(&wallet, &digests).unwrap();
            apart(|| {
                PLAN.set(Some((Site::Signatures, Fault::Panic)));
                assert!(!leaves(&secrets, || guard.run(&wallet, &digests).unwrap_err()));
            });
        }
    }
}
