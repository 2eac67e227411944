//! The options of a text request in their chat spellings: format, effort, tools and stops.

use super::edited::{Changes, Edited, each, same};
use super::top_level::TopLevel;
use super::{disagrees, needs_state, unsupported};
use crate::error::{Error, Result};
use crate::json::Node;

type Step<N> = fn(&TopLevel<N>, &mut Changes<N>) -> Result<()>;

pub fn steps<N: Node>() -> [Step<N>; 5] {
    [format, reasoning, tools, tool_choice, stop]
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
        return Err(needs_state("send the whole conversation as messages").at(name));
    }
    let hosted = words.given(&["web_search_options", "data_sources", "mcp_servers"]).next();
    hosted.map_or(Ok(()), |(name, _)| Err(hosted_tool().at(name)))
}

fn hosted_tool() -> Error {
    needs_state("use a tool of type function, and run it yourself")
}

/// Gives `name` the value that came `from` another spelling, unless its own differs.
fn merge<N: Node>(
    from: &str,
    value: Edited<N>,
    name: &'static str,
    own: Option<Edited<N>>,
    changes: &mut Changes<N>,
) -> Result<()> {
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
fn nested<N: Node>(flat: &N, kind: &'static str) -> Option<Edited<N>> {
    let [tag, inner] = flat.fields(["type", kind]);
    (tag?.is_text(kind) && inner.is_none_or(|inner| inner.is_null()))
        .then(|| Edited::tagged(kind, Edited::kept(flat).changed(&["type", kind], [])))
}

/// Respells the value of `name` in place. Returns it, changed or not.
fn own<N: Node>(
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

fn reasoning<N: Node>(words: &TopLevel<N>, changes: &mut Changes<N>) -> Result<()> {
    let Some(reasoning) = words.get("reasoning") else { return Ok(()) };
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

fn tools<N: Node>(words: &TopLevel<N>, changes: &mut Changes<N>) -> Result<()> {
    let own = own(words, "tools", |tools| each(tools, tool), changes)?;
    let Some(functions) = words.get("functions") else { return Ok(()) };
    words.field("functions").read("a list", |list| list.is_array().then_some(()))?;
    changes.remove("functions");
    if functions.items().next().is_none() {
        return Ok(());
    }
    let tools = functions.items().map(|one| Edited::tagged("function", Edited::Kept(one)));
    let own = own.filter(|own| own.items().next().is_some());
    merge("functions", Edited::list(tools), "tools", own, changes)
}

/// A tool, or the choice of one.
#[inline]
fn tool<N: Node>(tool: &N) -> Result<Option<Edited<N>>> {
    let [kind, function, custom, schema] = tool
        .fields(["type", "function", "custom", "input_schema"])
        .map(|value| value.filter(|value| !value.is_null()));
    match kind.as_ref().and_then(N::text).as_deref() {
        _ if schema.is_some() => Err(unsupported(
            "is a word of Anthropic's API: use parameters, in a tool of type function",
        )
        .at("input_schema")),
        Some("function") if function.is_none() => Ok(nested(tool, "function")),
        Some("custom") if custom.is_some() => Ok(None),
        Some("function") | None => Ok(None),
        Some(_) => Err(hosted_tool().at("type")),
    }
}

fn choice<N: Node>(choice: &N) -> Result<Option<Edited<N>>> {
    if !choice.get("type").is_some_and(|kind| kind.is_text("allowed_tools")) {
        return tool(choice);
    }
    let Some(tools) = choice.get("tools") else { return Ok(None) };
    let tools = each(&tools, tool).map_err(|error| error.at("tools"))?;
    let allowed = Edited::kept(choice).changed(&["type"], tools.map(|tools| ("tools", tools)));
    Ok(Some(Edited::tagged("allowed_tools", allowed)))
}

fn tool_choice<N: Node>(words: &TopLevel<N>, changes: &mut Changes<N>) -> Result<()> {
    let own = own(words, "tool_choice", choice, changes)?;
    let Some(legacy) = words.get("function_call") else { return Ok(()) };
    changes.remove("function_call");
    let kept = Edited::kept(legacy);
    let value = if legacy.is_object() { Edited::tagged("function", kept) } else { kept };
    merge("function_call", value, "tool_choice", own, changes)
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
