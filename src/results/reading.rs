//! Tells a result's type, reads its counts and its stamp, and prices the usage that it states.

use crate::crypto::keccak::Hash;
use crate::error::{Code, Error, Result};
use crate::json::field::loose_hex;
use crate::json::{Node, View};
use crate::money::{Amount, RATE_DIGITS, Rates, usd};

const DEFAULT_SIDE: u128 = 1024;

/// A result's type and counts. A count that is missing or malformed is `None`, never a made-up 0.
#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Text { input_tokens: Option<u128>, output_tokens: Option<u128> },
    Media { units: Option<u128> },
    Embedding { prompt_tokens: Option<u128> },
}

#[derive(Clone, Debug)]
pub struct Reading {
    pub kind: Kind,
    /// From the provider's stamp, or else the caller's.
    pub job_id: Option<Hash>,
    pub custom_id: Option<String>,
}

/// A sum of counts times rates: millionths of an atomic unit.
pub struct Cost(Amount);

impl Cost {
    pub fn atomic(&self) -> String {
        usd::format(self.0, RATE_DIGITS)
    }

    pub fn usd(&self, decimals: u8) -> String {
        usd::format(self.0, RATE_DIGITS + decimals)
    }
}

impl Reading {
    /// Reads a result in the clear. Given `expected`, it refuses one stamped for another job.
    pub fn new(output: &impl Node, expected: Option<&Hash>) -> Result<Self> {
        output.require_object("a result")?;
        let stamp = output.get("vorq");
        let stamped = |name| stamp.as_ref().and_then(|stamp| stamp.get(name));
        let job_id = stamped("job_id").map(|id| id.text().and_then(|text| loose_hex(&text)));
        if job_id.zip(expected).is_some_and(|(stamped, expected)| stamped != Some(*expected)) {
            return Err(Error::new(Code::WrongJob, "the result is another job's")
                .at("job_id")
                .at("vorq"));
        }
        let custom_id = stamped("custom_id").and_then(|id| id.text().map(String::from));
        Ok(Self {
            kind: kind_of(output),
            job_id: job_id.flatten().or(expected.copied()),
            custom_id,
        })
    }

    pub fn cost(&self, rates: &Rates) -> Option<Cost> {
        let (units_in, units_out) = match self.kind {
            Kind::Text { input_tokens, output_tokens } => (input_tokens?, output_tokens?),
            Kind::Media { units } => (0, units?),
            Kind::Embedding { prompt_tokens } => (prompt_tokens?, 0),
        };
        let times = |units: u128, rate: u128| Amount::from(units) * Amount::from(rate);
        times(units_in, rates.rate_in).checked_add(times(units_out, rates.rate_out)).map(Cost)
    }
}

fn kind_of<N: Node>(output: &N) -> Kind {
    let [object, data, images, video, choices, usage, units] =
        output.fields(["object", "data", "images", "video", "choices", "usage", "units"]);
    let [images, video] = [images, video].map(|media| media.filter(|media| !media.is_null()));
    let tokens = |name| count(&usage.as_ref()?.get(name)?);
    let embeds = |entry: N| matches!(entry.fields(["embedding"]), [Some(_)]);
    if object.is_some_and(|object| object.is_text("list"))
        && data.is_some_and(|data| data.is_array() && data.items().all(embeds))
    {
        Kind::Embedding { prompt_tokens: tokens("prompt_tokens") }
    } else if images.is_some() || video.is_some() {
        let stated = units.and_then(|units| units.natural());
        let settled = |sum: u128| stated.filter(|&stated| stated <= sum).unwrap_or(sum);
        Kind::Media { units: delivered(images, video).map(settled) }
    } else if choices.is_some() {
        Kind::Text {
            input_tokens: tokens("prompt_tokens"),
            output_tokens: tokens("completion_tokens"),
        }
    } else {
        Kind::Text { input_tokens: tokens("input_tokens"), output_tokens: tokens("output_tokens") }
    }
}

/// A count that fits 64 bits. No real one is larger.
fn count(value: &impl Node) -> Option<u128> {
    value.count().filter(|&count| count <= u64::MAX.into())
}

fn delivered<N: Node>(images: Option<N>, video: Option<N>) -> Option<u128> {
    match images.filter(Node::is_array) {
        Some(images) => images.items().try_fold(0_u128, |sum, one| sum.checked_add(pixels(&one)?)),
        None => {
            let video = video?;
            pixels(&video)?.checked_mul(seconds(&video.get("duration_secs")?)?)
        }
    }
}

/// A clip's length is cut to whole seconds, as in the SDK.
fn seconds(length: &impl Node) -> Option<u128> {
    match length.view() {
        View::Float(length) => (0.0..u64::MAX as f64).contains(&length).then_some(length as u128),
        _ => count(length),
    }
}

fn pixels(frame: &impl Node) -> Option<u128> {
    let side = |name| match frame.get(name).map_or(Some(0), |side| count(&side))? {
        0 => Some(DEFAULT_SIDE),
        side => Some(side),
    };
    frame.is_object().then(|| Some(side("width")? * side("height")?))?
}
