//! What the wallet really pays when a job ends, and what it gets back.

use super::price::{round_up, times};
use super::{Amount, Fees, Rates};
use crate::error::Result;
use crate::json::Node;
use crate::json::field::Field;
use crate::rules::Rules;

/// The counts from whoever settled the job. Only `completion` matters under rules 0.2.0.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub completion: u128,
    /// By default, the declared `units_in`.
    pub prompt: Option<u128>,
    pub cached: u128,
    /// By default, `rate_in`.
    pub rate_in_cached: Option<u128>,
}

#[derive(Clone, Copy, Debug)]
pub enum Outcome {
    /// A job with no `usage` was not delivered. A fee that the coordinator states replaces the
    /// order's own, since fees can move after an order is signed.
    Claimed {
        usage: Option<Usage>,
        fee: Option<u128>,
        gas_fee: Option<u128>,
    },
    Unclaimed,
}

impl Outcome {
    pub const FAILED: Self = Self::Claimed { usage: None, fee: None, gas_fee: None };

    /// The outcome that a job's `status` names. Only a completed job needs its `usage`.
    pub fn named(
        status: &Field<'_, impl Node>,
        usage: impl FnOnce() -> Result<Usage>,
    ) -> Result<Self> {
        match status.value.as_ref().and_then(Node::text).as_deref() {
            Some("completed") => {
                Ok(Self::Claimed { usage: Some(usage()?), fee: None, gas_fee: None })
            }
            Some("failed") => Ok(Self::FAILED),
            Some("cancelled") => Ok(Self::Unclaimed),
            _ => Err(status.refuse(r#""completed", "failed" or "cancelled""#)),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Settlement {
    pub charge: Amount,
    pub fee: Amount,
    pub gas_fee: Amount,
    /// What is left of the order's amount: nothing, where fees rose past it.
    pub refund: Amount,
}

impl Settlement {
    /// What left the wallet.
    pub fn total(&self) -> Amount {
        self.charge + self.fee + self.gas_fee
    }
}

pub fn settle(
    rates: &Rates,
    (units_in, units_out): (u32, u32),
    fees: &Fees,
    rules: Rules,
    outcome: Outcome,
) -> Settlement {
    let mut paid = Settlement::default();
    if let Outcome::Claimed { usage, fee, gas_fee } = outcome {
        // Every count and rate is held to the order's own, so the charge stays within the cap.
        paid.charge = usage.map_or(Amount::ZERO, |usage| {
            let input = match rules {
                Rules::V020 => times(rates.rate_in, units_in),
                Rules::V031 => counted_input(rates.rate_in, units_in, &usage),
            };
            round_up(input + times(rates.rate_out, at_most(usage.completion, units_out)))
        });
        paid.fee = fee.map_or_else(|| fees.protocol_fee(paid.charge), Amount::from);
        paid.gas_fee = Amount::from(gas_fee.unwrap_or(fees.gas_fee));
    }
    let amount = fees.quote(rates.cap(units_in, units_out)).amount();
    Settlement { refund: amount.saturating_sub(paid.total()), ..paid }
}

fn counted_input(rate_in: u128, units_in: u32, usage: &Usage) -> Amount {
    let prompt = usage.prompt.map_or(units_in, |prompt| at_most(prompt, units_in));
    let cached = at_most(usage.cached, prompt);
    let rate_cached = usage.rate_in_cached.map_or(rate_in, |rate| rate.min(rate_in));
    times(rate_in, prompt - cached) + times(rate_cached, cached)
}

fn at_most(count: u128, limit: u32) -> u32 {
    u32::try_from(count).map_or(limit, |count| count.min(limit))
}
