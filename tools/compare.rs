//! Compares our kernels with the libraries. The first argument is how many cases of each kind, and
//! the rest are the kinds: `signing`, `verifying`, `symmetric` and `boxes`. The last of those
//! writes its cases to standard output for `compare_boxes.py`.

#[path = "compare/verdicts.rs"]
mod verdicts;

use std::cell::Cell;
use std::error::Error;
use std::io::{BufWriter, Write, stdout};
use std::ptr::{NonNull, null};

use crypto_bigint::U256;
use curve25519_dalek::EdwardsPoint;
use curve25519_dalek::constants::EIGHT_TORSION;
use curve25519_dalek::scalar::clamp_integer;
use ed25519_dalek::Signer;
use poly1305::Poly1305;
use salsa20::XSalsa20;
use salsa20::cipher::{KeyInit, KeyIvInit, StreamCipher};
use secp256k1_sys::{self as ffi, recovery};
use sha3::{Digest, Keccak256};
use vorq_fast::crypto::sealed_box::{self, OVERHEAD, Parcel};
use vorq_fast::crypto::secretbox::{self, Boxing, TAG};
use vorq_fast::crypto::x25519::PublicKey;
use vorq_fast::crypto::{Secret, ecdsa, ed25519, fill_random, keccak, random_secret};
use vorq_fast::kernels::{Backend, curve, select_backend};

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

/// A new key has a table from this many uses on.
const EARN_A_TABLE: usize = 32;

const USAGE: &str = "give a count, then any of signing, verifying, symmetric and boxes";

fn main() -> Outcome {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [count, kinds @ ..] = &arguments[..] else { return Err(USAGE.into()) };
    let (count, backend) = (count.parse()?, select_backend()?);
    if kinds.is_empty() {
        return Err(USAGE.into());
    }
    eprintln!("backend: {}", backend.name());
    kinds.iter().try_for_each(|kind| compare(kind, count, backend))
}

fn compare(kind: &str, count: usize, backend: Backend) -> Outcome {
    let report = |made: usize, what: &str| eprintln!("{made} {what}");
    match kind {
        "signing" => {
            report(in_batches(count, compare_ecdsa)?, "ECDSA signatures equal libsecp256k1's");
            report(in_batches(count, compare_ed25519)?, "Ed25519 signatures equal ed25519-dalek's");
        }
        "verifying" => {
            let curves = curve::curves(backend).ok_or("this backend has no curve kernels")?;
            report(in_batches(count, verdicts::ecdsa)?, "ECDSA verdicts equal libsecp256k1's");
            report(in_batches(count, verdicts::ed25519)?, "Ed25519 verdicts equal ed25519-dalek's");
            let made = in_batches(count, |inputs| verdicts::sums(&*curves, inputs))?;
            report(made, "sums on each curve equal the libraries' points");
        }
        "symmetric" => {
            report(
                in_batches(count, compare_symmetric)?,
                "hashes and secretboxes equal the crates'",
            );
        }
        "boxes" => {
            let (mut out, curves) = (BufWriter::new(stdout().lock()), curve::curves(backend));
            in_batches(count, |secrets| write_boxes(secrets, true, &mut out))?;
            in_batches(count, |secrets| write_boxes(secrets, false, &mut out))?;
            if let Some(curves) = curves {
                in_batches(count, |inputs| write_ladders(&*curves, inputs, &mut out))?;
            }
            writeln!(out, "end")?;
            out.flush()?;
        }
        _ => return Err(USAGE.into()),
    }
    Ok(())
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

/// A secret that changes after a thousand uses. With a new one for each batch, more keys would be
/// in use than can have tables, and the library would be compared with itself.
fn lasting_secret(uses: usize) -> Outcome<Secret> {
    thread_local!(static KEPT: Cell<([u8; 32], usize)> = const { Cell::new(([0; 32], 0)) });
    let (secret, left) = match KEPT.get() {
        (_, 0) => (*random_secret()?, 1000),
        kept => kept,
    };
    KEPT.set((secret, left.saturating_sub(uses)));
    Ok(Secret::new(secret))
}

/// A batch's size, or zero if it has fewer than the `fewest` items that reach the kernels.
fn counted<T>(batch: &[T], fewest: usize) -> usize {
    if batch.len() < fewest { 0 } else { batch.len() }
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
    Ok(counted(&signatures, 4))
}

fn compare_ed25519(inputs: &[[u8; 32]]) -> Outcome<usize> {
    let seed = random_secret()?;
    let messages = Vec::from_iter(inputs.iter().map(|input| input.repeat(input[0] as usize % 8)));
    let signatures = ed25519::SigningKey::new(&seed).sign_many(&messages)?;
    let library = ed25519_dalek::SigningKey::from_bytes(&seed);
    for (message, ours) in messages.iter().zip(&signatures) {
        same(ours, &library.sign(message).to_bytes(), &*seed, message)?;
    }
    Ok(counted(&signatures, 4))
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
/// With `one_recipient`, most have a torsion part. Otherwise each box's is any 32 bytes, so half
/// are on the twist, and the ladder serves. Batches too small for that table or ladder are not
/// counted.
fn write_boxes(secrets: &[[u8; 32]], one_recipient: bool, out: &mut impl Write) -> Outcome<usize> {
    let secret = lasting_secret(secrets.len())?;
    let torsion = EIGHT_TORSION[usize::from(secret[0] % 8)];
    let key = (EdwardsPoint::mul_base_clamped(*secret) + torsion).to_montgomery().0;
    let mut keys = vec![key; secrets.len()];
    if !one_recipient {
        fill_random(keys.as_flattened_mut())?;
    }
    let keys = keys.into_iter().map(PublicKey::new).collect::<Result<Vec<_>, _>>()?;
    let message = |secret: &[u8; 32]| secret.repeat(4)[..=secret[1] as usize % 128].to_vec();
    let mut boxes =
        Vec::from_iter(secrets.iter().map(|one| [vec![0; OVERHEAD], message(one)].concat()));
    let parts = keys.iter().zip(secrets).zip(&mut boxes);
    let parcels = parts.map(|((to, one_time_secret), boxed)| Parcel { to, one_time_secret, boxed });
    sealed_box::seal_all(&mut Vec::from_iter(parcels))?;
    for ((key, secret), boxed) in keys.iter().zip(secrets).zip(&boxes) {
        let fields = [&key.bytes()[..], secret, &message(secret), boxed].map(const_hex::encode);
        writeln!(out, "box {}", fields.join(" "))?;
    }
    Ok(counted(secrets, if one_recipient { EARN_A_TABLE } else { 2 }))
}

/// Writes a line of hex for each run of the ladder, under one secret as in opening: secret, point,
/// product. One point in four is near zero or the prime, or has a torsion part and nothing else.
fn write_ladders(
    curves: &dyn curve::Curves,
    inputs: &[[u8; 32]],
    out: &mut impl Write,
) -> Outcome<usize> {
    let point = |input: &[u8; 32]| {
        let mut u = match input[1] % 12 {
            0 => EIGHT_TORSION[usize::from(input[0] % 8)].to_montgomery().0,
            1 => std::array::from_fn(|i| if i == 0 { input[0] } else { 0 }),
            2 => std::array::from_fn(|i| if i == 0 { input[0] | 0xc0 } else { 0xff }),
            _ => *input,
        };
        u[31] ^= input[2] & 0x80;
        U256::from_le_slice(&u)
    };
    let (secret, us) = (random_secret()?, Vec::from_iter(inputs.iter().map(point)));
    let scalars = vec![U256::from_le_slice(&clamp_integer(*secret)); us.len()];
    let products = curves.ladder(&us, &scalars, &U256::from_le_slice(&*random_secret()?));
    for (u, [product]) in us.iter().zip(products.iter()) {
        let fields = [&secret[..], &u.to_le_bytes(), &product.to_le_bytes()].map(const_hex::encode);
        writeln!(out, "ladder {}", fields.join(" "))?;
    }
    Ok(us.len())
}
