//! Rates, fees, and the most that an order can cost.

use super::{Amount, usd};
use crate::error::{Code, Error, Result};
use crate::json::Node;
use crate::json::field::Field;

/// A rate is the price of 10^`RATE_DIGITS` units.
pub const RATE_DIGITS: u8 = 6;

const MAX_FEE_BPS: u16 = 1000;

/// The coordinator holds a cap in a JavaScript number.
const MAX_CAP: u64 = (1 << 53) - 1;

/// Atomic prices of a million units.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rates {
    pub rate_in: u128,
    pub rate_out: u128,
}

impl Rates {
    /// What the declared units cost: at least one atomic unit.
    pub fn cap(&self, units_in: u32, units_out: u32) -> Amount {
        round_up(times(self.rate_in, units_in) + times(self.rate_out, units_out))
    }

    /// The cap, if an order can carry it.
    pub fn order_cap(&self, units_in: u32, units_out: u32) -> Result<Amount> {
        let cap = self.cap(units_in, units_out);
        if cap > Amount::from(MAX_CAP) {
            return Err(Error::new(Code::CapOverflow, "the cap is above 2^53 - 1 atomic units"));
        }
        Ok(cap)
    }
}

pub(super) fn times(rate: u128, units: u32) -> Amount {
    Amount::from(rate) * Amount::from(units)
}

/// Whole atomic units from a sum of rates times units.
pub(super) fn round_up(raw: Amount) -> Amount {
    raw.div_ceil(Amount::from(10_u32.pow(RATE_DIGITS.into()))).max(Amount::ONE)
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Fees {
    pub fee_bps: u16,
    /// In atomic units.
    pub gas_fee: u128,
}

impl Fees {
    pub(super) fn protocol_fee(&self, price: Amount) -> Amount {
        price * Amount::from(self.fee_bps) / Amount::from(10_000)
    }

    pub fn quote(&self, cap: Amount) -> Quote {
        Quote { cap, fee: self.protocol_fee(cap), gas_fee: Amount::from(self.gas_fee) }
    }
}

/// Fees as the coordinator states them, before a network says how many decimals its token has.
#[derive(Clone, Debug)]
pub struct UsdFees {
    pub fee_bps: u16,
    /// Without trailing zeros.
    pub gas_fee: String,
}

impl UsdFees {
    /// `gas_fee` is the USD text, or why there is none.
    pub fn read(fee_bps: &Field<'_, impl Node>, gas_fee: Result<String>) -> Result<Self> {
        let fee_bps = fee_bps.int(0..=MAX_FEE_BPS)?;
        let gas_fee = usd::trim(&gas_fee?).map_err(|error| error.at("gas_fee"))?.to_owned();
        Ok(Self { fee_bps, gas_fee })
    }

    pub fn of(fees: &Fees, decimals: u8) -> Self {
        Self { fee_bps: fees.fee_bps, gas_fee: usd::format(Amount::from(fees.gas_fee), decimals) }
    }

    pub fn atomic(&self, decimals: u8) -> Result<Fees> {
        let gas_fee = usd::parse(&self.gas_fee, decimals).map_err(|error| error.at("gas_fee"))?;
        Ok(Fees { fee_bps: self.fee_bps, gas_fee })
    }
}

/// The worst case at submit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quote {
    pub cap: Amount,
    pub fee: Amount,
    pub gas_fee: Amount,
}

impl Quote {
    /// What is locked.
    pub fn amount(&self) -> Amount {
        self.cap + self.fee + self.gas_fee
    }
}
