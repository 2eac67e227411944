//! A reply's generated text, for the caller to count with the model's own tokenizer.
//!
//! `benches/recount_study.py` measures these margins against real tokenizers and templates.

use super::reply::{self, Purpose};
use super::{Allowance, Yardstick};
use crate::error::Result;
use crate::json::{Node, Sink, room};

/// For the end-of-reply token and the chat template's markers, which a server counts and strips.
const PER_REPLY: u64 = 7;

/// For the tags or channel headers around reasoning.
const FOR_REASONING: u64 = 12;

/// For the markup around a tool call's name and arguments.
const PER_TOOL_CALL: u64 = 24;

/// For an argument that the model wrote with spaces or in tags, and the server wrote again as JSON.
const PER_ARGUMENT: u64 = 8;

pub struct Generated {
    /// The parts of each are joined, or a worker could gain by cutting its text into letters.
    reasoning: Vec<u8>,
    answer: Vec<u8>,
    /// Each call's name, and its arguments.
    calls: Vec<Vec<u8>>,
    margin: u64,
}

impl Generated {
    pub fn of(reply: &impl Node) -> Result<Self> {
        let (mut reasoning, mut answer, mut calls) = (Vec::new(), Vec::new(), Vec::new());
        let mut margin = PER_REPLY;
        let size = reply::read(reply, |purpose, text| match purpose {
            Purpose::Reasoning => reasoning.raw(text.as_bytes()),
            Purpose::Answer => answer.raw(text.as_bytes()),
            Purpose::Call => {
                let count = |mark| text.matches(mark).count() as u64;
                // A comma may have lost the space after it.
                margin += PER_ARGUMENT * count("\":") + count(",") - count(", ");
                room::push(&mut calls, room::copy(text.as_bytes()));
            }
        })?;
        margin += PER_TOOL_CALL * size.calls + FOR_REASONING * u64::from(!reasoning.is_empty());
        Ok(Self { reasoning, answer, calls, margin })
    }

    /// Adds up what `tokens` says of each text that is not empty.
    pub fn count<E>(
        &self,
        mut tokens: impl FnMut(&str) -> std::result::Result<u32, E>,
    ) -> std::result::Result<Allowance, E> {
        let mut of = |text: &Vec<u8>| match text.is_empty() {
            true => Ok(0),
            false => tokens(str::from_utf8(text).expect("only strings were joined")).map(u64::from),
        };
        let reasoning = of(&self.reasoning)?;
        let rest: std::result::Result<u64, E> =
            [&self.answer].into_iter().chain(&self.calls).map(of).sum();
        let (tokens, margin) = (reasoning + rest?, self.margin);
        Ok(Allowance { yardstick: Yardstick::Recount, tokens, reasoning, margin })
    }
}
