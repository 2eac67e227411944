//! Finds the text that a worker generated in a reply: a string, or an assistant message.

use crate::error::{Code, Error, Result};
use crate::json::{MAX_BYTES, Node, View};
use crate::results::content::message_texts;

#[derive(Clone, Copy)]
pub enum Part {
    Answer,
    Reasoning,
}

#[derive(Default)]
pub struct Size {
    /// Code points, as Python's `len` counts them.
    pub characters: usize,
    pub tool_calls: u64,
}

struct Reader<F> {
    visit: F,
    size: Size,
}

/// Shows `visit` each of the reply's strings.
pub fn read(reply: &impl Node, visit: impl FnMut(Part, &str)) -> Result<Size> {
    let mut reader = Reader { visit, size: Size::default() };
    let read = match reply.is_object() {
        true => reader.message(reply),
        false => reader.string(Part::Answer, reply, A_REPLY),
    };
    read.map(|()| reader.size).map_err(|error| error.at("reply"))
}

const A_REPLY: &str = "a string or an assistant message";

fn must_be(what: &str) -> Error {
    Error::new(Code::InvalidField, format!("must be {what}"))
}

impl<F: FnMut(Part, &str)> Reader<F> {
    fn message<N: Node>(&mut self, message: &N) -> Result<()> {
        let fields = message.fields(["content", "reasoning_content", "tool_calls", "role"]);
        // A whole completion, passed by mistake, would be charged as an empty reply.
        if fields.iter().all(Option::is_none) && message.entries().next().is_some() {
            return Err(must_be(A_REPLY));
        }
        let [content, reasoning, calls, _] = fields.map(|field| field.filter(|f| !f.is_null()));
        if let Some(content) = content {
            let texts = if content.is_array() { message_texts(message) } else { vec![content] };
            let read = |text| self.string(Part::Answer, text, "a string or a list of parts");
            texts.iter().try_for_each(read).map_err(|error| error.at("content"))?;
        }
        if let Some(reasoning) = reasoning {
            self.string(Part::Reasoning, &reasoning, "a string")
                .map_err(|error| error.at("reasoning_content"))?;
        }
        calls.map_or(Ok(()), |calls| self.calls(&calls)).map_err(|error| error.at("tool_calls"))
    }

    fn calls(&mut self, calls: &impl Node) -> Result<()> {
        if !calls.is_array() {
            return Err(must_be("a list"));
        }
        for (index, call) in calls.items().enumerate() {
            self.call(&call).map_err(|error| error.at_index(index))?;
        }
        Ok(())
    }

    fn call(&mut self, call: &impl Node) -> Result<()> {
        if !call.is_object() {
            return Err(must_be("an object"));
        }
        self.size.tool_calls += 1;
        let Some(function) = call.get("function") else { return Ok(()) };
        if !function.is_object() {
            return Err(must_be("an object").at("function"));
        }
        for key in ["name", "arguments"] {
            if let Some(text) = function.get(key) {
                self.string(Part::Answer, &text, "a string")
                    .map_err(|error| error.at(key).at("function"))?;
            }
        }
        Ok(())
    }

    fn string(&mut self, part: Part, node: &impl Node, expected: &str) -> Result<()> {
        let text = match node.view() {
            View::Str(text) => text,
            View::BrokenStr(text) => text.into(),
            _ => return Err(must_be(expected)),
        };
        self.size.characters += text.chars().count();
        if self.size.characters > MAX_BYTES {
            let reason = format!("a reply has at most {MAX_BYTES} characters");
            return Err(Error::new(Code::TooLarge, reason));
        }
        (self.visit)(part, &text);
        Ok(())
    }
}
