//! The prompt of a text request as chat messages: the system prompt, tool calls and their results.

use super::edited::{Changes, Edited, same};
use super::top_level::TopLevel;
use super::{disagrees, needs_state, parts, unsupported};
use crate::error::{Error, Result};
use crate::json::field::{Field, members};
use crate::json::{Node, room};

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

pub fn respell<N: Node>(
    words: &TopLevel<N>,
    embedding: bool,
    changes: &mut Changes<N>,
) -> Result<()> {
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
        system = system_message(text).map_err(|error| error.at(name))?;
        words.given(&SYSTEM).for_each(|(name, _)| changes.remove(name));
    }
    if system.is_none() && !differs_from_chat(prompt) {
        return Ok(());
    }
    let mut chat = Chat { messages: Vec::from_iter(system), calls: Vec::new(), legacy_id: None };
    if name == "input" && prompt.text().is_some() {
        chat.messages.push(message("user", Edited::kept(prompt)));
    } else if prompt.is_array() && prompt.items().all(|item| item.is_object()) {
        for (index, item) in prompt.items().enumerate() {
            chat.add(&item, index).map_err(|error| error.at_index(index).at(name))?;
        }
        chat.attach_calls();
    } else {
        return Err(Error::field(name, "must be a list of messages"));
    }
    changes.remove("input");
    changes.set("messages", Edited::list(chat.messages));
    Ok(())
}

/// `None` for an empty system prompt.
fn system_message<N: Node>(content: &N) -> Result<Option<Edited<N>>> {
    let is_text_part = |part: N| part.get("text").is_some();
    let empty = match content.text() {
        Some(text) => text.is_empty(),
        None if content.is_array() && content.items().all(is_text_part) => {
            content.items().next().is_none()
        }
        None => return Err(unsupported("must be text: put anything else among the messages")),
    };
    (!empty).then(|| Ok(message("system", parts::chat_form(content)?))).transpose()
}

fn message<N: Node>(role: &'static str, content: Edited<N>) -> Edited<N> {
    Edited::object([("role", Edited::word(role)), ("content", content)])
}

/// What an item of the conversation is.
#[derive(PartialEq)]
enum Item {
    /// A chat message, whose parts may still have other forms, or something unknown.
    Chat,
    Message,
    Call,
    Output,
    LegacyCall,
    LegacyOutput,
    Reasoning,
    /// The trace of a hosted tool, or a reference to a stored item.
    Stored,
}

/// The kind of an item, and its content.
#[inline]
fn classify<N: Node>(item: &N) -> (Item, Option<N>) {
    let [kind, role, call, content] = item.fields(["type", "role", "function_call", "content"]);
    let stored = |kind: &str| {
        ["item_reference", "compaction"].contains(&kind)
            || kind.starts_with("mcp_")
            || kind.ends_with("_call")
            || kind.ends_with("_call_output")
    };
    let item = match kind.as_ref().and_then(N::text).as_deref() {
        Some("message") => Item::Message,
        Some("function_call") => Item::Call,
        Some("function_call_output") => Item::Output,
        Some("reasoning") => Item::Reasoning,
        Some(kind) if stored(kind) => Item::Stored,
        _ if call.is_some_and(|call| !call.is_null()) => Item::LegacyCall,
        _ if role.is_some_and(|role| role.is_text("function")) => Item::LegacyOutput,
        _ => Item::Chat,
    };
    (item, content)
}

fn differs_from_chat<N: Node>(prompt: &N) -> bool {
    prompt.items().any(|item| {
        let (kind, content) = classify(&item);
        kind != Item::Chat || content.is_some_and(|all| !matches!(parts::respell(&all), Ok(None)))
    })
}

/// A conversation that is being put in the chat form.
struct Chat<N> {
    messages: Vec<Edited<N>>,
    /// The tool calls since the last message.
    calls: Vec<Edited<N>>,
    /// The id made up for the last legacy call, until its result comes.
    legacy_id: Option<Edited<N>>,
}

impl<N: Node> Chat<N> {
    fn add(&mut self, item: &N, index: usize) -> Result<()> {
        let (kind, content) = classify(item);
        let parts = content.as_ref().map(parts::respell).transpose();
        let parts = parts.map_err(|error| error.at("content"))?.flatten();
        let with_parts =
            |removed| Edited::kept(item).changed(removed, parts.map(|parts| ("content", parts)));
        let new = match kind {
            Item::Chat => with_parts(&[]),
            Item::Message => with_parts(&["type", "id", "status", "phase"]),
            Item::Call => {
                let [id, name, arguments] =
                    required(item, ["call_id", "name", "arguments"])?.map(Edited::Kept);
                let function = Edited::object([("name", name), ("arguments", arguments)]);
                room::push(&mut self.calls, tool_call(id, function));
                return Ok(());
            }
            Item::Output => {
                let [id, output] = required(item, ["call_id", "output"])?;
                let output = parts::chat_form(&output).map_err(|error| error.at("output"))?;
                message("tool", output).changed(&[], [("tool_call_id", Edited::Kept(id))])
            }
            Item::LegacyCall => {
                let [function] = required(item, ["function_call"])?.map(Edited::Kept);
                // Nine letters and digits, which is the only form of id that Mistral's models take.
                let id = Edited::Text(format!("call{index:05}").into());
                self.push(with_parts(&["function_call"]));
                self.calls.push(tool_call(id.clone(), function));
                self.legacy_id = Some(id);
                return Ok(());
            }
            Item::LegacyOutput => {
                let orphan = || unsupported("a function's result must follow its function_call");
                let id = self.legacy_id.take().ok_or_else(orphan)?;
                with_parts(&["name"])
                    .changed(&[], [("role", Edited::word("tool")), ("tool_call_id", id)])
            }
            // A chat model is not shown its earlier reasoning.
            Item::Reasoning if is_in_the_clear(item) => return Ok(()),
            Item::Reasoning | Item::Stored => {
                return Err(needs_state("send only messages, function calls and their results"));
            }
        };
        self.push(new);
        Ok(())
    }

    fn push(&mut self, message: Edited<N>) {
        self.attach_calls();
        room::push(&mut self.messages, message);
    }

    /// In a chat, calls that are made together stand in one message of the assistant.
    fn attach_calls(&mut self) {
        if self.calls.is_empty() {
            return;
        }
        let by_assistant =
            |last: &mut Edited<N>| last.get("role").is_some_and(|role| role.is_text("assistant"));
        let turn = self.messages.pop_if(by_assistant);
        let turn = turn.unwrap_or_else(|| message("assistant", Edited::Null));
        let earlier = turn.get("tool_calls");
        let calls = earlier.iter().flat_map(Edited::items).chain(self.calls.drain(..));
        let turn = turn.changed(&[], [("tool_calls", Edited::list(calls))]);
        room::push(&mut self.messages, turn);
    }
}

fn tool_call<N: Node>(id: Edited<N>, function: Edited<N>) -> Edited<N> {
    Edited::tagged("function", function).changed(&[], [("id", id)])
}

fn required<N: Node, const K: usize>(item: &N, names: [&str; K]) -> Result<[N; K]> {
    let fields = members(item, names);
    match fields.iter().find(|field| field.value.is_none()) {
        Some(Field { name, .. }) => Err(Error::field(name, "is missing")),
        None => Ok(fields.map(|field| field.value.expect("none is missing"))),
    }
}

/// Whether a reasoning item holds its own text, and does not stand for what a service has kept.
fn is_in_the_clear(item: &impl Node) -> bool {
    let has_text = |name| item.get(name).is_some_and(|parts| parts.items().next().is_some());
    item.get("encrypted_content").is_none() && (has_text("content") || has_text("summary"))
}
