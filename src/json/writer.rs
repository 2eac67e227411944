//! The canonical writer: the bytes of Python's `json.dumps` with sorted keys and no spaces.

mod level;

use std::cmp::Ordering;

use arrayvec::ArrayVec;

use super::key_order::by_code_point;
use super::size::{require_at_most, too_large};
use super::{Flaw, Gap, KeyOrder, MAX_BYTES, MAX_DEPTH, Node, Sink, View, float, room};
use crate::error::{Code, Error, Result};
use crate::kernels::escape;

/// Strings are escaped in pieces of this size, with the limit checked after each.
const PIECE: usize = 16 << 10;

/// Prose shows a quote or a line break within this many bytes, and base64 never does.
const SAMPLE: usize = 4 << 10;

/// Past this many bytes the value is measured once, so that one far too large is refused at once.
const FIRST_LIMIT: usize = 4 << 20;

const FEW_KEYS: usize = 16;

/// This many levels are written the quick way, which keeps a level's state on the stack.
const SHALLOW: usize = 12;

/// Appends the canonical JSON of `node` and returns its length.
pub fn write(sink: &mut impl Sink, node: &impl Node) -> Result<usize> {
    write_in(sink, node, KeyOrder::Sorted)
}

/// As `write`, with the keys in `order`. The length is the same in every order.
pub fn write_in(sink: &mut impl Sink, node: &impl Node, order: KeyOrder) -> Result<usize> {
    write_watching(sink, node, order, None)
}

type Watch<'w> = Option<&'w mut dyn FnMut(&str) -> Result<()>>;

/// As `write_in`, and shows `watch` each string that stands under a key named `type`.
pub fn write_watching(
    sink: &mut impl Sink,
    node: &impl Node,
    order: KeyOrder,
    watch: Watch<'_>,
) -> Result<usize> {
    let start = sink.written();
    Writer::new(sink, node, order, watch, None).value(node)?;
    Ok(sink.written() - start)
}

/// As `write`, but leaves a gap for each long string that starts with nothing to escape.
pub fn write_outline<N: Node>(out: &mut Vec<u8>, node: &N) -> Result<Vec<Gap<N>>> {
    let mut gaps = Vec::new();
    Writer::new(out, node, KeyOrder::Sorted, None, Some(&mut gaps)).value(node)?;
    Ok(gaps)
}

struct Writer<'s, 'w, S, N> {
    sink: &'s mut S,
    limit: usize,
    /// The whole value, until the first limit is reached.
    unmeasured: Option<&'s N>,
    /// The identities of the containers that are being written, outermost first.
    open: ArrayVec<usize, MAX_DEPTH>,
    order: KeyOrder,
    /// Whether the objects that are opened next have their keys sorted.
    sorting: bool,
    watch: Watch<'w>,
    gaps: Option<&'s mut Vec<Gap<N>>>,
}

impl<'s, 'w, S: Sink, N: Node> Writer<'s, 'w, S, N> {
    #[inline(always)]
    fn new(
        sink: &'s mut S,
        root: &'s N,
        order: KeyOrder,
        watch: Watch<'w>,
        gaps: Option<&'s mut Vec<Gap<N>>>,
    ) -> Self {
        Self {
            limit: sink.written() + FIRST_LIMIT,
            unmeasured: Some(root),
            sink,
            open: ArrayVec::new(),
            order,
            sorting: order != KeyOrder::Given,
            watch,
            gaps,
        }
    }

    /// Most values are strings, so that case is written in line.
    #[inline(always)]
    fn value(&mut self, node: &N) -> Result<()> {
        match node.borrowed_text() {
            Some(text) if text.len() < PIECE => self.string(b"\"", text, b"\"")?,
            Some(text) => self.long_value(node, text)?,
            None => self.any_value(node)?,
        }
        self.room_for(0)
    }

    #[inline(never)]
    fn long_value(&mut self, node: &N, text: &str) -> Result<()> {
        self.room_for(text.len())?;
        match &mut self.gaps {
            Some(gaps) if escape::escaped_len(&text.as_bytes()[..SAMPLE]) == SAMPLE => {
                room::push(gaps, Gap { at: self.sink.written() + 1, string: node.clone() });
                self.sink.raw(b"\"\"");
                self.limit -= text.len();
                Ok(())
            }
            _ => self.long_string(b"\"", text, b"\""),
        }
    }

    fn any_value(&mut self, node: &N) -> Result<()> {
        match node.view() {
            View::Object | View::Array if self.open.len() >= SHALLOW => self.any_container(node)?,
            View::Object => self.object(node)?,
            View::Array => self.array(node)?,
            View::Str(text) => self.long_string(b"\"", &text, b"\"")?,
            View::Int(number) => self.sink.raw(itoa::Buffer::new().format(number).as_bytes()),
            View::BigInt(digits) => self.sink.raw(digits.as_bytes()),
            View::Float(number) if number.is_finite() => float::write(self.sink, number),
            View::Bool(true) => self.sink.raw(b"true"),
            View::Bool(false) => self.sink.raw(b"false"),
            View::Null => self.sink.raw(b"null"),
            View::Float(_) => {
                return Err(Error::new(Code::NotFinite, "JSON has no NaN or infinity"));
            }
            View::BrokenStr(_) => {
                let reason = "the text holds half of a surrogate pair, as when an emoji is cut";
                return Err(Error::new(Code::LoneSurrogate, reason));
            }
            View::Flawed(flaw) => return Err(flaw.error()),
        }
        Ok(())
    }

    #[inline]
    fn room_for(&mut self, bytes: usize) -> Result<()> {
        if self.sink.written() + bytes > self.limit { self.extend_limit(bytes) } else { Ok(()) }
    }

    #[cold]
    fn extend_limit(&mut self, bytes: usize) -> Result<()> {
        let root = self.unmeasured.take().ok_or_else(|| too_large(MAX_BYTES))?;
        require_at_most(root, MAX_BYTES)?;
        self.limit += MAX_BYTES - FIRST_LIMIT;
        self.room_for(bytes)
    }

    #[inline(always)]
    fn string(&mut self, before: &[u8], text: &str, after: &[u8]) -> Result<()> {
        if text.len() >= PIECE {
            return self.long_string(before, text, after);
        }
        self.sink.escaped(before, text.as_bytes(), after);
        Ok(())
    }

    /// Writes a string of any length.
    #[inline(never)]
    fn long_string(&mut self, before: &[u8], text: &str, after: &[u8]) -> Result<()> {
        self.room_for(text.len())?;
        self.sink.expect(text.len());
        self.sink.raw(before);
        for piece in text.as_bytes().chunks(PIECE) {
            self.room_for(piece.len())?;
            self.sink.escaped(b"", piece, b"");
        }
        self.sink.raw(after);
        Ok(())
    }

    /// Opens a container, unless it is inside itself or too deep.
    #[inline(always)]
    fn enter(&mut self, node: &N) -> Result<()> {
        let identity = node.identity();
        if identity.is_some_and(|identity| self.open.contains(&identity)) {
            return Err(Error::new(Code::Cycle, "the value holds itself"));
        }
        self.open.try_push(identity.unwrap_or(0)).map_err(|_| Flaw::TooDeep.error())
    }

    fn array(&mut self, node: &N) -> Result<()> {
        self.enter(node)?;
        self.sink.raw(b"[");
        for (index, item) in node.items().enumerate() {
            if index > 0 {
                self.sink.raw(b",");
            }
            self.value(&item).map_err(|error| place(error, |error| error.at_index(index)))?;
        }
        self.sink.raw(b"]");
        self.open.pop();
        Ok(())
    }

    /// Arranges the usual object, a few distinct strings as keys, on the stack.
    fn object(&mut self, node: &N) -> Result<()> {
        let mut entries = ArrayVec::<_, FEW_KEYS>::new();
        if node.entries().any(|entry| entries.try_push(entry).is_err()) {
            return self.any_container(node);
        }
        let mut members = ArrayVec::<_, FEW_KEYS>::new();
        for (key, value) in &entries {
            let Some(key) = key.borrowed_text() else { return self.any_container(node) };
            if !self.sorting {
                if members.iter().any(|&(earlier, _)| earlier == key) {
                    return self.any_container(node);
                }
                members.push((key, value));
                continue;
            }
            let mut place = members.len();
            members.push((key, value));
            while let Some(before) = place.checked_sub(1) {
                match by_code_point(members[before].0, key) {
                    Ordering::Less => break,
                    Ordering::Equal => return self.any_container(node),
                    Ordering::Greater => (members[place], place) = (members[before], before),
                }
            }
            members[place] = (key, value);
        }
        self.enter(node)?;
        if members.is_empty() {
            self.sink.raw(b"{");
        }
        let mut opening = b"{\"";
        for &(key, value) in &members {
            self.string(opening, key, b"\":")?;
            let written = self.begin_member(key, value).and_then(|()| self.value(value));
            written.map_err(|error| place(error, |error| error.at(key)))?;
            opening = b",\"";
        }
        self.sink.raw(b"}");
        self.open.pop();
        Ok(())
    }

    #[inline(always)]
    fn begin_member(&mut self, key: &str, value: &N) -> Result<()> {
        if self.open.len() == 1 {
            self.sorting = self.order.sorts_under(key);
        }
        if let Some(watch) = &mut self.watch
            && key == "type"
            && let Some(kind) = value.text()
        {
            watch(&kind)?;
        }
        Ok(())
    }
}

/// Adds a step to an error's path, unless it is the whole value that is at fault.
#[cold]
fn place(error: Error, step: impl FnOnce(Error) -> Error) -> Error {
    if error.code() == Code::TooLarge { error } else { step(error) }
}
