//! Finds all the text that a model generated in a reply, and refuses text that it cannot place.

use std::borrow::Cow;

use super::forms::{self, Member, Part};
use super::padding::Trimmer;
use crate::error::{Code, Error, Result};
use crate::json::{self, MAX_BYTES, Node, View, room};

/// An unknown member with no more characters than this is taken for an id or a label.
const LONGEST_LABEL: usize = 64;

const DEEPEST: usize = 16;

#[derive(Clone, Copy)]
pub enum Purpose {
    Answer,
    Reasoning,
    /// A call's name, or its arguments.
    Call,
}

#[derive(Default)]
pub struct Size {
    /// Code points, as Python's `len` counts them, less the padding.
    pub characters: usize,
    pub calls: u64,
}

/// Shows `visit` each generated string of a string, an assistant message or a Responses object.
///
/// Long runs of blank characters are cut first, so no count of a reply sees them.
pub fn read<N: Node>(reply: &N, visit: impl FnMut(Purpose, &str)) -> Result<Size> {
    let (thoughts, summaries, told, trimmers) = Default::default();
    let mut reader = Reader { visit, size: Size::default(), thoughts, summaries, told, trimmers };
    // A small Python value can repeat its parts without end.
    let read = json::require_at_most(reply, MAX_BYTES).and_then(|()| reader.reply(reply));
    read.map(|()| reader.size).map_err(|error| error.at("reply"))
}

/// Where a string goes.
#[derive(Clone, Copy, PartialEq)]
enum Pile {
    Answer,
    Thoughts,
    Summaries,
}

struct Reader<N, F> {
    visit: F,
    size: Size,
    /// The strings of reasoning in the member that is being read.
    thoughts: Vec<N>,
    summaries: Vec<N>,
    /// Each telling of the reasoning that has been counted.
    told: Vec<Vec<N>>,
    /// One for each `Purpose`.
    trimmers: [Trimmer; 3],
}

fn must_be(what: &str) -> Error {
    Error::new(Code::InvalidField, format!("must be {what}"))
}

fn unplaced(reason: &str) -> Error {
    Error::new(Code::UnsupportedPart, format!("{reason}, so the reply cannot be charged"))
}

fn string(node: &impl Node) -> Option<Cow<'_, str>> {
    match node.view() {
        View::Str(text) => Some(text),
        View::BrokenStr(text) => Some(text.into()),
        _ => None,
    }
}

/// Whether two lists of strings spell the same text, however it is cut up and spaced.
fn same_text<N: Node>(one: &[N], other: &[N]) -> bool {
    let [one, other] = [one, other].map(|all| room::collect(all.iter().filter_map(string)));
    let [one, other] = [&one, &other]
        .map(|all| all.iter().flat_map(|text| text.bytes()).filter(|b| !b.is_ascii_whitespace()));
    one.eq(other)
}

impl<N: Node, F: FnMut(Purpose, &str)> Reader<N, F> {
    fn reply(&mut self, reply: &N) -> Result<()> {
        if let Some(text) = string(reply) {
            self.show(Purpose::Answer, &text);
            return Ok(());
        }
        let [output, role, content] = reply.fields(["output", "role", "content"]);
        match output.filter(|output| output.is_array() && role.is_none() && content.is_none()) {
            // The other members of a Responses object repeat the request.
            Some(output) => self.member(&output, Member::Content).map_err(|e| e.at("output")),
            None => self.message(reply),
        }
    }

    fn message(&mut self, message: &N) -> Result<()> {
        let telling = |(key, _): (N, N)| {
            key.is_text("role") || known(&key).is_some_and(|held| !matches!(held, Member::Remark))
        };
        // A whole completion, passed by mistake, is no message.
        if !message.is_object()
            || (message.entries().next().is_some() && !message.entries().any(telling))
        {
            return Err(must_be("a string, an assistant message or a Responses object"));
        }
        for (key, value) in message.entries() {
            let read = known(&key).map_or(Ok(()), |member| self.member(&value, member));
            read.map_err(|error| error.at(&key.text().unwrap_or_default()))?;
        }
        let allowed = if self.size.characters == 0 { 0 } else { LONGEST_LABEL };
        refuse_text(message.entries().filter(|(key, _)| known(key).is_none()), allowed)
    }

    fn member(&mut self, value: &N, member: Member) -> Result<()> {
        match member {
            _ if value.is_null() => {}
            Member::Content => self.content(value, Pile::Answer, 0)?,
            Member::Reasoning => self.content(value, Pile::Thoughts, 0)?,
            Member::Calls if !value.is_array() => return Err(must_be("a list")),
            Member::Calls => self.parts(value, "function", Pile::Answer, 0)?,
            Member::Call => self.call(value, "arguments")?,
            Member::Audio if !value.is_object() => return Err(must_be("an object")),
            Member::Audio => self.inner(value, "transcript", Pile::Answer, 0)?,
            Member::Pictures if value.is_array() && value.items().next().is_none() => {}
            Member::Pictures => return Err(unplaced("is not text")),
            Member::Remark => {}
        }
        for telling in [std::mem::take(&mut self.thoughts), std::mem::take(&mut self.summaries)] {
            if telling.is_empty() || self.told.iter().any(|told| same_text(told, &telling)) {
                continue;
            }
            for text in telling.iter().filter_map(string) {
                self.show(Purpose::Reasoning, &text);
            }
            self.told.push(telling);
        }
        Ok(())
    }

    /// A string, or a list of parts.
    fn content(&mut self, value: &N, into: Pile, depth: usize) -> Result<()> {
        let Some(text) = string(value) else {
            return match value.is_array() {
                true => self.parts(value, "text", into, depth),
                false => Err(must_be("a string or a list of parts")),
            };
        };
        match into {
            Pile::Answer => self.show(Purpose::Answer, &text),
            Pile::Thoughts => room::push(&mut self.thoughts, value.clone()),
            Pile::Summaries => room::push(&mut self.summaries, value.clone()),
        }
        Ok(())
    }

    /// A part with no type is of the `usual` one, if it has a member of that name.
    fn parts(&mut self, list: &N, usual: &str, into: Pile, depth: usize) -> Result<()> {
        list.items().enumerate().try_for_each(|(index, part)| {
            self.part(&part, usual, into, depth + 1).map_err(|error| error.at_index(index))
        })
    }

    fn part(&mut self, part: &N, usual: &str, into: Pile, depth: usize) -> Result<()> {
        require_shallow(depth)?;
        if string(part).is_some() && usual == "text" {
            return self.content(part, into, depth);
        }
        if !part.is_object() {
            return Err(must_be("an object"));
        }
        let form = match part.get("type") {
            Some(kind) => kind.text().and_then(|kind| forms::part(&kind)),
            None => part.get(usual).and(forms::part(usual)),
        };
        let thoughts = if into == Pile::Answer { Pile::Thoughts } else { into };
        match form.ok_or_else(|| unplaced("is of no known type"))? {
            Part::Text(name) => self.inner(part, or_text(part, name), into, depth),
            Part::Reasoning(name) => self.inner(part, or_text(part, name), thoughts, depth),
            Part::ReasoningItem if part.get("summary").is_none() => {
                self.inner(part, or_text(part, "content"), thoughts, depth)
            }
            Part::ReasoningItem => {
                if part.get("content").is_some() {
                    self.inner(part, "content", thoughts, depth)?;
                }
                self.inner(part, "summary", Pile::Summaries, depth)
            }
            Part::Call(arguments) => self.call(part, arguments),
            Part::Wrapped(name, arguments) => match part.get(name) {
                Some(call) => self.call(&call, arguments).map_err(|error| error.at(name)),
                None => self.call(part, arguments),
            },
            Part::Nothing => Ok(()),
        }
    }

    fn inner(&mut self, object: &N, name: &str, into: Pile, depth: usize) -> Result<()> {
        let Some(value) = object.get(name) else { return refuse_strays(object) };
        self.content(&value, into, depth).map_err(|error| error.at(name))
    }

    /// Its name and its arguments, which count as compact JSON unless they are a string.
    fn call(&mut self, call: &N, arguments: &str) -> Result<()> {
        if !call.is_object() {
            return Err(must_be("an object"));
        }
        self.size.calls += 1;
        for name in ["name", arguments] {
            let Some(value) = call.get(name) else { continue };
            if let Some(text) = string(&value) {
                self.show(Purpose::Call, &text);
            } else {
                let mut written = Vec::new();
                json::write(&mut written, &value).map_err(|error| error.at(name))?;
                let trimmer = &mut self.trimmers[Purpose::Call as usize];
                let trimmed = trimmer.trim_json(&String::from_utf8_lossy(&written));
                self.show_trimmed(Purpose::Call, &trimmed);
            }
        }
        if call.get(arguments).is_none() { refuse_strays(call) } else { Ok(()) }
    }

    fn show(&mut self, purpose: Purpose, text: &str) {
        let trimmed = self.trimmers[purpose as usize].trim(text);
        self.show_trimmed(purpose, &trimmed);
    }

    fn show_trimmed(&mut self, purpose: Purpose, text: &str) {
        self.size.characters += text.chars().count();
        (self.visit)(purpose, text);
    }
}

fn known(key: &impl Node) -> Option<Member> {
    forms::member(&key.text()?)
}

/// A part that lacks the member for its text may hold the text under another name.
fn refuse_strays(part: &impl Node) -> Result<()> {
    let strays = part.entries().filter(|(key, _)| !matches!(known(key), Some(Member::Remark)));
    refuse_text(strays, LONGEST_LABEL)
}

/// Refuses a member whose strings have more than `allowed` characters.
fn refuse_text<N: Node>(mut members: impl Iterator<Item = (N, N)>, allowed: usize) -> Result<()> {
    members.try_for_each(|(key, value)| {
        spend(&value, &mut { allowed }, 0)
            .map_err(|error| error.at(&key.text().unwrap_or_default()))
    })
}

fn spend<N: Node>(value: &N, left: &mut usize, depth: usize) -> Result<()> {
    require_shallow(depth)?;
    let characters = string(value).map_or(0, |text| text.chars().count());
    *left = left.checked_sub(characters).ok_or_else(|| unplaced("holds text of no known kind"))?;
    let mut inner = value.items().chain(value.entries().map(|(_, held)| held));
    inner.try_for_each(|held| spend(&held, left, depth + 1))
}

fn require_shallow(depth: usize) -> Result<()> {
    if depth <= DEEPEST {
        return Ok(());
    }
    Err(Error::new(Code::TooDeep, format!("a reply is nested at most {DEEPEST} levels deep")))
}

/// Some servers write a part's text under `text`, whatever its type.
fn or_text(part: &impl Node, name: &'static str) -> &'static str {
    if part.get(name).is_some() { name } else { "text" }
}
