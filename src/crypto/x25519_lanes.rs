//! The sender's side of X25519 on the lane kernels, for a recipient with a table.

use crypto_bigint::U256;
use curve25519_dalek::scalar::clamp_integer;
use curve25519_dalek::{EdwardsPoint, MontgomeryPoint};

use super::Secret;
#[cfg(test)]
use super::faults::{Site, strike};
use super::guard::{Blinds, Kind, SELF_TEST_KEY, Scheme, self_test_inputs};
use super::x25519::Agreement;
use crate::error::Result;
use crate::kernels::curve::{Kernels, RecipientTable, Wiped};

pub struct Tabled {
    point: EdwardsPoint,
    table: RecipientTable,
}

impl Tabled {
    pub fn new(kernels: &dyn Kernels, point: EdwardsPoint) -> Self {
        Self { table: kernels.recipient_table(&point), point }
    }
}

impl Scheme for Tabled {
    type Item<'a> = &'a [u8; 32];
    type Output = Agreement;

    const KIND: Kind = Kind::X25519;
    const KNOWN_ANSWER: &'static str =
        "d58b1d3d53e4ea6560edb8abf0cb847ca0717303854176b4350d6eb31ab9f2ae";

    fn self_test(kernels: &dyn Kernels, blinds: &Blinds) -> Option<Vec<u8>> {
        let recipient = Self::new(kernels, EdwardsPoint::mul_base_clamped(SELF_TEST_KEY));
        let made = recipient.in_lanes(kernels, &self_test_inputs().each_ref(), blinds)?;
        Some(made.iter().flat_map(|one| [one.public, *one.shared]).flatten().collect())
    }

    fn in_lanes(
        &self,
        kernels: &dyn Kernels,
        secrets: &[&[u8; 32]],
        blinds: &Blinds,
    ) -> Option<Vec<Agreement>> {
        let clamp = |secret: &&[u8; 32]| U256::from_le_slice(&clamp_integer(**secret));
        let clamped: Wiped<_> = secrets.iter().map(clamp).collect();
        let pairs = kernels.x25519(&self.table, &clamped, blinds);
        #[cfg(test)]
        let pairs = strike(Site::Points, pairs);
        let agreement = |[public, shared]: &[U256; 2]| Agreement {
            public: public.to_le_bytes().into(),
            shared: Secret::new(shared.to_le_bytes().into()),
        };
        // Only a fault gives a zero, and anyone could open the box that it made.
        let sound = pairs.as_flattened().iter().all(|u| u.is_nonzero().to_bool());
        sound.then(|| pairs.iter().map(agreement).collect())
    }

    fn by_library(&self, secret: &[u8; 32]) -> Result<Agreement> {
        let shared = Secret::new(self.point.mul_clamped(*secret).to_montgomery().0);
        Ok(Agreement { public: MontgomeryPoint::mul_base_clamped(*secret).0, shared })
    }
}
