//! Verifying in lanes against the libraries, on signatures of which one in eight is spoiled.

use crypto_bigint::U256;
use curve25519_dalek::{EdwardsPoint, Scalar};
use vorq_fast::crypto::{Secret, ecdsa, ed25519, keccak, random_secret};
use vorq_fast::kernels::curve::{Curves, Residue};

use super::{EARN_A_TABLE, Outcome, counted, lasting_secret, same};

/// Flips one bit in an eighth of the signatures. The first stays good, so that its key is learnt.
fn spoil<const N: usize>(signatures: &mut [[u8; N]], inputs: &[[u8; 32]]) {
    for (signature, input) in signatures.iter_mut().zip(inputs).skip(1) {
        if input[0] < 32 {
            signature[usize::from(input[1]) % N] ^= 1 << (input[2] % 8);
        }
    }
}

/// Whether libsecp256k1 recovers `key`. No flipped bit turns s into the other s that fits.
#[allow(unsafe_code)]
fn recovers(key: &[u8; 64], digest: &[u8; 32], signature: &[u8; 65]) -> bool {
    use secp256k1_sys::{self as ffi, recovery};
    let (mut parsed, mut bytes) = (recovery::RecoverableSignature::new(), [0; 65]);
    let parse = recovery::secp256k1_ecdsa_recoverable_signature_parse_compact;
    // SAFETY: the static context serves calls without secrets, the arrays have the sizes that the
    // calls use, the id is 0 or 1, and each output is read only after its call succeeds.
    let found = unsafe {
        let (context, mut point) = (ffi::secp256k1_context_static, ffi::PublicKey::new());
        let (out, form) = (bytes.as_mut_ptr(), ffi::SECP256K1_SER_UNCOMPRESSED);
        matches!(signature[64], 27 | 28)
            && parse(context, &mut parsed, signature.as_ptr(), (signature[64] - 27).into()) == 1
            && recovery::secp256k1_ecdsa_recover(context, &mut point, &parsed, digest.as_ptr()) == 1
            && ffi::secp256k1_ec_pubkey_serialize(context, out, &mut 65, &point, form) == 1
    };
    found && bytes[1..] == key[..]
}

pub fn ecdsa(digests: &[[u8; 32]]) -> Outcome<usize> {
    let key = ecdsa::SigningKey::new(lasting_secret(digests.len())?)?;
    let (owner, mut signatures) = (&keccak::address(key.public()), key.sign_many(digests)?);
    spoil(&mut signatures, digests);
    let claim = |(digest, signature)| ecdsa::Claim { owner, digest, signature };
    let claims = Vec::from_iter(digests.iter().zip(&signatures).map(claim));
    for (claim, ours) in claims.iter().zip(ecdsa::verify_many(&claims)?) {
        let theirs = recovers(key.public(), claim.digest, claim.signature);
        same(&[ours.into()], &[theirs.into()], key.public(), claim.signature)?;
    }
    Ok(counted(digests, EARN_A_TABLE))
}

pub fn ed25519(messages: &[[u8; 32]]) -> Outcome<usize> {
    let signer = ed25519::SigningKey::new(&lasting_secret(messages.len())?);
    let (key, mut signatures) = (&signer.public(), signer.sign_many(messages)?);
    spoil(&mut signatures, messages);
    let claim = |i: usize| ed25519::Claim { key, message: &messages[i], signature: &signatures[i] };
    let claims = Vec::from_iter((0..messages.len()).map(claim));
    for (claim, ours) in claims.iter().zip(ed25519::verify_many(&claims)?) {
        let theirs = ed25519::verify(key, claim.message, claim.signature);
        same(&[ours.into()], &[theirs.into()], key, claim.signature)?;
    }
    Ok(counted(messages, EARN_A_TABLE))
}

/// A wrong sum would only send its claim to the library, so the sums themselves are compared too.
/// The key is d times the fixed point, so each sum is (a + bd) times it.
pub fn sums(curves: &dyn Curves, inputs: &[[u8; 32]]) -> Outcome<usize> {
    let secret = random_secret()?;
    let pairs = Vec::from_iter(inputs.iter().map(|a| [*a, keccak::hash(a)]));

    let residue = |bytes: &[u8; 32]| Residue::new(&U256::from_be_slice(bytes));
    let point = |k: Residue| -> Outcome<[U256; 2]> {
        let key = ecdsa::SigningKey::new(Secret::new(k.retrieve().to_be_bytes().into()))?;
        Ok([&key.public()[..32], &key.public()[32..]].map(U256::from_be_slice))
    };
    let numbers = pairs.iter().map(|pair| pair.map(|bytes| residue(&bytes).retrieve()));
    let table = curves.wallet_table(&point(residue(&secret))?);
    let sums = curves.secp256k1_sums(&table, &Vec::from_iter(numbers));
    for ([a, b], ours) in pairs.iter().zip(sums.iter()) {
        let theirs = point(residue(a) + residue(b) * residue(&secret))?;
        (0..2).try_for_each(|i| {
            same(&ours[i].to_be_bytes(), &theirs[i].to_be_bytes(), &*secret, a)
        })?;
    }

    let scalar = Scalar::from_bytes_mod_order;
    let number = |bytes| U256::from_le_slice(scalar(bytes).as_bytes());
    let table = curves.signer_table(&EdwardsPoint::mul_base(&scalar(*secret)));
    let sums =
        curves.edwards_sums(&table, &Vec::from_iter(pairs.iter().map(|pair| pair.map(number))));
    for (&[a, b], [x, y]) in pairs.iter().zip(sums.iter()) {
        let theirs = EdwardsPoint::mul_base(&(scalar(a) + scalar(b) * scalar(*secret))).compress();
        same(&(y | x.shl_vartime(255)).to_le_bytes(), theirs.as_bytes(), &*secret, &a)?;
    }
    Ok(inputs.len())
}
