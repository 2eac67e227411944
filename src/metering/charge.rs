//! The one count of tokens that drives both the bill and the payout, and its price in kudos.

use super::reply;
use crate::error::Result;
use crate::json::{Node, View};

const CHARACTERS_A_TOKEN: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    Estimate,
    Reported,
}

impl Basis {
    pub fn name(self) -> &'static str {
        match self {
            Self::Estimate => "estimate",
            Self::Reported => "reported",
        }
    }

    pub fn parse(name: &str) -> Option<Self> {
        [Self::Estimate, Self::Reported].into_iter().find(|basis| basis.name() == name)
    }
}

/// Where they cross, `requested` wins.
#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    pub floor: u32,
    pub requested: u32,
}

impl Bounds {
    fn hold(self, tokens: u32) -> u32 {
        tokens.max(self.floor).min(self.requested)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Charge {
    pub tokens: u32,
    /// The one that was used: the estimate, where there was no usable report.
    pub basis: Basis,
    pub estimate: u32,
}

impl Charge {
    pub fn new(
        reply: &impl Node,
        bounds: Bounds,
        basis: Basis,
        report: Option<u32>,
    ) -> Result<Self> {
        let guess = reply::read(reply, |_, _| ())?.characters.div_ceil(CHARACTERS_A_TOKEN);
        let estimate = bounds.hold(guess.try_into().unwrap_or(u32::MAX));
        Ok(match report.filter(|_| basis == Basis::Reported) {
            Some(count) => Self { tokens: bounds.hold(count), basis, estimate },
            None => Self { tokens: estimate, basis: Basis::Estimate, estimate },
        })
    }
}

/// A worker's count, if it is a whole number of at least 0. No request asks for more than 32 bits.
pub fn usable(report: &impl Node) -> Option<u32> {
    if matches!(report.view(), View::Str(_)) {
        return None;
    }
    report.count().map(|count| count.try_into().unwrap_or(u32::MAX))
}

/// The AI Horde's price, for a model of `size` billion parameters.
pub fn kudos(tokens: u32, size: f64, context_tokens: u32) -> f64 {
    let growth = 2.2_f64.powf((f64::from(context_tokens) / 1024.0).log2());
    let multiplier = (1.2 + growth).clamp(0.1, 30.0);
    let exact = f64::from(tokens) * (size.max(13.0) / 13.0).powf(0.2) * size / 125.0 * multiplier;
    // Python rounds the float's exact decimal value. Scaling by 100 first would round twice.
    format!("{exact:.2}").parse().expect("a formatted float parses")
}
