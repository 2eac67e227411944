//! A timing test of the backend's kernels in the manner of dudect: one fixed secret against random
//! ones, in random order, compared by Welch's t. The one argument is how many calls to time,
//! or, under Valgrind, `taint` or `taint-planted`.
//!
//! The blinds are held at zero. Fresh ones would make both classes look random, and hide any leak.

#[cfg(target_arch = "x86_64")]
#[path = "timing/taint.rs"]
mod taint;

use std::error::Error;
use std::hint::black_box;
use std::time::{Duration, Instant};

use crypto_bigint::U256;
use curve25519_dalek::EdwardsPoint;
use curve25519_dalek::scalar::clamp_integer;
use vorq_fast::crypto::{Secret, ecdsa, ed25519, fill_random};
use vorq_fast::kernels::{curve, select_backend, symmetric};

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

/// Whole vectors, and one scalar spread over the lanes.
const BATCH: usize = 9;

/// Past this, dudect calls a difference certain.
const LEAK: f64 = 10.0;

const SIGNS: &str = "a refusal takes the same time for every key, so timing it proves nothing";

const NO_KERNELS: &str = "this backend has no kernels of ours";

fn main() -> Outcome {
    let (backend, argument) = (select_backend()?, std::env::args().nth(1));
    #[cfg(target_arch = "x86_64")]
    if let Some(mode @ ("taint" | "taint-planted")) = argument.as_deref() {
        taint::run(&*curve::curves(backend).ok_or(NO_KERNELS)?, mode != "taint");
        return Ok(());
    }
    let calls = argument.map_or(Ok(200_000), |calls| calls.parse())?;
    println!("backend {}, {calls} calls", backend.name());
    let curves = curve::curves(backend).map(|kernels| time_curves(&*kernels, calls));
    let ciphers = symmetric::kernels().map(|kernels| time_symmetric(kernels, calls));
    if curves.is_none() && ciphers.is_none() {
        return Err(NO_KERNELS.into());
    }
    curves.into_iter().chain(ciphers).collect()
}

fn time_curves(kernels: &dyn curve::Curves, calls: usize) -> Outcome {
    let (blind, digests) = (U256::ZERO, [[7; 32]; BATCH]);
    let table = kernels.recipient_table(&EdwardsPoint::mul_base_clamped([9; 32]));
    let scalars = |secret| Ok([U256::from_le_slice(&secret as &[u8; 32]) >> 4u32; BATCH]);
    let clamped = |secret| Ok([U256::from_le_slice(&clamp_integer(secret)); BATCH]);
    let with_points = |secret| scalars(secret).map(|k| (k, kernels.secp256k1(&k, &blind)));
    let wallet = |secret| Ok(ecdsa::SigningKey::new(Secret::new(secret))?);
    let seed = |secret| Ok(ed25519::SigningKey::new(&Secret::new(secret)));
    let ours = [
        test("secp256k1", calls, scalars, |k| kernels.secp256k1(k, &blind))?,
        test("edwards", calls, scalars, |k| kernels.edwards(k, &blind))?,
        test("x25519", calls, clamped, |k| kernels.x25519(&table, k, &[blind; 2]))?,
        test("ladder", calls, clamped, |k| {
            kernels.ladder(&[U256::from_u8(9); 4], &k[..4], &blind)
        })?,
        test("projective check", calls, with_points, |(k, points)| {
            assert!(kernels.secp256k1_gives(k, &blind, points))
        })?,
        test("nonces", calls, scalars, |k| kernels.nonces(&k[0], &[U256::ONE; BATCH]))?,
        test("ECDSA, whole", calls, wallet, |key| key.sign_many(&digests).expect(SIGNS))?,
        test("Ed25519, whole", calls, seed, |key| key.sign_many(&digests).expect(SIGNS))?,
    ];
    let planted = test("planted leak", calls, scalars, |k| {
        leak(&k[0]);
        kernels.secp256k1(k, &blind)
    })?;
    judge(&ours, planted)
}

/// The message is long enough for the lanes, and leaves a tail for the code after them.
fn time_symmetric(kernels: symmetric::Kernels, calls: usize) -> Outcome {
    const MESSAGE: [u8; 1111] = [7; _];
    let encrypt = |key: &[u8; 32]| {
        let mut data = MESSAGE;
        kernels.xor_streams([symmetric::Stream {
            key,
            nonce: &[7; 8],
            counter: 0,
            data: &mut data,
        }]);
        data
    };
    let ours = [
        test("Keccak", calls, Ok, |secret| kernels.hash(secret))?,
        test("Salsa20", calls, Ok, encrypt)?,
        test("Poly1305", calls, Ok, |key| kernels.tag(key, &MESSAGE))?,
    ];
    let planted = test("planted leak", calls, Ok, |key| {
        leak(&U256::from_le_slice(key));
        kernels.tag(key, &MESSAGE)
    })?;
    judge(&ours, planted)
}

fn judge(ours: &[f64], planted: f64) -> Outcome {
    if planted < LEAK {
        return Err("the planted leak went unseen: time more calls, or quiet the machine".into());
    }
    if ours.iter().any(|&t| t >= LEAK) {
        return Err("a kernel's time depends on its secret".into());
    }
    Ok(())
}

/// A small mistake: one more modular product, some tens of nanoseconds, for one bit of one secret.
/// The bit is clear in the fixed secret.
fn leak(secret: &U256) {
    if secret.bit_vartime(100) {
        black_box(black_box(curve::Residue::ONE).square());
    }
}

/// Prints and returns the largest |t|, over all the times and over the fastest shares of them.
fn test<I, O>(
    name: &str,
    calls: usize,
    prepare: impl Fn([u8; 32]) -> Outcome<I>,
    run: impl Fn(&I) -> O,
) -> Outcome<f64> {
    let mut fixed = [0; 32];
    fixed[1] = 1;
    let mut samples = Vec::with_capacity(calls);
    while samples.len() < calls {
        // The inputs are made beforehand, so that making them cannot warm a cache for one class.
        let mut draws = [[0; 33]; 100];
        fill_random(draws.as_flattened_mut())?;
        let input = |[coin, secret @ ..]: [u8; 33]| {
            Ok((coin < 128, prepare(if coin < 128 { fixed } else { secret })?))
        };
        for (is_fixed, input) in &draws.into_iter().map(input).collect::<Outcome<Vec<_>>>()? {
            let start = Instant::now();
            black_box(run(black_box(input)));
            samples.push((start.elapsed(), *is_fixed));
        }
    }
    // The sort is stable and by time alone, so that ties do not gather by class.
    samples.sort_by_key(|&(time, _)| time);
    // Whole nanoseconds add exactly. With fractions, rounding alone gives equal times a large t.
    let in_nanos = |&(time, class): &(Duration, bool)| (time.as_nanos() as f64, class);
    let samples = Vec::from_iter(samples.iter().map(in_nanos));
    let cropped = |percent: usize| welch(&samples[..samples.len() * percent / 100]).abs();
    let t = [10, 25, 50, 75, 90, 99, 100].map(cropped).into_iter().fold(0.0, f64::max);
    let (median, verdict) = (samples[calls / 2].0 / 1e3, if t < LEAK { "" } else { "  leaks" });
    println!("{name:<16} median {median:8.1} µs  |t| {t:6.1}{verdict}");
    Ok(t)
}

fn welch(samples: &[(f64, bool)]) -> f64 {
    let [(mean_a, error_a), (mean_b, error_b)] = [true, false].map(|class| {
        let times = Vec::from_iter(samples.iter().filter(|s| s.1 == class).map(|s| s.0));
        let count = times.len() as f64;
        let mean = times.iter().sum::<f64>() / count;
        (mean, times.iter().map(|time| (time - mean).powi(2)).sum::<f64>() / (count - 1.0) / count)
    });
    (mean_a - mean_b) / (error_a + error_b).sqrt()
}
