//! X25519 on the curve kernels: sealing by a recipient's table or by the ladder, and opening.

use crypto_bigint::U256;
use curve25519_dalek::scalar::clamp_integer;
use curve25519_dalek::{EdwardsPoint, MontgomeryPoint};

use super::blinds::Blinds;
#[cfg(test)]
use super::faults::{Site, strike};
use super::guard::{Guard, Kind, SELF_TEST_KEY, Scheme, self_test_inputs};
use crate::crypto::Secret;
use crate::crypto::shelf::places_by_key;
use crate::crypto::x25519::{Agreement, Meeting, PublicKey, SecretKey, Shared, multiply};
use crate::error::Result;
use crate::kernels::curve::{Curves, RecipientTable, Wiped};

/// A vector costs the same however few of its lanes are used, and less than two library ladders.
const FEWEST_LADDERS: usize = 2;

/// Among other boxes, fewer than this to one recipient share a ladder sooner than read its table.
const FEWEST_FOR_A_TABLE: usize = 4;

impl Guard {
    /// Fills in the agreement of each meeting.
    pub fn agree(&self, meetings: &[Meeting<'_>], made: &mut [Agreement]) -> Result<()> {
        let mut untabled = Vec::new();
        for places in places_by_key(meetings, |(to, _)| to.bytes()) {
            let to = meetings[places[0]].0;
            let make = || Some(Tabled::new(&*self.curves, to.edwards()?));
            let worth_it = places.len() >= FEWEST_FOR_A_TABLE.min(meetings.len());
            let table =
                || worth_it.then(|| self.recipients.table(to.bytes(), places.len(), make))?;
            match self.fuse.watch(table)? {
                Some(tabled) => {
                    let secrets = Vec::from_iter(places.iter().map(|&place| meetings[place].1));
                    Agreement::scatter(&self.run(&*tabled, &secrets)?, &places, made);
                }
                None => untabled.extend(places),
            }
        }
        if !untabled.is_empty() {
            let rest = Vec::from_iter(untabled.iter().map(|&place| meetings[place]));
            Agreement::scatter(&self.run(&Untabled, &rest)?, &untabled, made);
        }
        Ok(())
    }
}

/// RFC 7748, section 5.
fn clamped(secret: &[u8; 32]) -> U256 {
    U256::from_le_slice(&clamp_integer(*secret))
}

fn agreements(pairs: Wiped<[U256; 2]>) -> Option<Vec<Agreement>> {
    #[cfg(test)]
    let pairs = strike(Site::Points, pairs);
    let agreement = |[public, u]: &[U256; 2]| Agreement {
        public: public.to_le_bytes().into(),
        shared: shared(u),
    };
    none_is_zero(pairs.as_flattened()).then(|| pairs.iter().map(agreement).collect())
}

fn shared(u: &U256) -> Shared {
    Shared(Secret::new(u.to_le_bytes().into()))
}

/// Only a fault gives a zero, and anyone can open or forge a box under that secret.
fn none_is_zero(us: &[U256]) -> bool {
    us.iter().all(|u| u.is_nonzero().to_bool())
}

fn joined(agreements: &[Agreement]) -> Vec<u8> {
    agreements.iter().flat_map(|one| [one.public, *one.shared.0]).flatten().collect()
}

/// The inputs serve as keys too: some are on the twist, and most have torsion.
fn self_test_keys() -> Option<Vec<PublicKey>> {
    self_test_inputs().into_iter().map(PublicKey::of_large_order).collect()
}

/// Sealing to a recipient with a table.
pub struct Tabled {
    point: EdwardsPoint,
    table: RecipientTable,
}

impl Tabled {
    pub fn new(curves: &dyn Curves, point: EdwardsPoint) -> Self {
        #[cfg(test)]
        strike(Site::Tables, [[0]]);
        Self { table: curves.recipient_table(&point), point }
    }
}

impl Scheme for Tabled {
    type Item<'a> = &'a [u8; 32];
    type Output = Agreement;

    const KIND: Kind = Kind::Tabled;
    const KNOWN_ANSWER: &'static str =
        "6d70121208e8354b83384075de8b149679b9fd840906a45cf0f9312a8d235a26";

    fn self_test(curves: &dyn Curves, blinds: &Blinds) -> Option<Vec<u8>> {
        let recipient = Self::new(curves, EdwardsPoint::mul_base_clamped(SELF_TEST_KEY));
        Some(joined(&recipient.in_lanes(curves, &self_test_inputs().each_ref(), blinds)?))
    }

    fn in_lanes(
        &self,
        curves: &dyn Curves,
        secrets: &[&[u8; 32]],
        blinds: &Blinds,
    ) -> Option<Vec<Agreement>> {
        let scalars: Wiped<_> = secrets.iter().copied().map(clamped).collect();
        agreements(curves.x25519(&self.table, &scalars, blinds))
    }

    fn by_library(&self, secret: &[u8; 32]) -> Result<Agreement> {
        let shared = Shared(Secret::new(self.point.mul_clamped(*secret).to_montgomery().0));
        Ok(Agreement { public: MontgomeryPoint::mul_base_clamped(*secret).0, shared })
    }
}

/// Sealing to any recipients, by the ladder.
pub struct Untabled;

impl Scheme for Untabled {
    type Item<'a> = Meeting<'a>;
    type Output = Agreement;

    const KIND: Kind = Kind::Untabled;
    const KNOWN_ANSWER: &'static str =
        "f10c5cf8dd0e28e3af121147dbf25a25d8ea3f16d861d3f9394b761bfe133e43";

    fn self_test(curves: &dyn Curves, blinds: &Blinds) -> Option<Vec<u8>> {
        let (keys, secrets) = (self_test_keys()?, self_test_inputs());
        Some(joined(&Self.in_lanes(curves, &Vec::from_iter(keys.iter().zip(&secrets)), blinds)?))
    }

    fn fewest(_: &dyn Curves) -> usize {
        FEWEST_LADDERS
    }

    fn in_lanes(
        &self,
        curves: &dyn Curves,
        meetings: &[Meeting<'_>],
        blinds: &Blinds,
    ) -> Option<Vec<Agreement>> {
        let us = Vec::from_iter(meetings.iter().map(|(to, _)| U256::from_le_slice(to.bytes())));
        let scalars: Wiped<_> = meetings.iter().map(|(_, secret)| clamped(secret)).collect();
        let publics = curves.x25519_publics(&scalars, &blinds[0]);
        let shared = curves.ladder(&us, &scalars, &blinds[1]);
        agreements(publics.iter().zip(shared.iter()).map(|(&[a], &[b])| [a, b]).collect())
    }

    fn by_library(&self, (to, secret): Meeting<'_>) -> Result<Agreement> {
        let public = MontgomeryPoint::mul_base_clamped(*secret).0;
        Ok(Agreement { public, shared: multiply(to, secret) })
    }
}

/// Opening: a lasting secret times each stranger's point. The box's tag checks the result.
impl Scheme for SecretKey {
    type Item<'a> = &'a PublicKey;
    type Output = Shared;

    const KIND: Kind = Kind::Opening;
    const KNOWN_ANSWER: &'static str =
        "1a9d6bd122c1c95b453b84bbaeed4a50e144f2190bbf0f910723e3ee324cd2f8";

    fn self_test(curves: &dyn Curves, blinds: &Blinds) -> Option<Vec<u8>> {
        let (key, senders) = (Self::new(Secret::new(SELF_TEST_KEY)), self_test_keys()?);
        let shared = key.in_lanes(curves, &Vec::from_iter(&senders), blinds)?;
        Some(shared.iter().flat_map(|shared| *shared.0).collect())
    }

    fn fewest(_: &dyn Curves) -> usize {
        FEWEST_LADDERS
    }

    fn in_lanes(
        &self,
        curves: &dyn Curves,
        senders: &[&PublicKey],
        blinds: &Blinds,
    ) -> Option<Vec<Shared>> {
        let us = Vec::from_iter(senders.iter().map(|sender| U256::from_le_slice(sender.bytes())));
        let scalars: Wiped<_> = senders.iter().map(|_| clamped(&self.secret)).collect();
        let made = curves.ladder(&us, &scalars, &blinds[0]);
        #[cfg(test)]
        let made = strike(Site::Points, made);
        none_is_zero(made.as_flattened()).then(|| made.as_flattened().iter().map(shared).collect())
    }

    fn by_library(&self, sender: &PublicKey) -> Result<Shared> {
        Ok(multiply(sender, &self.secret))
    }
}
