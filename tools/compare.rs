//! Compares signatures with libsecp256k1's and ed25519-dalek's, then writes sealed boxes to
//! standard output for `compare_boxes.py`. The first argument is how many of each: a million if
//! absent. With `symmetric` after it, compares Keccak and the secretbox with their crates instead.

use std::error::Error;
use std::io::{BufWriter, Write, stdout};
use std::ptr::{NonNull, null};

use curve25519_dalek::MontgomeryPoint;
use ed25519_dalek::Signer;
use poly1305::Poly1305;
use salsa20::XSalsa20;
use salsa20::cipher::{KeyInit, KeyIvInit, StreamCipher};
use secp256k1_sys::{self as ffi, recovery};
use sha3::{Digest, Keccak256};
use vorq_fast::crypto::sealed_box::{self, OVERHEAD, Sealing};
use vorq_fast::crypto::secretbox::{self, Boxing, TAG};
use vorq_fast::crypto::x25519::{PublicKey, Recipient};
use vorq_fast::crypto::{ecdsa, ed25519, fill_random, keccak, random_secret};
use vorq_fast::kernels::{select_backend, symmetric};

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

fn main() -> Outcome {
    let count = std::env::args().nth(1).map_or(Ok(1_000_000), |count| count.parse())?;
    eprintln!("backend: {}", select_backend()?.name());
    if let Some(mode) = std::env::args().nth(2) {
        if mode != "symmetric" || symmetric::kernels().is_none() {
            return Err(
                "the second argument is `symmetric`, on a backend with those kernels".into()
            );
        }
        let made = in_batches(count, compare_symmetric)?;
        eprintln!("{made} hashes and secretboxes equal those of sha3, salsa20 and poly1305");
        return Ok(());
    }
    let made = in_batches(count, compare_ecdsa)?;
    eprintln!("{made} ECDSA signatures equal libsecp256k1's");
    let made = in_batches(count, compare_ed25519)?;
    eprintln!("{made} Ed25519 signatures equal ed25519-dalek's");
    let mut out = BufWriter::new(stdout().lock());
    in_batches(count, |inputs| write_boxes(inputs, &mut out))?;
    writeln!(out, "end")?;
    Ok(out.flush()?)
}

/// Gives `work` random inputs until it has counted enough. Every other batch is a small one.
fn in_batches(count: usize, mut work: impl FnMut(&[[u8; 32]]) -> Outcome<usize>) -> Outcome<usize> {
    let (mut done, mut sizes) = (0, (1..=600).flat_map(|size| [size % 9 + 1, size]).cycle());
    while let Some(size) = sizes.next().filter(|_| done < count) {
        let mut inputs = vec![[0; 32]; size];
        fill_random(inputs.as_flattened_mut())?;
        done += work(&inputs)?;
    }
    Ok(done)
}

fn same(ours: &[u8], theirs: &[u8], key: &[u8], input: &[u8]) -> Outcome {
    let hex = const_hex::encode;
    if ours != theirs {
        return Err(format!("a mismatch with key {} on {}", hex(key), hex(input)).into());
    }
    Ok(())
}

/// The library runs with its own nonce function and SHA-256, so it shares no code with the crate.
#[allow(unsafe_code)]
fn compare_ecdsa(digests: &[[u8; 32]]) -> Outcome<usize> {
    let key = random_secret()?;
    let signatures = ecdsa::SigningKey::new(key.clone())?.sign_many(digests)?;
    // SAFETY: the flag is valid.
    let context: NonNull<_> = unsafe { ffi::secp256k1_context_create(ffi::SECP256K1_START_NONE) };
    for (digest, ours) in digests.iter().zip(&signatures) {
        let (mut parsed, mut theirs, mut id) = (recovery::RecoverableSignature::new(), [0; 65], 0);
        let sign = recovery::secp256k1_ecdsa_sign_recoverable;
        let serialize = recovery::secp256k1_ecdsa_recoverable_signature_serialize_compact;
        // SAFETY: the context is live, the arrays have the sizes that the calls use, and a null
        // nonce function selects the default.
        unsafe {
            sign(context.as_ptr(), &mut parsed, digest.as_ptr(), key.as_ptr(), None, null());
            serialize(context.as_ptr(), theirs.as_mut_ptr(), &mut id, &parsed);
        }
        theirs[64] = 27 + id as u8;
        same(ours, &theirs, &*key, digest)?;
    }
    // SAFETY: the context is not used again.
    unsafe { ffi::secp256k1_context_destroy(context) };
    Ok(signatures.len())
}

fn compare_ed25519(inputs: &[[u8; 32]]) -> Outcome<usize> {
    let seed = random_secret()?;
    let messages = Vec::from_iter(inputs.iter().map(|input| input.repeat(input[0] as usize % 8)));
    let signatures = ed25519::SigningKey::new(&seed).sign_many(&messages)?;
    let library = ed25519_dalek::SigningKey::from_bytes(&seed);
    for (message, ours) in messages.iter().zip(&signatures) {
        same(ours, &library.sign(message).to_bytes(), &*seed, message)?;
    }
    Ok(signatures.len())
}

/// Each key also gives its message's nonce and length, which reaches every route of each kernel.
fn compare_symmetric(keys: &[[u8; 32]]) -> Outcome<usize> {
    let mut messages = Vec::new();
    for &[.., scale, high, low] in keys {
        let limit = [140, 600, 2200, 9000][usize::from(scale % 4)];
        let mut message = vec![0; usize::from(u16::from_be_bytes([high, low])) % limit];
        fill_random(&mut message)?;
        messages.push(message);
    }
    let nonce = |key: &[u8; 32]| std::array::from_fn(|i| key[i] ^ key[i + 1]);
    let nonces: Vec<[u8; 24]> = keys.iter().map(nonce).collect();
    let mut boxes =
        Vec::from_iter(messages.iter().map(|message| [&[0; TAG], &message[..]].concat()));
    let parts = keys.iter().zip(&nonces).zip(&mut boxes);
    let boxings = parts.map(|((key, nonce), tagged)| Boxing { key, nonce, tagged });
    secretbox::seal_many(&mut Vec::from_iter(boxings));
    let hashes = keccak::hash_many(&messages);
    for (i, (key, message)) in keys.iter().zip(&messages).enumerate() {
        let hash = Keccak256::digest(message);
        same(&hashes[i], &hash, key, message)?;
        same(&keccak::hash(message), &hash, key, message)?;
        let mut stream = [&[0; 32], &message[..]].concat();
        XSalsa20::new(key.into(), (&nonces[i]).into()).apply_keystream(&mut stream);
        let (mac_key, data) = stream.split_at(32);
        let tag = Poly1305::new(mac_key.try_into()?).compute_unpadded(data);
        same(&boxes[i], &[&tag[..], data].concat(), key, message)?;
        let opened = secretbox::open(key, &nonces[i], &mut boxes[i]).ok_or("a box did not open")?;
        same(opened, message, key, message)?;
    }
    Ok(keys.len())
}

/// Writes a line of hex for each box: recipient, one-time secret, message, box.
///
/// The recipient is any 32 bytes, so most have torsion and half are on the twist. Those never reach
/// the kernels, so they get a few boxes, which are compared but not counted.
fn write_boxes(secrets: &[[u8; 32]], out: &mut impl Write) -> Outcome<usize> {
    let key = *random_secret()?;
    let on_curve = MontgomeryPoint(key).to_edwards(0).is_some();
    let recipient = Recipient::new(PublicKey::new(key)?);
    let mut seal = |secrets: &[[u8; 32]]| -> Outcome {
        let message = |secret: &[u8; 32]| secret.repeat(4)[..=secret[1] as usize % 128].to_vec();
        let room = |secret| [vec![0; OVERHEAD], message(secret)].concat();
        let mut boxes = Vec::from_iter(secrets.iter().map(room));
        let pairs = secrets.iter().zip(&mut boxes);
        let sealings = pairs.map(|(one_time_secret, boxed)| Sealing { one_time_secret, boxed });
        sealed_box::seal_many(&recipient, &mut Vec::from_iter(sealings))?;
        for (secret, boxed) in secrets.iter().zip(&boxes) {
            let fields = [&key[..], secret, &message(secret), boxed].map(const_hex::encode);
            writeln!(out, "{}", fields.join(" "))?;
        }
        Ok(())
    };
    if !on_curve {
        return seal(&secrets[..secrets.len().min(4)]).map(|()| 0);
    }
    // A recipient earns its table with 32 boxes, and only then does a small batch reach the kernels.
    if secrets.len() < 32 {
        seal(&[*random_secret()?; 32])?;
    }
    seal(secrets).map(|()| secrets.len())
}
