//! Tells a result's type, reads its counts and its stamp, and prices the usage that it states.

use crate::crypto::keccak::Hash;
use crate::error::{Code, Error, Result};
use crate::json::field::{loose_hex, members};
use crate::json::{Node, View, room};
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
        Self::read(output, expected, false)
    }

    /// As `new`, but the stamp must name `expected`. A sealed result with no stamp could have
    /// been copied from any other job of the same client.
    pub fn stamped(output: &impl Node, expected: Option<&Hash>) -> Result<Self> {
        Self::read(output, expected, true)
    }

    fn read(output: &impl Node, expected: Option<&Hash>, needs_stamp: bool) -> Result<Self> {
        output.require_object("a result")?;
        let kind = kind_of(output)?;
        let stamp = output.get("vorq").map(|stamp| members(&stamp, ["job_id", "custom_id"]));
        let [job_id, custom_id] = stamp.map_or([None, None], |stamp| stamp.map(|one| one.value));
        let job_id = job_id.map(|id| id.text().and_then(|text| loose_hex(&text)));
        let wrong = |reason| Err(Error::new(Code::WrongJob, reason).at("job_id").at("vorq"));
        match (job_id, expected) {
            (Some(stamped), Some(_)) if stamped.as_ref() != expected => {
                wrong("the result is another job's")
            }
            (None, Some(_)) if needs_stamp => wrong("is missing, so the result may be any job's"),
            _ => Ok(Self {
                kind,
                job_id: job_id.flatten().or(expected.copied()),
                custom_id: custom_id.and_then(|id| id.text().map(|id| room::string(&id))),
            }),
        }
    }

    /// `None` where a count is missing whose rate is not 0.
    pub fn cost(&self, rates: &Rates) -> Option<Cost> {
        let (units_in, units_out) = match self.kind {
            Kind::Text { input_tokens, output_tokens } => (input_tokens, output_tokens),
            Kind::Media { units } => (Some(0), units),
            Kind::Embedding { prompt_tokens } => (prompt_tokens, Some(0)),
        };
        let times = |units: Option<u128>, rate: u128| match rate {
            0 => Some(Amount::ZERO),
            _ => Some(Amount::from(units?) * Amount::from(rate)),
        };
        times(units_in, rates.rate_in)?.checked_add(times(units_out, rates.rate_out)?).map(Cost)
    }
}

fn kind_of<N: Node>(output: &N) -> Result<Kind> {
    let names = ["object", "data", "images", "video", "choices", "output", "text", "usage"];
    let [object, data, images, video, choices, items, text, usage] =
        members(output, names).map(|member| member.value);
    let tokens = |names: [&str; 2]| {
        let [first, second] = members(usage.as_ref()?, names);
        count(&first.value.or(second.value)?)
    };
    let embeds = |entry: N| matches!(entry.fields(["embedding"]), [Some(_)]);
    if object.is_some_and(|object| object.is_text("list"))
        && data.is_some_and(|data| data.is_array() && data.items().all(embeds))
    {
        return Ok(Kind::Embedding { prompt_tokens: tokens(["prompt_tokens", "input_tokens"]) });
    }
    let has_text = choices.is_some() || items.is_some() || text.is_some();
    let has_frames = images.as_ref().is_some_and(has_items) || video.iter().any(Node::is_object);
    if has_frames || (!has_text && (images.is_some() || video.is_some())) {
        let stated = output.get("units").and_then(|units| units.natural());
        let settled = |sum: u128| stated.filter(|&stated| stated <= sum).unwrap_or(sum);
        return Ok(Kind::Media { units: delivered(images, video).map(settled) });
    }
    if !has_text {
        refuse_wrapper(output)?;
    }
    let mut names = [["input_tokens", "prompt_tokens"], ["output_tokens", "completion_tokens"]];
    if choices.is_some() {
        names.iter_mut().for_each(|pair| pair.reverse());
    }
    let [input_tokens, output_tokens] = names.map(tokens);
    Ok(Kind::Text { input_tokens, output_tokens })
}

/// Each of these would read as an empty answer.
fn refuse_wrapper(output: &impl Node) -> Result<()> {
    let (name, what) = match output.fields(["response", "error", "result_cid"]) {
        [Some(response), error, _] if response.is_object() || error.is_some() => (
            "response",
            "a line of a batch's output: pass its response.body, or the bytes that its \
             vorq.result_cid names",
        ),
        [_, _, Some(_)] => ("result_cid", "a job's row: pass the bytes that its result_cid names"),
        [_, Some(error), _] if !error.is_null() => ("error", "an error message, and no result"),
        _ => return Ok(()),
    };
    Err(Error::field(name, format!("this is {what}")))
}

fn has_items(list: &impl Node) -> bool {
    list.items().next().is_some()
}

/// A count that fits 64 bits. No real one is larger.
fn count(value: &impl Node) -> Option<u128> {
    value.count().filter(|&count| count <= u64::MAX.into())
}

fn delivered<N: Node>(images: Option<N>, video: Option<N>) -> Option<u128> {
    match (images.filter(Node::is_array), video) {
        (images, Some(video)) if !images.as_ref().is_some_and(has_items) => {
            pixels(&video)?.checked_mul(seconds(&video.get("duration_secs")?)?)
        }
        (images, _) => images?.items().try_fold(0_u128, |sum, one| sum.checked_add(pixels(&one)?)),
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
