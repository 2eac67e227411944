//! The options of a text request in their chat spellings: format, effort, stops and logprobs.

use super::dropped::is_dropped;
use super::edited::{Changes, Edited, same};
use super::top_level::TopLevel;
use super::vocabulary::{Role, Type, lookup};
use super::{disagrees, needs_state, tools, unsupported};
use crate::error::{Error, Result};
use crate::json::{Node, View};
use crate::units;

/// Other spellings of options, which are objects.
const OBJECTS: [&str; 4] = ["text", "reasoning", "guided_json", "structured_outputs"];
const LOGPROBS: &str = "message.output_text.logprobs";
/// The members of vLLM's `structured_outputs` that have no other spelling.
const CONSTRAINTS: [&str; 5] = ["choice", "regex", "grammar", "structural_tag", "json_object"];

type Step<N> = fn(&TopLevel<N>, &mut Changes<N>) -> Result<()>;

pub fn steps<N: Node>() -> [Step<N>; 7] {
    [format, guided_json, reasoning, tools::respell, tools::respell_choice, stop, logprobs]
}

/// `counted` says that the caller has set the output count to cover every answer.
pub fn require_one_answer(words: &TopLevel<impl Node>, counted: bool) -> Result<()> {
    match words.given(&["n", "best_of"]).find(|(_, value)| value.count() > Some(1)) {
        Some((name, _)) if !counted => {
            let reason = "a job gives one answer: order each on its own (a private network takes \
                          more, given units_out=)";
            Err(unsupported(reason).at(name))
        }
        _ => Ok(()),
    }
}

pub fn require_no_state(words: &TopLevel<impl Node>) -> Result<()> {
    let stored_prompt = words.get("prompt").filter(|prompt| prompt.is_object());
    let stored = words.given(&["previous_response_id", "conversation"]);
    if let Some((name, _)) = stored.chain(stored_prompt.map(|prompt| ("prompt", prompt))).next() {
        return Err(
            needs_state("send all earlier messages, as clients do with store: false").at(name)
        );
    }
    let hosted = words.given(&["web_search_options", "data_sources", "mcp_servers"]).next();
    hosted.map_or(Ok(()), |(name, _)| Err(tools::hosted().at(name)))
}

/// Leaves out null options, since a provider would pass the null on, and checks the others' types.
pub fn check_types<N: Node>(words: &TopLevel<N>, changes: &mut Changes<N>) -> Result<()> {
    for (word, value) in words.members() {
        match word.role {
            Role::Option(_) if value.is_null() => changes.remove(word.name),
            Role::Option(kind) => {
                kind.respell(word.name, value)?
                    .into_iter()
                    .for_each(|new| changes.set(word.name, new));
            }
            // Beside a media key, even a null ceiling is what makes the job text.
            Role::Ceiling
                if value.is_null() && units::media_key(|name| words.slot(name)).is_none() =>
            {
                changes.remove(word.name);
            }
            _ => {}
        }
    }
    for (names, kind) in [(&OBJECTS[..], Type::Object), (&["include"], Type::List)] {
        words
            .given(names)
            .try_for_each(|(name, value)| kind.respell::<N>(name, value).map(drop))?;
    }
    Ok(())
}

/// Gives `name` the value that came `from` another spelling, unless its own differs.
pub fn merge<N: Node>(
    from: &str,
    value: Edited<N>,
    name: &'static str,
    own: Option<Edited<N>>,
    changes: &mut Changes<N>,
) -> Result<()> {
    let value = match lookup(name).map(|word| word.role) {
        Some(Role::Option(kind)) => kind.respell(from, &value)?.unwrap_or(value),
        _ => value,
    };
    if let Some(own) = own
        && !same(&own, &value)?
    {
        return Err(disagrees(from, name));
    }
    changes.set(name, value);
    Ok(())
}

/// Takes members out of a top-level object, and drops the object once nothing else is in it.
fn take_from<N: Node>(
    name: &'static str,
    object: &N,
    taken: &[&'static str],
    changes: &mut Changes<N>,
) {
    let rest = Edited::kept(object).changed(taken, []);
    if rest.entries().next().is_some() { changes.set(name, rest) } else { changes.remove(name) }
}

/// `{"type": kind, …}` as `{"type": kind, kind: {…}}`, unless it has that form.
pub fn nested<N: Node>(flat: &N, kind: &'static str) -> Option<Edited<N>> {
    let [tag, inner] = flat.fields(["type", kind]);
    (tag?.is_text(kind) && inner.is_none_or(|inner| inner.is_null()))
        .then(|| Edited::tagged(kind, Edited::kept(flat).changed(&["type", kind], [])))
}

/// Respells the value of `name` in place. Returns it, changed or not.
pub fn own<N: Node>(
    words: &TopLevel<N>,
    name: &'static str,
    respell: impl FnOnce(&N) -> Result<Option<Edited<N>>>,
    changes: &mut Changes<N>,
) -> Result<Option<Edited<N>>> {
    let Some(value) = words.get(name) else { return Ok(None) };
    let new = respell(value).map_err(|error| error.at(name))?;
    new.iter().for_each(|new| changes.set(name, new.clone()));
    Ok(Some(new.unwrap_or_else(|| Edited::kept(value))))
}

fn format<N: Node>(words: &TopLevel<N>, changes: &mut Changes<N>) -> Result<()> {
    let own = own(words, "response_format", |flat| Ok(nested(flat, "json_schema")), changes)?;
    let Some(text) = words.get("text") else { return Ok(()) };
    let Some(format) = text.get("format") else { return Ok(()) };
    take_from("text", text, &["format"], changes);
    let format = nested(&format, "json_schema").unwrap_or(Edited::Kept(format));
    merge("format", format, "response_format", own, changes).map_err(|error| error.at("text"))
}

/// vLLM's two ways to ask for JSON that follows a schema.
fn guided_json<N: Node>(words: &TopLevel<N>, changes: &mut Changes<N>) -> Result<()> {
    for (name, given) in words.given(&["guided_json", "structured_outputs"]) {
        let mut schema = Some(given.clone());
        if name == "structured_outputs" {
            if let Some(other) = CONSTRAINTS.iter().find(|other| given.get(other).is_some()) {
                return Err(is_dropped("use response_format").at(other).at(name));
            }
            schema = given.get("json");
        }
        let Some(schema) = schema.map(Edited::Kept) else { continue };
        Type::Object.respell::<N>(name, &schema)?;
        changes.remove(name);
        let Some(own) = changes.value(words, "response_format") else {
            let named = Edited::object([("name", Edited::word("response")), ("schema", schema)]);
            changes.set("response_format", Edited::tagged("json_schema", named));
            continue;
        };
        let own = own.get("json_schema").and_then(|named| named.get("schema"));
        if !same(&own.unwrap_or(Edited::Null), &schema)? {
            return Err(disagrees(name, "response_format"));
        }
    }
    Ok(())
}

fn reasoning<N: Node>(words: &TopLevel<N>, changes: &mut Changes<N>) -> Result<()> {
    let Some(reasoning) = words.get("reasoning") else { return Ok(()) };
    if reasoning.get("enabled").is_some_and(|flag| matches!(flag.view(), View::Bool(false))) {
        return Err(is_dropped(r#"use a reasoning_effort of "none""#)
            .at("enabled")
            .at("reasoning"));
    }
    let mut taken = Vec::new();
    for (from, name) in [("effort", "reasoning_effort"), ("max_tokens", "reasoning_max_tokens")] {
        let Some(value) = reasoning.get(from) else { continue };
        merge(from, Edited::Kept(value), name, words.get(name).map(Edited::kept), changes)
            .map_err(|error| error.at("reasoning"))?;
        taken.push(from);
    }
    if !taken.is_empty() {
        take_from("reasoning", reasoning, &taken, changes);
    }
    Ok(())
}

fn stop<N: Node>(words: &TopLevel<N>, changes: &mut Changes<N>) -> Result<()> {
    let Some(stops) = words.get("stop_sequences") else { return Ok(()) };
    changes.remove("stop_sequences");
    merge(
        "stop_sequences",
        Edited::kept(stops),
        "stop",
        words.get("stop").map(Edited::kept),
        changes,
    )
}

/// The Responses API asks through `include` or `top_logprobs` alone, which a chat backend refuses.
fn logprobs<N: Node>(words: &TopLevel<N>, changes: &mut Changes<N>) -> Result<()> {
    let include = words.get("include").filter(|all| all.items().any(|one| one.is_text(LOGPROBS)));
    if let Some(include) = include {
        let rest = include.items().filter(|one| !one.is_text(LOGPROBS));
        match Edited::list(rest.map(Edited::Kept)) {
            rest if rest.items().next().is_some() => changes.set("include", rest),
            _ => changes.remove("include"),
        }
    }
    let top = words.get("top_logprobs").and_then(N::count);
    let is_wanted = include.is_some() || top > Some(0);
    match words.get("logprobs").map(N::view) {
        Some(View::Bool(true)) => {}
        Some(_) if is_wanted => {
            return Err(Error::field("logprobs", "must be true, as the request asks for logprobs"));
        }
        None if is_wanted => changes.set("logprobs", Edited::True),
        _ if top.is_some() => changes.remove("top_logprobs"),
        _ => {}
    }
    Ok(())
}
