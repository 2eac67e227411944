//! A conversation's items as chat messages: roles, tool calls and their results.

use super::edited::Edited;
use super::{empty, needs_state, parts, tools, unsupported};
use crate::error::{Error, Result};
use crate::json::field::{Field, members};
use crate::json::{Node, room};

/// What the Responses API and its clients say about a call, and a chat's tool call does not hold.
#[rustfmt::skip]
const OF_A_CALL_ITEM: [&str; 11] = [
    "type", "id", "call_id", "name", "arguments", "input", "status", "parsed_arguments",
    "namespace", "caller", "created_by",
];

/// What an item of the conversation is.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// A chat message, whose role and parts may still have other forms.
    Chat,
    Message,
    /// With the `type` of its tool, and the key of what the model wrote for it.
    Call(&'static str, &'static str),
    Output,
    LegacyCall,
    LegacyOutput,
    Reasoning,
    Tools,
    Reference,
    /// The trace of a hosted tool.
    Hosted,
    Unknown,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Assistant,
    Developer,
    Other,
    Missing,
}

struct Item<N> {
    kind: Kind,
    role: Role,
    content: Option<N>,
}

impl<N: Node> Item<N> {
    #[inline]
    fn read(item: &N) -> Self {
        let [kind, role, call, content] = item
            .fields(["type", "role", "function_call", "content"])
            .map(|value| value.filter(|value| !value.is_null()));
        let role = role.as_ref().and_then(N::text);
        let kind = match kind.as_ref().map(|kind| kind.text().unwrap_or_default()).as_deref() {
            None if call.is_some() => Kind::LegacyCall,
            None if role.as_deref() == Some("function") => Kind::LegacyOutput,
            None if role.is_none() && content.is_none() && item.get("id").is_some() => {
                Kind::Reference
            }
            None => Kind::Chat,
            Some("message") => Kind::Message,
            Some("function_call") => Kind::Call("function", "arguments"),
            Some("custom_tool_call") => Kind::Call("custom", "input"),
            Some("function_call_output" | "custom_tool_call_output") => Kind::Output,
            Some("reasoning") => Kind::Reasoning,
            Some("additional_tools") => Kind::Tools,
            Some("item_reference" | "compaction") => Kind::Reference,
            Some(kind) if kind.starts_with("mcp_") || kind.contains("_call") => Kind::Hosted,
            Some(_) => Kind::Unknown,
        };
        let role = match role.as_deref() {
            Some("assistant") => Role::Assistant,
            Some("developer") => Role::Developer,
            Some(_) => Role::Other,
            None => Role::Missing,
        };
        Self { kind, role, content }
    }

    /// A message's content in its chat form, if that differs. Only the assistant may have none.
    #[inline]
    fn new_content(&self) -> Result<Option<Edited<N>>> {
        if self.role == Role::Missing {
            return Err(Error::field("role", "must be system, user, assistant or tool"));
        }
        let is_absent = |content: &N| content.items().next().is_none() && content.is_array();
        let new = match &self.content {
            Some(content) if content.is_string() => Ok(None),
            Some(content) if !is_absent(content) => parts::of_a_message(content),
            _ if self.role == Role::Assistant => Ok(None),
            _ if self.kind == Kind::LegacyOutput => Ok(Some(Edited::word(""))),
            _ => Err(empty()),
        };
        new.map_err(|error| error.at("content"))
    }
}

/// Whether an item is a chat message that needs no change.
#[inline]
pub fn is_plain<N: Node>(item: N) -> bool {
    let item = Item::read(&item);
    item.kind == Kind::Chat
        && item.role != Role::Developer
        && matches!(item.new_content(), Ok(None))
}

/// A conversation that is being put in the chat form.
pub struct Chat<N> {
    messages: Vec<Edited<N>>,
    /// Texts that are still to be joined to the content of the last message.
    sequel: Vec<Edited<N>>,
    /// That message's role, while there is a sequel.
    sequel_of: Option<&'static str>,
    /// Tool calls that are still to be attached to a message of the assistant.
    calls: Vec<Edited<N>>,
    /// The id made up for the last legacy call, until its result comes.
    legacy_id: Option<Edited<N>>,
    tools: Vec<Edited<N>>,
}

impl<N: Node> Chat<N> {
    pub fn new(system: Option<Edited<N>>) -> Self {
        Self {
            messages: Vec::from_iter(system.map(|text| message("system", text))),
            sequel: Vec::new(),
            sequel_of: None,
            calls: Vec::new(),
            legacy_id: None,
            tools: Vec::new(),
        }
    }

    pub fn add_text(&mut self, text: &N) {
        self.push(message("user", Edited::kept(text)));
    }

    pub fn add(&mut self, given: &N, index: usize) -> Result<()> {
        let item = Item::read(given);
        let respelled = |removed| {
            let content = item.new_content()?.map(|content| ("content", content));
            Ok::<_, Error>(Edited::kept(given).changed(removed, content))
        };
        match item.kind {
            Kind::Chat => self.add_message(respelled(&[])?, item.role),
            Kind::Message => {
                self.add_message(respelled(&["type", "id", "status", "phase"])?, item.role);
            }
            Kind::Call(kind, key) => {
                let [id, name, written] =
                    required(given, ["call_id", "name", key])?.map(Edited::Kept);
                let inner = Edited::object([("name", name), (key, written)]);
                let ours = [("id", id), ("type", Edited::word(kind)), (kind, inner)];
                room::push(&mut self.calls, Edited::kept(given).changed(&OF_A_CALL_ITEM, ours));
            }
            Kind::Output => {
                let [id, output] = required(given, ["call_id", "output"])?;
                let new = parts::of_a_message(&output).map_err(|error| error.at("output"))?;
                let result = message("tool", new.unwrap_or(Edited::Kept(output)));
                self.push(result.changed(&[], [("tool_call_id", Edited::Kept(id))]));
            }
            Kind::LegacyCall => {
                let [function] = required(given, ["function_call"])?.map(Edited::Kept);
                // Nine letters and digits, which is the only form of id that Mistral's models take.
                let id = Edited::string(format!("call{index:05}"));
                let role = [("role", Edited::word("assistant"))];
                self.push(respelled(&["function_call"])?.changed(&[], role));
                let call = Edited::tagged("function", function).changed(&[], [("id", id.clone())]);
                self.calls.push(call);
                self.legacy_id = Some(id);
            }
            Kind::LegacyOutput => {
                let result = respelled(&["name"])?;
                let orphan = || unsupported("a function's result must follow its function_call");
                let id = self.legacy_id.take().ok_or_else(orphan)?;
                self.push(
                    result.changed(&[], [("role", Edited::word("tool")), ("tool_call_id", id)]),
                );
            }
            Kind::Tools => {
                let [list] = required(given, ["tools"])?;
                let lifted = tools::chat_forms(&list).map_err(|error| error.at("tools"))?;
                lifted.items().for_each(|tool| room::push(&mut self.tools, tool));
            }
            // A chat model is not shown its earlier reasoning.
            Kind::Reasoning if is_in_the_clear(given) => {}
            Kind::Reasoning | Kind::Reference => {
                return Err(needs_state(
                    "send the earlier item itself, in plain text, as clients do with store: false",
                ));
            }
            Kind::Hosted => {
                return Err(needs_state("send only messages, tool calls and their results"));
            }
            Kind::Unknown => {
                let reason = "is no type of item that a chat has: use message, function_call or \
                              function_call_output";
                return Err(unsupported(reason).at("type"));
            }
        }
        Ok(())
    }

    /// The messages, and the tools that stood among them.
    pub fn finish(mut self) -> (Edited<N>, Vec<Edited<N>>) {
        self.end_turn();
        (Edited::list(self.messages), self.tools)
    }

    fn add_message(&mut self, new: Edited<N>, role: Role) {
        match role {
            // Many models' templates take one system message, and only at the start.
            Role::Developer if self.messages.len() == 1 && self.calls.is_empty() => {
                if !self.continues("system", &new) {
                    self.push(as_system(new));
                }
            }
            Role::Developer => self.push(as_system(new)),
            // A call's result must follow the message that holds the call, so this text joins it.
            Role::Assistant if !self.calls.is_empty() && self.legacy_id.is_none() => {
                if !self.continues("assistant", &new) {
                    self.join_sequel();
                    room::push(&mut self.messages, new);
                }
            }
            _ => self.push(new),
        }
    }

    /// Adds `new` to the last message, if that has `role` and both are nothing but text.
    fn continues(&mut self, role: &'static str, new: &Edited<N>) -> bool {
        let text_of = |message: &Edited<N>| message.get("content").filter(Edited::is_string);
        let is_open = |last: &Edited<N>| has_role(last, role) && text_of(last).is_some();
        // A sequel shows that the last message is open, and reading it again could take long.
        let open = match self.sequel_of {
            Some(open) => open == role,
            None => self.messages.last().is_some_and(is_open),
        };
        let says_more = ["name", "tool_calls"].iter().any(|name| new.get(name).is_some());
        let Some(text) = text_of(new).filter(|_| open && !says_more) else { return false };
        room::push(&mut self.sequel, text);
        self.sequel_of = Some(role);
        true
    }

    fn push(&mut self, message: Edited<N>) {
        self.end_turn();
        room::push(&mut self.messages, message);
    }

    fn join_sequel(&mut self) {
        if let Some(last) = self.messages.pop_if(|_| self.sequel_of.take().is_some()) {
            let texts = last.get("content").into_iter().chain(self.sequel.drain(..));
            let content = Edited::joined(texts, "\n\n");
            self.messages.push(last.changed(&[], [("content", content)]));
        }
    }

    /// In a chat, calls that are made together stand in one message of the assistant.
    fn end_turn(&mut self) {
        self.join_sequel();
        if self.calls.is_empty() {
            return;
        }
        let turn = self.messages.pop_if(|last| has_role(last, "assistant"));
        let turn = turn.unwrap_or_else(|| message("assistant", Edited::Null));
        let earlier = turn.get("tool_calls");
        let calls = earlier.iter().flat_map(Edited::items).chain(self.calls.drain(..));
        let turn = turn.changed(&[], [("tool_calls", Edited::list(calls))]);
        room::push(&mut self.messages, turn);
    }
}

fn message<N: Node>(role: &'static str, content: Edited<N>) -> Edited<N> {
    Edited::object([("role", Edited::word(role)), ("content", content)])
}

fn as_system<N: Node>(message: Edited<N>) -> Edited<N> {
    message.changed(&[], [("role", Edited::word("system"))])
}

fn has_role(message: &impl Node, role: &str) -> bool {
    message.get("role").is_some_and(|own| own.is_text(role))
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
    // LangChain sends back a streamed item as it began, with an empty list for its content.
    let has_content = item.get("content").is_some_and(|parts| parts.is_array());
    let has_summary = item.get("summary").is_some_and(|parts| parts.items().next().is_some());
    item.get("encrypted_content").is_none() && (has_content || has_summary)
}
