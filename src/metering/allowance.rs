//! How many tokens a reply's text can explain, whatever its script and the worker's tokenizer.
//!
//! `benches/tokenizer_study.py` measures these weights against real tokenizers.

use super::reply::{self, Purpose};
use crate::error::Result;
use crate::json::Node;

/// For the end-of-reply token and the chat template's markers.
const PER_REPLY: u64 = 8;

/// For the markup around a tool call's name and arguments.
const PER_TOOL_CALL: u64 = 16;

/// Letters past this many are unlikely to be part of a common word.
const LONG_WORD: usize = 8;

/// What a report is held against.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Yardstick {
    Allowance,
    Recount,
}

impl Yardstick {
    pub fn name(self) -> &'static str {
        match self {
            Self::Allowance => "allowance",
            Self::Recount => "recount",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Allowance {
    pub yardstick: Yardstick,
    pub tokens: u64,
    /// The part of `tokens` that is for reasoning which the worker returned.
    pub reasoning: u64,
    /// Further tokens that this reply's report may claim. What it leaves is not saved for others.
    pub margin: u64,
}

impl Allowance {
    pub fn of(reply: &impl Node) -> Result<Self> {
        let (mut answer, mut reasoning) = (0, 0);
        let size = reply::read(reply, |purpose, text| match purpose {
            Purpose::Answer | Purpose::Call => answer += tokens(text),
            Purpose::Reasoning => reasoning += tokens(text),
        })?;
        let markup = PER_REPLY + PER_TOOL_CALL * size.calls;
        let tokens = markup + answer + reasoning;
        Ok(Self { yardstick: Yardstick::Allowance, tokens, reasoning, margin: 0 })
    }
}

fn tokens(text: &str) -> u64 {
    let (mut total, mut before, mut letters) = (0, '\0', 0);
    for now in text.chars() {
        total += eighths(now, before, letters);
        before = now;
        letters = if now.is_ascii_alphabetic() { letters + 1 } else { 0 };
    }
    total.div_ceil(8)
}

/// A character's allowance in eighths of a token, after `before` and a run of ASCII `letters`.
fn eighths(now: char, before: char, letters: usize) -> u64 {
    match now {
        'a'..='z' if letters >= LONG_WORD => 4,
        'a'..='z' if letters > 0 => 1,
        'A'..='Z' if before.is_ascii_uppercase() => 4,
        // One space joins the next word, but not always a number, and indentation stands alone.
        ' ' if before == ' ' => 6,
        ' ' => 0,
        '0'..='9' if before == ' ' => 12,
        // ASCII, lower-case Russian and kana are in every vocabulary.
        '\0'..='\x7f' | '\u{430}'..='\u{44f}' => 8,
        '\u{3041}'..='\u{30ff}' => 10,
        // A token for each byte, the most possible, then stays below the default threshold.
        _ => 6 * now.len_utf8() as u64,
    }
}
