//! The prompt of a text request: refuses one that cannot work, and gives it a system message.

use super::edited::{Changes, Edited, same};
use super::messages::{self, Chat};
use super::top_level::TopLevel;
use super::{disagrees, empty, parts, unsupported};
use crate::error::{Error, Result};
use crate::json::Node;

const SYSTEM: [&str; 2] = ["instructions", "system"];
const PROMPT: [&str; 2] = ["messages", "input"];

/// Refuses two prompts, or two system prompts, that differ.
pub fn require_agreement<N: Node>(words: &TopLevel<N>) -> Result<()> {
    for [first, second] in [PROMPT, SYSTEM] {
        if let (Some(one), Some(other)) = (words.get(first), words.get(second))
            && !same(&Edited::kept(one), &Edited::kept(other))?
        {
            return Err(disagrees(second, first));
        }
    }
    Ok(())
}

/// Returns the tools that stood among the items of the conversation.
pub fn respell<N: Node>(
    words: &TopLevel<N>,
    embedding: bool,
    changes: &mut Changes<N>,
) -> Result<Vec<Edited<N>>> {
    require_agreement(words)?;
    let Some((name, prompt)) = words.given(&PROMPT).next() else {
        let remedy = "a text job needs messages or input; for an image or video model, give the \
                      ask a shape or pass expect=";
        return Err(match words.get("prompt") {
            Some(_) => unsupported(format!("is not read: {remedy}")).at("prompt"),
            None => unsupported(remedy),
        });
    };
    if name == "input" && words.slot("messages").is_some() {
        // A provider would take the null for the conversation.
        changes.remove("messages");
    }
    let mut system = None;
    if let Some((name, text)) = words.given(&SYSTEM).next() {
        if embedding {
            return Err(unsupported("an embedding has no system prompt: put it in input").at(name));
        }
        system = system_text(text).map_err(|error| error.at(name))?;
        words.given(&SYSTEM).for_each(|(name, _)| changes.remove(name));
    }
    let form = form_of(name, prompt, embedding)?;
    if system.is_none() && (form != Form::Messages || prompt.items().all(messages::is_plain)) {
        return require_some_text(name, prompt).map(|()| Vec::new());
    }
    let mut chat = Chat::new(system);
    match form {
        Form::Text => chat.add_text(prompt),
        Form::Texts => return Err(Error::field(name, "must be a list of messages")),
        Form::Messages => prompt.items().enumerate().try_for_each(|(index, item)| {
            chat.add(&item, index).map_err(|error| error.at_index(index).at(name))
        })?,
    }
    let (messages, tools) = chat.finish();
    require_some_text(name, &messages)?;
    changes.remove("input");
    changes.set("messages", messages);
    Ok(tools)
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Text,
    /// The inputs of an embedding, which may be objects if the model also reads pictures.
    Texts,
    Messages,
}

fn form_of<N: Node>(name: &str, prompt: &N, embedding: bool) -> Result<Form> {
    let first = prompt.items().next();
    if embedding
        && (name == "messages" || first.as_ref().is_some_and(|it| it.get("role").is_some()))
    {
        let reason = "an embedding has no messages: give input as a string or a list of strings";
        return Err(unsupported(reason).at(name));
    }
    if prompt.is_text("") || (prompt.is_array() && first.is_none()) {
        return Err(empty().at(name));
    }
    if first.is_some() && !embedding && prompt.items().all(|item| item.is_object()) {
        return Ok(Form::Messages);
    }
    let Some(first) = first.filter(|_| name == "input") else {
        return match name {
            "input" if prompt.is_string() => Ok(Form::Text),
            "input" => Err(Error::field(name, "must be a string or a list")),
            _ => Err(Error::field(name, "must be a list of messages")),
        };
    };
    let innermost = first.items().next();
    if innermost.unwrap_or(first).natural().is_some() {
        let reason = "holds token ids, which are of your tokenizer and not the model's: send the \
                      text (in LangChain, set check_embedding_ctx_length=False)";
        return Err(unsupported(reason).at(name));
    }
    for (index, item) in prompt.items().enumerate() {
        if item.is_text("") {
            return Err(empty().at_index(index).at(name));
        }
        if !(item.is_string() || (embedding && item.is_object())) {
            return Err(Error::field(name, "must be a list of strings, or a list of messages"));
        }
    }
    Ok(Form::Texts)
}

/// Refuses a conversation in which no message says anything.
fn require_some_text<N: Node>(name: &str, prompt: &N) -> Result<()> {
    let is_silent = |message: N| {
        message.get("content").is_some_and(|content| content.is_text(""))
            && message.get("tool_calls").is_none()
    };
    let is_empty = prompt.is_array() && prompt.items().all(is_silent);
    if is_empty { Err(empty().at(name)) } else { Ok(()) }
}

/// `None` for an empty system prompt.
fn system_text<N: Node>(content: &N) -> Result<Option<Edited<N>>> {
    let is_text_part = |part: N| part.get("text").is_some();
    let empty = match content.text() {
        Some(text) => text.is_empty(),
        None if content.is_array() && content.items().all(is_text_part) => {
            content.items().next().is_none()
        }
        None => return Err(unsupported("must be text: put anything else among the messages")),
    };
    let chat_form = || Ok(parts::of_a_message(content)?.unwrap_or_else(|| Edited::kept(content)));
    (!empty).then(chat_form).transpose()
}
