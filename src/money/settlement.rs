//! What the wallet really pays when a job ends, and what it gets back.

use super::price::{round_up, times};
use super::{Amount, Fees, Rates};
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
    Completed(Usage),
    /// Claimed by a provider, and not delivered.
    Failed,
    Unclaimed,
}

/// The four parts add up to the amount that was locked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settlement {
    pub charge: Amount,
    pub fee: Amount,
    pub gas_fee: Amount,
    pub refund: Amount,
}

pub fn settle(
    rates: &Rates,
    (units_in, units_out): (u32, u32),
    fees: &Fees,
    rules: Rules,
    outcome: Outcome,
) -> Settlement {
    let quote = fees.quote(rates.cap(units_in, units_out));
    let (charge, gas_fee) = match outcome {
        Outcome::Completed(usage) => {
            let input = match rules {
                Rules::V020 => times(rates.rate_in, units_in),
                Rules::V031 => counted_input(rates.rate_in, units_in, &usage),
            };
            // Every count and rate is held to the order's own, so this stays within the cap.
            let output = times(rates.rate_out, at_most(usage.completion, units_out));
            (round_up(input + output), quote.gas_fee)
        }
        Outcome::Failed => (Amount::ZERO, quote.gas_fee),
        Outcome::Unclaimed => (Amount::ZERO, Amount::ZERO),
    };
    let fee = fees.protocol_fee(charge);
    Settlement { charge, fee, gas_fee, refund: quote.amount() - charge - fee - gas_fee }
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
