//! The terms that an order's signature covers, and the job id that follows from them.

use super::Address;
use crate::crypto::keccak::{self, Hash};
use crate::money::{Amount, Fees, Outcome, Rates, Settlement, settle};
use crate::rules::Rules;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Terms {
    /// The commitment to the container.
    pub c: Hash,
    pub model_id: u32,
    pub sla_secs: u32,
    pub rates: Rates,
    pub units_in: u32,
    pub units_out: u32,
    /// The provider's id, or 0 for an open order.
    pub designated: u32,
    pub expires_at: u64,
}

impl Terms {
    pub fn job_id(&self, owner: &Address) -> Hash {
        keccak::hash(&self.job_id_input(owner))
    }

    pub fn job_ids<'a>(all: impl Iterator<Item = &'a Self>, owner: &Address) -> Vec<Hash> {
        keccak::hash_many(&all.map(|terms| terms.job_id_input(owner)).collect::<Vec<_>>())
    }

    fn job_id_input(&self, owner: &Address) -> [u8; 52] {
        let mut input = [0; 52];
        input[..20].copy_from_slice(&owner.0);
        input[20..].copy_from_slice(&self.c);
        input
    }

    /// The most that the job can be charged, before fees.
    pub fn cap(&self) -> Amount {
        self.rates.cap(self.units_in, self.units_out)
    }

    pub fn settle(&self, fees: &Fees, rules: Rules, outcome: Outcome) -> Settlement {
        settle(&self.rates, (self.units_in, self.units_out), fees, rules, outcome)
    }
}
