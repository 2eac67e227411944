//! X25519 (RFC 7748) keys and agreements, equal to libsodium's on every 32-byte string.

use std::thread;

use crypto_bigint::U256;
use curve25519_dalek::edwards::EdwardsBasepointTable;
use curve25519_dalek::traits::BasepointTable;
use curve25519_dalek::{EdwardsPoint, MontgomeryPoint};
use subtle::ConstantTimeEq;
use zeroize::Zeroizing;

use super::guarded::Guard;
use super::shelf::{Shelf, places_by_key};
use super::{Secret, stack};
use crate::error::{Code, Error, Result};

const PRIME: U256 = U256::ONE.shl_vartime(255).wrapping_sub(&U256::from_u8(19));

/// The u of each point of order 2, 4 or 8, on the curve or on its twist.
const OF_SMALL_ORDER: [U256; 5] = [
    U256::ZERO,
    U256::ONE,
    PRIME.wrapping_sub(&U256::ONE),
    U256::from_be_hex("00b8495f16056286fdb1329ceb8d09da6ac49ff1fae35616aeb8413b7c7aebe0"),
    U256::from_be_hex("57119fd0dd4e22d8868e1c58c45c44045bef839c55b1d0b1248c50a3bc959c5f"),
];

/// A public key that is not of small order. No secret shared with it is zero, and no ladder on it
/// meets zeros in steps that the secret picks, which power or timing could show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PublicKey([u8; 32]);

impl PublicKey {
    pub fn new(bytes: [u8; 32]) -> Result<Self> {
        let reason = "anyone could open a box to a small-order key";
        Self::of_large_order(bytes).ok_or_else(|| Error::new(Code::InvalidKey, reason))
    }

    pub(super) fn of_large_order(bytes: [u8; 32]) -> Option<Self> {
        let u = U256::from_le_slice(&bytes) & (U256::MAX >> 1u32);
        let u = if u < PRIME { u } else { u.wrapping_sub(&PRIME) };
        (!OF_SMALL_ORDER.contains(&u)).then_some(Self(bytes))
    }

    pub fn bytes(&self) -> &[u8; 32] {
        &self.0
    }

    /// `None` for a key on the twist.
    pub(super) fn edwards(&self) -> Option<EdwardsPoint> {
        MontgomeryPoint(self.0).to_edwards(0)
    }
}

pub struct SecretKey {
    pub(super) secret: Secret,
    public: PublicKey,
}

impl SecretKey {
    pub fn new(secret: Secret) -> Self {
        let public = || PublicKey(MontgomeryPoint::mul_base_clamped(*secret).0);
        Self { public: stack::wiped::<{ stack::LIBRARY }, _>(public), secret }
    }

    pub fn public(&self) -> &PublicKey {
        &self.public
    }

    /// The secret shared with a sender, by the library on any path.
    pub(super) fn agree(&self, sender: &PublicKey) -> Shared {
        stack::wiped::<{ stack::LIBRARY }, _>(|| multiply(sender, &self.secret))
    }
}

/// A shared secret. It is compared in constant time.
#[derive(Clone, Default)]
pub struct Shared(pub Secret);

impl PartialEq for Shared {
    fn eq(&self, other: &Self) -> bool {
        self.0.ct_eq(&*other.0).into()
    }
}

/// A recipient, and the sender's one-time secret.
pub type Meeting<'a> = (&'a PublicKey, &'a [u8; 32]);

/// The sender's half of one sealed box.
#[derive(Clone, Default, PartialEq)]
pub struct Agreement {
    pub public: [u8; 32],
    pub shared: Shared,
}

impl Agreement {
    /// Copies each of `some` to its place in `all`.
    pub(super) fn scatter(some: &[Self], places: &[usize], all: &mut [Self]) {
        some.iter().zip(places).for_each(|(one, &place)| all[place].clone_from(one));
    }
}

/// For each one-time secret, its public key and the secret that it shares with its recipient.
pub fn agree_many(meetings: &[Meeting<'_>]) -> Result<Vec<Agreement>> {
    static TABLES: Shelf<[u8; 32], Box<EdwardsBasepointTable>> = Shelf::new();
    let mut made = vec![Agreement::default(); meetings.len()];
    if let Some(guard) = Guard::selected() {
        return guard.agree(meetings, &mut made).map(|()| made);
    }
    for places in places_by_key(meetings, |(to, _)| to.bytes()) {
        let to = meetings[places[0]].0;
        let table = TABLES.table(to.bytes(), places.len(), || dalek_table(to.edwards()?));
        let secrets = Vec::from_iter(places.iter().map(|&place| meetings[place].1));
        let group = by_dalek(to, table.as_deref().map(Box::as_ref), &secrets);
        Agreement::scatter(&group, &places, &mut made);
    }
    Ok(made)
}

/// dalek builds its 30 KB table on the stack and copies it there, which overflows a small thread's.
/// So it gets a thread of its own. If the system refuses one, doing without only costs speed.
fn dalek_table(point: EdwardsPoint) -> Option<Box<EdwardsBasepointTable>> {
    let create = move || Box::new(EdwardsBasepointTable::create(&point));
    thread::Builder::new().stack_size(1 << 20).spawn(create).ok()?.join().ok()
}

fn by_dalek(
    recipient: &PublicKey,
    table: Option<&EdwardsBasepointTable>,
    secrets: &[&[u8; 32]],
) -> Vec<Agreement> {
    stack::wiped::<{ stack::LIBRARY }, _>(|| {
        let mut points = Zeroizing::new(Vec::with_capacity(2 * secrets.len()));
        points.extend(secrets.iter().map(|&&secret| EdwardsPoint::mul_base_clamped(secret)));
        if let Some(table) = table {
            // A clamped scalar is never reduced: that would change the answer on a key with
            // torsion.
            points.extend(secrets.iter().map(|&&secret| table.mul_base_clamped(secret)));
        }
        let points = Zeroizing::new(EdwardsPoint::to_montgomery_batch(&points));
        let (publics, tabled) = points.split_at(secrets.len());
        let agreement = |(i, secret): (usize, &&[u8; 32])| Agreement {
            public: publics[i].0,
            shared: match tabled.get(i) {
                Some(shared) => Shared(Secret::new(shared.0)),
                None => multiply(recipient, secret),
            },
        };
        secrets.iter().enumerate().map(agreement).collect()
    })
}

/// X25519. dalek's Edwards multiplication is vectorised, so the ladder serves only the twist.
pub(super) fn multiply(public: &PublicKey, secret: &[u8; 32]) -> Shared {
    let point = MontgomeryPoint(public.0);
    Shared(Secret::new(match point.to_edwards(0) {
        Some(edwards) => edwards.mul_clamped(*secret).to_montgomery().0,
        None => point.mul_clamped(*secret).0,
    }))
}
