//! The one count of tokens that drives both the bill and the payout, and its price in kudos.

use super::reply;
use crate::error::{Error, Result};
use crate::json::field::Field;
use crate::json::{Node, View};

const CHARACTERS_A_TOKEN: usize = 4;
const DEFAULT_CEILING: u32 = 4096;

/// An empty reply still pays for reading the prompt.
const DEFAULT_FLOOR: u32 = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    Estimate,
    Reported,
    Recount,
}

impl Basis {
    pub fn name(self) -> &'static str {
        match self {
            Self::Estimate => "estimate",
            Self::Reported => "reported",
            Self::Recount => "recount",
        }
    }

    pub fn read(basis: &Field<'_, impl Node>) -> Result<Self> {
        if basis.given().is_none() {
            return Ok(Self::Estimate);
        }
        basis.read(r#""estimate", "reported" or "recount""#, |name| {
            [Self::Estimate, Self::Reported, Self::Recount]
                .into_iter()
                .find(|basis| name.is_text(basis.name()))
        })
    }
}

/// Where they cross, `requested` wins.
#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    floor: u32,
    requested: Option<u32>,
}

impl Bounds {
    /// `requested` may be spelled in any way that a request's own ceiling may.
    pub fn read<N: Node>(requested: &Field<'_, N>, floor: &Field<'_, N>) -> Result<Self> {
        let ceiling = |field: &Field<'_, N>| {
            field.read("a whole number from 0 to 2^32 - 1", |value| value.count()?.try_into().ok())
        };
        Ok(Self {
            requested: requested.given().map(ceiling).transpose()?,
            floor: floor.given().map_or(Ok(DEFAULT_FLOOR), Field::u32)?,
        })
    }

    fn hold(self, tokens: u32) -> Result<u32> {
        if self.requested.is_none() && tokens > DEFAULT_CEILING {
            let reason = format!(
                "is missing, and the reply counts more than the default of {DEFAULT_CEILING} \
                 tokens: give the request's own ceiling"
            );
            return Err(Error::field("requested", reason));
        }
        Ok(tokens.max(self.floor).min(self.requested.unwrap_or(DEFAULT_CEILING)))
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
    /// `count` is the report or the recount, whichever `basis` rests on.
    pub fn new(
        reply: &impl Node,
        bounds: Bounds,
        basis: Basis,
        count: Option<u32>,
    ) -> Result<Self> {
        let guess = reply::read(reply, |_, _| ())?.characters.div_ceil(CHARACTERS_A_TOKEN);
        let estimate = bounds.hold(guess.try_into().unwrap_or(u32::MAX))?;
        Ok(match count.filter(|_| basis != Basis::Estimate) {
            Some(count) => Self { tokens: bounds.hold(count)?, basis, estimate },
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

/// Whether a report is worth keeping as it came.
pub fn is_number(report: &impl Node) -> bool {
    match report.view() {
        View::Float(number) => number.is_finite(),
        other => matches!(other, View::Int(_) | View::BigInt(_) | View::Bool(_)),
    }
}

pub(super) fn positive(field: &Field<'_, impl Node>, default: f64) -> Result<f64> {
    let Some(field) = field.given() else { return Ok(default) };
    field.read("a number above 0, and at most 1000000", |node| {
        let number = match node.view() {
            View::Int(number) => number as f64,
            View::Float(number) => number,
            _ => return None,
        };
        (number > 0.0 && number <= 1e6).then_some(number)
    })
}

/// The AI Horde's price, for a model of `size` billion parameters.
pub fn kudos<N: Node>(
    tokens: u32,
    size: &Field<'_, N>,
    context_tokens: &Field<'_, N>,
) -> Result<f64> {
    let size = positive(size, 13.0)?;
    let context_tokens = context_tokens.given().map_or(Ok(1024), Field::u32)?;
    let growth = 2.2_f64.powf((f64::from(context_tokens) / 1024.0).log2());
    let multiplier = (1.2 + growth).clamp(0.1, 30.0);
    let exact = f64::from(tokens) * (size.max(13.0) / 13.0).powf(0.2) * size / 125.0 * multiplier;
    // Python rounds the float's exact decimal value. Scaling by 100 first would round twice.
    Ok(format!("{exact:.2}").parse().expect("a formatted float parses"))
}
