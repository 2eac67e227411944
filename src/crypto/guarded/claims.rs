//! Verifying on the curve kernels, for keys that repeat. With a table for the key, a signature
//! takes two fixed-base sums. They can only prove it good: any other verdict is the library's.

use crypto_bigint::U256;
use curve25519_dalek::Scalar;
use curve25519_dalek::edwards::CompressedEdwardsY;
use ed25519_dalek::Signer;

use super::blinds::Blinds;
use super::ecdsa::{coordinates, invert_all};
use super::ed25519::{compress, hash};
#[cfg(test)]
use super::faults::{Site, strike};
use super::guard::{Guard, Kind, SELF_TEST_KEY, Scheme, self_test_inputs};
use crate::crypto::rfc6979::{ORDER, reduce};
use crate::crypto::shelf::{Shelf, places_by_key};
use crate::crypto::{ecdsa, ed25519, keccak, libsecp};
use crate::error::Result;
use crate::kernels::curve::{Curves, Residue, SignerTable, WalletTable};

/// A public key with its table.
pub trait Known: Sized {
    type Claim<'a>: Copy;
    /// How a claim names its key.
    type Name: Ord + Copy;

    const KIND: Kind;

    fn name(claim: &Self::Claim<'_>) -> Self::Name;

    /// The library's verdict.
    fn holds(claim: &Self::Claim<'_>) -> bool;

    /// The key of a claim that holds, if a table suits it.
    fn learn(curves: &dyn Curves, claim: &Self::Claim<'_>) -> Option<Self>;

    /// Which claims about this key the kernels prove.
    fn proves(&self, curves: &dyn Curves, claims: &[Self::Claim<'_>]) -> Vec<bool>;

    /// Signs `signed` with a fixed key, and gives the proofs that it signed `claimed`.
    fn trial(curves: &dyn Curves, signed: &[[u8; 32]], claimed: &[[u8; 32]]) -> Option<Vec<bool>>;
}

impl<K: Known> Scheme for K {
    type Item<'a> = K::Claim<'a>;
    type Output = bool;

    const KIND: Kind = <K as Known>::KIND;
    const KNOWN_ANSWER: &'static str =
        "dbf44c6796fb97b335f4440a28490dc42151b8c9c95f05e2a24096460d5f2a60";

    /// Every third claim is false.
    fn self_test(curves: &dyn Curves, _: &Blinds) -> Option<Vec<u8>> {
        let (signed, mut claimed) = (self_test_inputs(), self_test_inputs());
        claimed.iter_mut().skip(2).step_by(3).for_each(|input| input[0] ^= 1);
        Some(K::trial(curves, &signed, &claimed)?.into_iter().map(u8::from).collect())
    }

    fn in_lanes(
        &self,
        curves: &dyn Curves,
        claims: &[K::Claim<'_>],
        _: &Blinds,
    ) -> Option<Vec<bool>> {
        let proofs = self.proves(curves, claims).into_iter().zip(claims);
        Some(proofs.map(|(proved, claim)| proved || K::holds(claim)).collect())
    }

    fn by_library(&self, claim: K::Claim<'_>) -> Result<bool> {
        Ok(K::holds(&claim))
    }
}

impl Guard {
    pub fn verify_ecdsa(&self, claims: &[ecdsa::Claim<'_>]) -> Result<Vec<bool>> {
        self.verify(&self.wallets, claims)
    }

    pub fn verify_ed25519(&self, claims: &[ed25519::Claim<'_>]) -> Result<Vec<bool>> {
        self.verify(&self.signers, claims)
    }

    fn verify<K: Known>(
        &self,
        shelf: &Shelf<K::Name, K>,
        claims: &[K::Claim<'_>],
    ) -> Result<Vec<bool>> {
        self.fuse.require(true)?;
        let mut verdicts = vec![false; claims.len()];
        for places in places_by_key(claims, K::name) {
            let group = Vec::from_iter(places.iter().map(|&place| claims[place]));
            // Only the first claim is tried, so forgeries can delay a table but add little work.
            let learn = || {
                #[cfg(test)]
                strike(Site::Tables, [[0]]);
                K::learn(&*self.curves, &group[0])
            };
            let table = || shelf.table(&K::name(&group[0]), group.len(), learn);
            let found = match self.fuse.watch(table)? {
                Some(known) => self.run(&*known, &group)?,
                None => group.iter().map(K::holds).collect(),
            };
            places.into_iter().zip(found).for_each(|(place, verdict)| verdicts[place] = verdict);
        }
        Ok(verdicts)
    }
}

pub struct KnownWallet(WalletTable);

impl Known for KnownWallet {
    type Claim<'a> = ecdsa::Claim<'a>;
    type Name = [u8; 20];

    const KIND: Kind = Kind::KnownWallet;

    fn name(claim: &ecdsa::Claim<'_>) -> [u8; 20] {
        *claim.owner
    }

    fn holds(claim: &ecdsa::Claim<'_>) -> bool {
        claim.owners_key().is_some()
    }

    fn learn(curves: &dyn Curves, claim: &ecdsa::Claim<'_>) -> Option<Self> {
        Some(Self(curves.wallet_table(&coordinates(&claim.owners_key()?))))
    }

    /// R = (z / s)G + (r / s)Q, as in SEC 1, section 4.1.4. If R has x = r and the parity that v
    /// names, it is the point that recovery starts from, and recovery (section 4.1.6) gives Q.
    fn proves(&self, curves: &dyn Curves, claims: &[ecdsa::Claim<'_>]) -> Vec<bool> {
        let parse = |claim: &ecdsa::Claim<'_>| {
            let (compact, odd) = ecdsa::parts(claim.signature)?;
            let [r, s] = coordinates(compact);
            (r != U256::ZERO && r < ORDER && s != U256::ZERO).then_some((r, s, odd))
        };
        let parsed = Vec::from_iter(claims.iter().map(parse));
        // A malformed claim keeps its lane, with a stand-in that cannot spoil the shared inversion.
        let stood_in = || parsed.iter().map(|one| one.unwrap_or((U256::ONE, U256::ONE, false)));
        let inverses = invert_all(&Vec::from_iter(stood_in().map(|(_, s, _)| s)));
        let pair = |(i, (r, ..)): (usize, (U256, U256, bool))| {
            // All three numbers are taken as Montgomery forms, whose constant cancels in a ratio.
            [reduce(claims[i].digest), r]
                .map(|n| (Residue::from_montgomery(n) * inverses[i]).retrieve())
        };
        let sums =
            curves.secp256k1_sums(&self.0, &Vec::from_iter(stood_in().enumerate().map(pair)));
        #[cfg(test)]
        let sums = strike(Site::Points, sums);
        let proved = |(one, [x, y]): (&Option<_>, &[U256; 2])| {
            one.is_some_and(|(r, _, odd)| *x == r && y.bit_vartime(0) == odd)
        };
        parsed.iter().zip(sums.iter()).map(proved).collect()
    }

    fn trial(curves: &dyn Curves, signed: &[[u8; 32]], claimed: &[[u8; 32]]) -> Option<Vec<bool>> {
        let owner = &keccak::address(&libsecp::public_key(&SELF_TEST_KEY).ok()?);
        let sign = |digest| libsecp::sign(&SELF_TEST_KEY, digest).ok();
        let signatures = signed.iter().map(sign).collect::<Option<Vec<_>>>()?;
        let claim = |(digest, signature)| ecdsa::Claim { owner, digest, signature };
        let claims = Vec::from_iter(claimed.iter().zip(&signatures).map(claim));
        Some(Self::learn(curves, &claims[0])?.proves(curves, &claims))
    }
}

pub struct KnownSigner(SignerTable);

impl Known for KnownSigner {
    type Claim<'a> = ed25519::Claim<'a>;
    type Name = ed25519::PublicKey;

    const KIND: Kind = Kind::KnownSigner;

    fn name(claim: &ed25519::Claim<'_>) -> ed25519::PublicKey {
        *claim.key
    }

    fn holds(claim: &ed25519::Claim<'_>) -> bool {
        ed25519::verify(claim.key, claim.message, claim.signature)
    }

    /// A claim that holds has a key that is not of small order. One with a part that is stays with
    /// the library, since a table reduces its scalars modulo the prime order.
    fn learn(curves: &dyn Curves, claim: &ed25519::Claim<'_>) -> Option<Self> {
        let key = CompressedEdwardsY(*claim.key).decompress()?;
        (Self::holds(claim) && key.is_torsion_free()).then(|| Self(curves.signer_table(&key)))
    }

    /// RFC 8032, section 5.1.7, without the cofactor: S is canonical, and SB - kA has the very
    /// bytes of R. That sum is in the group of prime order, so it is of small order only as the
    /// identity, whose x is zero.
    fn proves(&self, curves: &dyn Curves, claims: &[ed25519::Claim<'_>]) -> Vec<bool> {
        let s = |claim: &ed25519::Claim<'_>| {
            Scalar::from_canonical_bytes(*claim.signature.last_chunk()?).into_option()
        };
        let all_s = Vec::from_iter(claims.iter().map(s));
        let pair = |(claim, s): (&ed25519::Claim<'_>, &Option<Scalar>)| {
            let k = hash(&[&claim.signature[..32], claim.key, claim.message]);
            [s.unwrap_or_default(), -k].map(|scalar| U256::from_le_slice(scalar.as_bytes()))
        };
        let sums =
            curves.edwards_sums(&self.0, &Vec::from_iter(claims.iter().zip(&all_s).map(pair)));
        #[cfg(test)]
        let sums = strike(Site::Points, sums);
        let proved = |i: usize| {
            let sum = &sums[i];
            all_s[i].is_some() && sum[0] != U256::ZERO && compress(sum) == claims[i].signature[..32]
        };
        (0..claims.len()).map(proved).collect()
    }

    fn trial(curves: &dyn Curves, signed: &[[u8; 32]], claimed: &[[u8; 32]]) -> Option<Vec<bool>> {
        let signer = ed25519_dalek::SigningKey::from_bytes(&SELF_TEST_KEY);
        let key = &signer.verifying_key().to_bytes();
        let signatures =
            Vec::from_iter(signed.iter().map(|message| signer.sign(message).to_bytes()));
        let claim =
            |i: usize| ed25519::Claim { key, message: &claimed[i], signature: &signatures[i] };
        let claims = Vec::from_iter((0..claimed.len()).map(claim));
        Some(Self::learn(curves, &claims[0])?.proves(curves, &claims))
    }
}
