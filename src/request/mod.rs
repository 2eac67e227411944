//! Respelling: puts a request in the words that a provider reads, or refuses it, and then counts it.
//!
//! A provider drops the keys that it does not know, runs the job and is paid. Every way of quoting
//! and signing comes through `count_and_write`.

mod dropped;
mod edited;
mod media;
mod messages;
mod options;
mod parts;
mod prompt;
mod sinks;
mod tools;
mod top_level;
mod vocabulary;

use crate::error::{Code, Error, Result};
use crate::json::{Document, KeyOrder, Length, Node, room};
use crate::network::{Network, Venue};
use crate::units::{self, Hints, SCHEMAS_AS_GIVEN, Shape, Units};
use edited::Changes;
use sinks::Lookout;
pub use sinks::Rewind;
use top_level::TopLevel;

/// Keys that look as if they steered the order, each with the place where that is done.
const MISPLACED: [(&str, &str); 5] = [
    ("extra_body", "move its members up one level, as OpenAI's client does"),
    ("vorq", "max_rate_in, max_rate_out, provider and units_out go directly in a line's body"),
    ("max_rate_in", "an order takes the rates of its ask"),
    ("max_rate_out", "an order takes the rates of its ask"),
    ("units_out", "pass it as the keyword units_out="),
];

/// These name the end user, and reach no model.
const IDENTIFIERS: [&str; 3] = ["user", "metadata", "safety_identifier"];

/// What the caller may say about how a request is read.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reading {
    pub hints: Hints,
    /// Takes the request's words as they are.
    pub verbatim: bool,
}

/// The units that an order for the request declares.
pub fn measure(request: &impl Node, network: &Network, reading: Reading) -> Result<Units> {
    count_and_write(&mut Length::default(), request, network, reading)
}

/// The JSON that an order for the request seals.
pub fn respell(request: &impl Node, network: &Network, reading: Reading) -> Result<Vec<u8>> {
    let mut written = Vec::new();
    count_and_write(&mut written, request, network, reading).map(|_| written)
}

/// The keys that an order would seal and that a provider would drop, unless it is set to read them.
pub fn dropped_keys(
    request: &impl Node,
    network: &Network,
    reading: Reading,
) -> Result<Vec<String>> {
    let mut written = Vec::new();
    let units = count_and_write(&mut written, request, network, reading)?;
    if units.shape != Shape::Text || !matches!(network.venue, Venue::Chain(_)) {
        return Ok(Vec::new());
    }
    let is_read = |key: &str| match units.units_out {
        0 => ["input", "dimensions", "encoding_format"].contains(&key),
        _ => vocabulary::lookup(key).is_some_and(vocabulary::Word::is_read),
    };
    let sealed = Document::parse(&written)?;
    let root = sealed.root();
    let keys = root.entries().filter(|(_, value)| !value.is_null());
    let keys = keys.filter_map(|(key, _)| Some(room::string(&key.text()?)));
    Ok(room::collect(keys.filter(|key| !is_read(key))))
}

/// Respells a request, counts it, and appends its JSON, which is canonical but for its schemas.
pub fn count_and_write<N: Node>(
    sink: &mut impl Rewind,
    request: &N,
    network: &Network,
    Reading { hints, verbatim }: Reading,
) -> Result<Units> {
    let (rules, start) = (network.rules, sink.written());
    if verbatim {
        return units::count_and_write(sink, request, rules, hints, KeyOrder::Sorted);
    }
    request.require_object("a request")?;
    let (mut words, on_exchange) = (TopLevel::new(), matches!(network.venue, Venue::Chain(_)));
    words.read(request);
    let is_chat = words.is_all_chat() && hints.expect.is_none_or(|shape| shape == Shape::Text);
    let mut changes = Changes::default();
    if is_chat || respell_top(&words, on_exchange, hints, &mut changes)? == Shape::Text {
        // The request is written as it stands before its messages are walked. That bounds the walk,
        // and a flaw in its JSON is named by the caller's own path.
        let mut lookout = Lookout::new(&mut *sink);
        let units = units::count_and_write(&mut lookout, request, rules, hints, SCHEMAS_AS_GIVEN)?;
        let is_plain = |prompt: &N| {
            let is_a_text =
                words.get("input").is_some() && prompt.is_string() && !prompt.is_text("");
            let is_a_chat = hints.units_out != Some(0);
            !on_exchange
                || is_a_text
                || (is_a_chat && lookout.saw_only_plain(prompt, words.members().len()))
        };
        if units.shape == Shape::Text && !words.bare_prompt().is_some_and(is_plain) {
            respell_text(request, &words, on_exchange, hints, &mut changes)?;
        }
        if changes.is_empty() {
            return Ok(units);
        }
        sink.rewind(start);
    } else if changes.is_empty() {
        return units::count_and_write(sink, request, rules, hints, SCHEMAS_AS_GIVEN);
    }
    units::count_and_write(sink, &changes.applied_to(request), rules, hints, SCHEMAS_AS_GIVEN)
}

/// The part that needs only the top level. Returns the shape that the request is meant to have.
fn respell_top<N: Node>(
    words: &TopLevel<N>,
    on_exchange: bool,
    hints: Hints,
    changes: &mut Changes<N>,
) -> Result<Shape> {
    if let Some((name, place)) = MISPLACED.iter().find(|(name, _)| words.get(name).is_some()) {
        return Err(unsupported(format!("is not read inside a request: {place}")).at(name));
    }
    if on_exchange {
        words.given(&IDENTIFIERS).for_each(|(name, _)| changes.remove(name));
    }
    let shape = media::respell(words, hints.expect, changes)?;
    if on_exchange && shape != Shape::Text {
        media::respell_prompt(words, changes)?;
    }
    Ok(shape)
}

fn respell_text<N: Node>(
    request: &N,
    words: &TopLevel<N>,
    on_exchange: bool,
    hints: Hints,
    changes: &mut Changes<N>,
) -> Result<()> {
    options::require_one_answer(words, !on_exchange && hints.units_out.is_some())?;
    if on_exchange {
        options::require_no_state(words)?;
        if words.has_unknown_keys {
            dropped::refuse_unknown_keys(request)?;
        }
        let more_tools = prompt::respell(words, hints.units_out == Some(0), changes)?;
        options::check_types(words, changes)?;
        options::steps().iter().try_for_each(|step| step(words, changes))?;
        tools::add(words, more_tools, changes);
        return Ok(());
    }
    // A private network's workers read words of their own, so only a contradiction is refused.
    prompt::require_agreement(words)?;
    let refusals = options::steps().map(|step| step(words, &mut Changes::default()).err());
    let contradiction = |error: &Error| error.code() == Code::AmbiguousRequest;
    refusals.into_iter().flatten().find(contradiction).map_or(Ok(()), Err)
}

#[cold]
fn unsupported(reason: impl Into<String>) -> Error {
    Error::new(Code::UnsupportedRequest, reason)
}

#[cold]
fn empty() -> Error {
    Error::new(Code::InvalidField, "is empty, so the job would be paid for and give nothing")
}

#[cold]
fn needs_state(remedy: &str) -> Error {
    unsupported(format!("needs state or a service that no provider has: {remedy}"))
}

#[cold]
fn disagrees(name: &str, other: &str) -> Error {
    Error::new(Code::AmbiguousRequest, format!("disagrees with {other}: give one of the two"))
        .at(name)
}
