//! The parts of a message's content, in their chat forms.

use super::edited::{Edited, each};
use super::{needs_state, unsupported};
use crate::error::{Code, Error, Result};
use crate::json::Node;
use crate::json::field::members;

/// A message's content in its chat form, if it has another.
pub fn of_a_message<N: Node>(content: &N) -> Result<Option<Edited<N>>> {
    if content.is_string() {
        return Ok(None);
    }
    if !content.is_array() {
        return Err(Error::new(Code::InvalidField, "must be a string, or a list of parts"));
    }
    let Some(first) = content.items().next() else { return Ok(Some(Edited::word(""))) };
    let Some(parts) = each(content, part)? else { return Ok(None) };
    let text_of = |part: Edited<N>| {
        let [kind, text] = part.fields(["type", "text"]);
        text.filter(|text| text.is_string() && kind.is_some_and(|kind| kind.is_text("text")))
    };
    if !parts.items().all(|part| text_of(part).is_some()) {
        return Ok(Some(parts));
    }
    // The provider translates no parts, and a string is the one form that both kinds of backend
    // read. An answer's text is its parts run together, and servers put a prompt's on new lines.
    let is_answer = first.get("type").is_some_and(|kind| kind.is_text("output_text"));
    Ok(Some(Edited::joined(parts.items().filter_map(text_of), if is_answer { "" } else { "\n" })))
}

fn part<N: Node>(part: &N) -> Result<Option<Edited<N>>> {
    let kind = part.get("type");
    let refuse = |remedy| Err(unsupported(format!("is a part of Anthropic's API: use {remedy}")));
    match kind.as_ref().and_then(N::text).as_deref() {
        Some("input_text" | "output_text") => Ok(Some(
            Edited::kept(part)
                .changed(&["annotations", "logprobs"], [("type", Edited::word("text"))]),
        )),
        Some("input_image") => image(part).map(Some),
        Some("input_file") => {
            require_inline(part, "file_data")?;
            Ok(Some(Edited::tagged("file", Edited::kept(part).changed(&["type"], []))))
        }
        Some("file") => {
            let inline = |file| require_inline(&file, "file_data").map_err(|e: Error| e.at("file"));
            part.get("file").map_or(Ok(()), inline).map(|()| None)
        }
        Some("tool_use") => refuse("the message's tool_calls"),
        Some("tool_result") => refuse("a message of role tool"),
        Some("image") if part.get("source").is_some() => refuse("a part of type image_url"),
        _ => Ok(None),
    }
}

fn image<N: Node>(part: &N) -> Result<Edited<N>> {
    require_inline(part, "image_url")?;
    let [url, detail] = members(part, ["image_url", "detail"]);
    let detail = detail.value.map(|detail| ("detail", Edited::Kept(detail)));
    let url = url.read("a URL", |url| Some(Edited::kept(url)))?;
    let image = if url.entries().next().is_some() { url } else { Edited::object([("url", url)]) };
    Ok(Edited::tagged("image_url", image.changed(&[], detail)))
}

/// Refuses a part that names a file for the service to fetch.
fn require_inline(part: &impl Node, inline: &str) -> Result<()> {
    match members(part, ["file_id", "file_url"]).iter().find(|field| field.value.is_some()) {
        Some(named) => {
            Err(needs_state(&format!("send the file itself, as {inline}")).at(named.name))
        }
        None => Ok(()),
    }
}
