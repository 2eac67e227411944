//! Tools and the choice of one, in their chat forms.

use super::edited::{Changes, Edited, each};
use super::options::{merge, nested, own};
use super::top_level::TopLevel;
use super::{needs_state, unsupported};
use crate::error::{Code, Error, Result};
use crate::json::Node;

pub fn hosted() -> Error {
    needs_state("use a tool of type function, and run it yourself")
}

pub fn respell<N: Node>(words: &TopLevel<N>, changes: &mut Changes<N>) -> Result<()> {
    let own = own(words, "tools", |tools| each(tools, tool), changes)?;
    let Some(functions) = words.get("functions") else { return Ok(()) };
    let is_list = |list: &N| list.is_array() && list.items().all(|one| one.is_object());
    words.field("functions").read("a list of objects", |list| is_list(list).then_some(()))?;
    changes.remove("functions");
    if functions.items().next().is_none() {
        return Ok(());
    }
    let tools = functions.items().map(|one| Edited::tagged("function", Edited::Kept(one)));
    let own = own.filter(|own| own.items().next().is_some());
    merge("functions", Edited::list(tools), "tools", own, changes)
}

/// Appends tools that are in their chat forms to the request's own.
pub fn add<N: Node>(words: &TopLevel<N>, more: Vec<Edited<N>>, changes: &mut Changes<N>) {
    if !more.is_empty() {
        let own = changes.value(words, "tools");
        changes.set("tools", Edited::list(own.iter().flat_map(Edited::items).chain(more)));
    }
}

/// A list of tools, changed or not.
pub fn chat_forms<N: Node>(tools: &N) -> Result<Edited<N>> {
    if !tools.is_array() {
        return Err(Error::new(Code::InvalidField, "must be a list"));
    }
    Ok(each(tools, tool)?.unwrap_or_else(|| Edited::kept(tools)))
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
        Some("function") | None if function.is_some() => Ok(None),
        Some("function") => Ok(nested(tool, "function")),
        Some("custom") if custom.is_some() => Ok(None),
        Some("custom") => Ok(Some(custom_tool(tool))),
        Some(_) => Err(hosted().at("type")),
        None => Err(Error::field("type", r#"must be "function""#)),
    }
}

fn custom_tool<N: Node>(flat: &N) -> Edited<N> {
    let format = flat.get("format").and_then(|format| nested(&format, "grammar"));
    let inner = Edited::kept(flat).changed(&["type", "custom"], format.map(|new| ("format", new)));
    Edited::tagged("custom", inner)
}

fn choice<N: Node>(choice: &N) -> Result<Option<Edited<N>>> {
    if !choice.is_object() {
        return Ok(None);
    }
    if !choice.get("type").is_some_and(|kind| kind.is_text("allowed_tools")) {
        return tool(choice);
    }
    let Some(tools) = choice.get("tools") else { return Ok(None) };
    let tools = each(&tools, tool).map_err(|error| error.at("tools"))?;
    let allowed = Edited::kept(choice).changed(&["type"], tools.map(|tools| ("tools", tools)));
    Ok(Some(Edited::tagged("allowed_tools", allowed)))
}

pub fn respell_choice<N: Node>(words: &TopLevel<N>, changes: &mut Changes<N>) -> Result<()> {
    let own = own(words, "tool_choice", choice, changes)?;
    let Some(legacy) = words.get("function_call") else { return Ok(()) };
    changes.remove("function_call");
    let kept = Edited::kept(legacy);
    let value = if legacy.is_object() { Edited::tagged("function", kept) } else { kept };
    merge("function_call", value, "tool_choice", own, changes)
}
