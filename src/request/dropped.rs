//! Keys that a provider drops: those that would have changed the answer, and misspellings.

use arrayvec::ArrayVec;

use super::unsupported;
use super::vocabulary::{WORDS, lookup};
use crate::error::{Error, Result};
use crate::json::{Node, View};

/// The value with which a key changes nothing, so that dropping it does no harm.
#[derive(Clone, Copy)]
enum Neutral {
    /// An empty string, list or object.
    Empty,
    Flag(bool),
    Number(i64),
    /// A list that holds nothing but `"text"`.
    TextOnly,
}

use Neutral::{Empty, Flag, Number, TextOnly};

const SCHEMA: &str = "use response_format with a JSON schema";
const EFFORT: &str = r#"use reasoning_effort, which may be "none""#;
const BUDGET: &str = "use reasoning_max_tokens";
const CEILING: &str = "use max_tokens";
const SAMPLING: &str = "use temperature, top_p, top_k or min_p";
const BIAS: &str = "use logit_bias";
const FLATTEN: &str = "put its options at the top level, under OpenAI's names";
const NONE: &str = "leave it out";

/// Options of vLLM, SGLang, llama.cpp, Ollama and hosted services, each with what to do instead.
const DROPPED: [(&str, Neutral, &str); 46] = [
    ("guided_choice", Empty, SCHEMA),
    ("guided_regex", Empty, SCHEMA),
    ("guided_grammar", Empty, SCHEMA),
    ("structural_tag", Empty, SCHEMA),
    ("grammar", Empty, SCHEMA),
    ("regex", Empty, SCHEMA),
    ("ebnf", Empty, SCHEMA),
    ("json_schema", Empty, SCHEMA),
    ("response_schema", Empty, SCHEMA),
    ("chat_template_kwargs", Empty, EFFORT),
    ("enable_thinking", Empty, EFFORT),
    ("thinking", Empty, EFFORT),
    ("think", Empty, EFFORT),
    ("thinking_budget", Empty, BUDGET),
    ("thinking_token_budget", Empty, BUDGET),
    ("reasoning_budget", Empty, BUDGET),
    ("max_new_tokens", Empty, CEILING),
    ("num_predict", Empty, CEILING),
    ("n_predict", Empty, CEILING),
    ("modalities", TextOnly, "a text job gives only text, so leave it out"),
    ("audio", Empty, "a text job gives only text, so leave it out"),
    ("do_sample", Flag(true), "use a temperature of 0"),
    ("typical_p", Number(1), SAMPLING),
    ("top_a", Number(0), SAMPLING),
    ("mirostat", Number(0), SAMPLING),
    ("use_beam_search", Flag(false), SAMPLING),
    ("length_penalty", Number(1), NONE),
    ("repeat_penalty", Number(1), "use repetition_penalty"),
    ("random_seed", Empty, "use seed"),
    ("stop_token_ids", Empty, "use stop"),
    ("ignore_eos", Flag(false), "use min_tokens"),
    ("bad_words", Empty, BIAS),
    ("allowed_token_ids", Empty, BIAS),
    ("chat_template", Empty, NONE),
    ("continue_final_message", Flag(false), NONE),
    ("add_generation_prompt", Flag(true), NONE),
    ("include_stop_str_in_output", Flag(false), NONE),
    ("truncate_prompt_tokens", Empty, "shorten the prompt yourself"),
    ("prompt_logprobs", Empty, NONE),
    ("echo", Flag(false), NONE),
    ("suffix", Empty, "put it in a message"),
    ("documents", Empty, "put them in a message"),
    ("generation_config", Empty, FLATTEN),
    ("sampling_params", Empty, FLATTEN),
    ("output_dimension", Empty, "use dimensions"),
    ("output_dimensionality", Empty, "use dimensions"),
];

/// A shorter name is one slip away from too many words that mean something else.
const LEAST_LETTERS_FOR_A_SLIP: usize = 7;

/// A key's letters and digits, in lower case. One with more is like none of the words.
type Letters = ArrayVec<u8, 24>;

impl Neutral {
    fn holds(self, value: &impl Node) -> bool {
        match (self, value.view()) {
            (_, View::Null) => true,
            (Empty, View::Str(text)) => text.is_empty(),
            (Empty, View::Array) => value.items().next().is_none(),
            (Empty, View::Object) => value.entries().next().is_none(),
            (Flag(neutral), View::Bool(flag)) => flag == neutral,
            (Number(neutral), View::Int(number)) => number == neutral,
            (Number(neutral), View::Float(number)) => number == neutral as f64,
            (TextOnly, View::Array) => value.items().all(|item| item.is_text("text")),
            _ => false,
        }
    }
}

#[cold]
pub fn is_dropped(remedy: &str) -> Error {
    unsupported(format!("would be paid for, and dropped by the provider: {remedy}"))
}

/// Refuses a key of a text request that is known to be dropped, or is nearly one that is read.
#[inline(never)]
pub fn refuse_unknown_keys<N: Node>(request: &N) -> Result<()> {
    let (mut has_dropped, mut misspelling) = (false, None);
    for (key, _) in request.entries() {
        if let Some(key) = key.text().filter(|key| lookup(key).is_none()) {
            has_dropped |= DROPPED.iter().any(|(name, ..)| *name == key);
            let refusal = |meant| is_dropped(&format!("did you mean {meant}?")).at(&key);
            misspelling = misspelling.or_else(|| misspelled(&key).map(refusal));
        }
    }
    if has_dropped {
        let values = request.fields(DROPPED.map(|(name, ..)| name));
        for ((name, neutral, remedy), value) in DROPPED.iter().zip(&values) {
            if value.as_ref().is_some_and(|value| !neutral.holds(value)) {
                return Err(is_dropped(remedy).at(name));
            }
        }
    }
    misspelling.map_or(Ok(()), Err)
}

/// The word that `key` differs from only in case and separators, a plural, or one slip.
fn misspelled(key: &str) -> Option<&'static str> {
    let given = letters(key)?;
    let words = WORDS.iter().filter(|word| word.is_read() || word.name == "instructions");
    // A slip leaves the first letter in place, or the last. That rules out most words at once.
    let (first, last) = (given.first()?, given.last()?);
    let near = words.filter(|word| {
        word.name.as_bytes().starts_with(&[*first]) || word.name.as_bytes().ends_with(&[*last])
    });
    near.map(|word| word.name).find(|name| {
        let meant = letters(name).expect("no word is that long");
        let singular = |word: &Letters| word.len() - usize::from(word.ends_with(b"s"));
        given[..singular(&given)] == meant[..singular(&meant)]
            || (meant.len() >= LEAST_LETTERS_FOR_A_SLIP && is_one_slip(&given, &meant))
    })
}

fn letters(key: &str) -> Option<Letters> {
    let mut letters = Letters::new();
    for byte in key.bytes().filter(|byte| !b"_- ".contains(byte)) {
        letters.try_push(byte.to_ascii_lowercase()).ok()?;
    }
    Some(letters)
}

/// Whether one letter was added, left out or replaced, or two neighbours were swapped.
fn is_one_slip(one: &[u8], other: &[u8]) -> bool {
    let start = one.iter().zip(other).take_while(|(a, b)| a == b).count();
    let (one, other) = (&one[start..], &other[start..]);
    let end = one.iter().rev().zip(other.iter().rev()).take_while(|(a, b)| a == b).count();
    match (&one[..one.len() - end], &other[..other.len() - end]) {
        ([a, b], [c, d]) => (a, b) == (d, c),
        (one, other) => one.len() <= 1 && other.len() <= 1,
    }
}
