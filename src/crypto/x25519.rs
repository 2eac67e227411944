//! X25519 keys and agreements, equal to libsodium's on every 32-byte string.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use curve25519_dalek::edwards::EdwardsBasepointTable;
use curve25519_dalek::traits::{BasepointTable, IsIdentity};
use curve25519_dalek::{EdwardsPoint, MontgomeryPoint};
use once_cell::race::OnceBox;
use subtle::ConstantTimeEq;
use zeroize::Zeroizing;

use super::guard::Guard;
use super::x25519_lanes::Tabled;
use super::{Secret, stack};
use crate::error::{Code, Error, Result};

/// A table costs about as much as it saves over this many agreements.
const USES_BEFORE_A_TABLE: usize = 32;

/// A public key that is not of small order, so no secret shared with it is zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PublicKey([u8; 32]);

impl PublicKey {
    pub fn new(bytes: [u8; 32]) -> Result<Self> {
        // Eight is a multiple of every small order, on the curve and on its twist.
        let eight = [true, false, false, false];
        if MontgomeryPoint(bytes).mul_bits_be(eight.into_iter()).is_identity() {
            return Err(Error::new(
                Code::InvalidKey,
                "anyone could open a box to a small-order key",
            ));
        }
        Ok(Self(bytes))
    }

    pub fn bytes(&self) -> &[u8; 32] {
        &self.0
    }
}

pub struct SecretKey {
    secret: Secret,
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

    /// The secret shared with a sender, or `None` if the sender's key is of small order.
    pub fn agree(&self, sender: &[u8; 32]) -> Option<Secret> {
        let shared = stack::wiped::<{ stack::LIBRARY }, _>(|| multiply(sender, &self.secret));
        (!MontgomeryPoint(*shared).is_identity()).then_some(shared)
    }
}

/// A key that many boxes go to. It gains a fixed-base table once it has been used enough.
pub struct Recipient {
    key: PublicKey,
    uses: AtomicUsize,
    /// Holds `None` for a key on the twist, which has no Edwards form. No lock guards it, so a
    /// fork cannot leave it half made.
    table: OnceBox<Option<Box<EdwardsBasepointTable>>>,
    /// The same for the lane kernels. A process fills only one of the two.
    lane_table: OnceBox<Option<Tabled>>,
}

impl Recipient {
    pub fn new(key: PublicKey) -> Self {
        Self { key, uses: AtomicUsize::new(0), table: OnceBox::new(), lane_table: OnceBox::new() }
    }

    pub fn key(&self) -> &PublicKey {
        &self.key
    }

    /// `table`, which `make` fills once `uses` more bring this key to enough.
    fn after<'a, T>(
        &self,
        uses: usize,
        table: &'a OnceBox<Option<T>>,
        make: impl FnOnce(EdwardsPoint) -> Option<T>,
    ) -> Option<&'a T> {
        let young = table.get().is_none()
            && self.uses.fetch_add(uses, Ordering::Relaxed) + uses < USES_BEFORE_A_TABLE;
        if young {
            return None;
        }
        let point = || MontgomeryPoint(self.key.0).to_edwards(0);
        table.get_or_init(|| Box::new(point().and_then(make))).as_ref()
    }
}

/// The sender's half of one sealed box.
#[derive(Clone)]
pub struct Agreement {
    pub public: [u8; 32],
    pub shared: Secret,
}

impl PartialEq for Agreement {
    fn eq(&self, other: &Self) -> bool {
        (self.public.ct_eq(&other.public) & self.shared.ct_eq(&*other.shared)).into()
    }
}

/// For each one-time secret, its public key and the secret that it shares with `recipient`.
pub fn agree_many(recipient: &Recipient, secrets: &[&[u8; 32]]) -> Result<Vec<Agreement>> {
    agree_under(Guard::selected(), recipient, secrets)
}

pub(super) fn agree_under(
    guard: Option<&Guard>,
    recipient: &Recipient,
    secrets: &[&[u8; 32]],
) -> Result<Vec<Agreement>> {
    let uses = secrets.len();
    let Some(guard) = guard else {
        let table = recipient.after(uses, &recipient.table, dalek_table);
        return Ok(by_dalek(recipient, table.map(Box::as_ref), secrets));
    };
    let make = |key| Some(Tabled::new(guard.kernels(), key));
    match recipient.after(uses, &recipient.lane_table, make) {
        Some(tabled) => guard.run(tabled, secrets),
        None => Ok(by_dalek(recipient, None, secrets)),
    }
}

/// dalek builds its 30 KB table on the stack and copies it there, which overflows a small thread's.
/// So it gets a thread of its own. If the system refuses one, doing without only costs speed.
fn dalek_table(point: EdwardsPoint) -> Option<Box<EdwardsBasepointTable>> {
    let create = move || Box::new(EdwardsBasepointTable::create(&point));
    thread::Builder::new().stack_size(1 << 20).spawn(create).ok()?.join().ok()
}

fn by_dalek(
    recipient: &Recipient,
    table: Option<&EdwardsBasepointTable>,
    secrets: &[&[u8; 32]],
) -> Vec<Agreement> {
    stack::wiped::<{ stack::LIBRARY }, _>(|| {
        let mut points = Zeroizing::new(Vec::with_capacity(2 * secrets.len()));
        points.extend(secrets.iter().map(|&&secret| EdwardsPoint::mul_base_clamped(secret)));
        if let Some(table) = table {
            // A clamped scalar is never reduced: that would change the answer on a key with torsion.
            points.extend(secrets.iter().map(|&&secret| table.mul_base_clamped(secret)));
        }
        let points = Zeroizing::new(EdwardsPoint::to_montgomery_batch(&points));
        let (publics, tabled) = points.split_at(secrets.len());
        let agreement = |(i, secret): (usize, &&[u8; 32])| Agreement {
            public: publics[i].0,
            shared: match tabled.get(i) {
                Some(shared) => Secret::new(shared.0),
                None => multiply(&recipient.key.0, secret),
            },
        };
        secrets.iter().enumerate().map(agreement).collect()
    })
}

/// X25519. dalek's Edwards multiplication is vectorised, so the ladder serves only the twist.
fn multiply(public: &[u8; 32], secret: &[u8; 32]) -> Secret {
    let point = MontgomeryPoint(*public);
    Secret::new(match point.to_edwards(0) {
        Some(edwards) => edwards.mul_clamped(*secret).to_montgomery().0,
        None => point.mul_clamped(*secret).0,
    })
}
