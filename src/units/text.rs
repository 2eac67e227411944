//! The counts of a text request: its size going in, and its ceiling coming out.

use super::fit;
use super::shape::Request;
use crate::error::{Code, Error, Result};
use crate::json::{self, KeyOrder, Node, Sink};
use crate::rules::Rules;

pub const CEILINGS: [&str; 3] = ["max_output_tokens", "max_tokens", "max_completion_tokens"];
const DEFAULT_CEILING: u32 = 4096;

/// Under rules 0.3.1, each image in a text request adds this many units, up to `MOST_IMAGES`.
const UNITS_PER_IMAGE: usize = 32768;
const MOST_IMAGES: usize = 64;

/// Writes the request to `sink`, and counts what was written.
pub fn units_in(
    sink: &mut impl Sink,
    node: &impl Node,
    rules: Rules,
    order: KeyOrder,
) -> Result<u32> {
    let units = match rules {
        Rules::V020 => (json::write_in(sink, node, order)? / 4).max(1),
        Rules::V031 => {
            let mut images = 0;
            let mut watch = |kind: &str| count_part(kind, &mut images);
            json::write_watching(sink, node, order, Some(&mut watch))? + UNITS_PER_IMAGE * images
        }
    };
    fit(units as u128, "units_in")
}

fn count_part(kind: &str, images: &mut usize) -> Result<()> {
    match kind {
        "image_url" | "input_image" => *images += 1,
        "input_audio" | "audio_url" | "video_url" | "input_video" | "file" | "input_file" => {
            let reason = format!("rules 0.3.1 cannot price a part of type {kind}");
            return Err(Error::new(Code::UnsupportedPart, reason));
        }
        _ => {}
    }
    if *images > MOST_IMAGES {
        let reason = format!("a text request holds at most {MOST_IMAGES} images");
        return Err(Error::new(Code::TooManyImages, reason));
    }
    Ok(())
}

/// The units in 640 bytes: the JavaScript SDK writes floats differently, and may count fewer.
pub fn float_slack(rules: Rules) -> u32 {
    match rules {
        Rules::V020 => 160,
        Rules::V031 => 640,
    }
}

pub fn ceiling<N: Node>(request: &Request<N>) -> Result<u32> {
    let mut first = None;
    for name in CEILINGS {
        let Some(tokens) = request.factor(name)? else { continue };
        let (other, agreed) = *first.get_or_insert((name, tokens));
        if tokens != agreed {
            let reason = format!("disagrees with {other}: give one ceiling, or equal ones");
            return Err(Error::new(Code::AmbiguousRequest, reason).at(name));
        }
    }
    Ok(first.map_or(DEFAULT_CEILING, |(_, tokens)| tokens))
}

/// Reasoning is billed as output, so a budget that reaches the ceiling would buy no answer.
pub fn check_reasoning<N: Node>(request: &Request<N>, units_out: u32) -> Result<()> {
    let name = "reasoning_max_tokens";
    match request.value(name).and_then(Node::natural) {
        Some(budget) if budget >= units_out.into() => {
            let reason = format!("must be below the {units_out} output units, or no answer fits");
            Err(Error::new(Code::ReasoningBudget, reason).at(name))
        }
        _ => Ok(()),
    }
}
