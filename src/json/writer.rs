//! The canonical writer: the bytes of Python's `json.dumps` with sorted keys and no spaces.
//!
//! Each value is written with a comma after it, which a closing bracket takes back.

mod level;
mod object;

use arrayvec::ArrayVec;

use self::object::Wide;
use super::number::piece;
use super::size::{require_at_most, too_large};
use super::{
    Flaw, Gap, Glance, KeyOrder, MAX_BYTES, MAX_DEPTH, Node, Piece, Sink, View, number, room,
};
use crate::error::{Code, Error, Result};
use crate::kernels::escape;

/// Strings are escaped in pieces of this size, with the limit checked after each.
const PIECE: usize = 16 << 10;

/// Prose shows a quote or a line break within this many bytes, and base64 never does.
const SAMPLE: usize = 4 << 10;

/// Past this many bytes the value is measured once, so that one far too large is refused at once.
const FIRST_LIMIT: usize = 4 << 20;

/// Levels are written the quick way, which keeps their state on the stack, until they take this much.
const QUICK_STACK: usize = 24 << 10;

/// An array that is known to have this many items may be written in runs.
const WORTH_A_RUN: usize = 16;

const BUCKETS: usize = 128;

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
    Writer::new(sink, node, order, watch, None).root(node)?;
    Ok(sink.written() - start)
}

/// As `write`, but leaves a gap for each long string that starts with nothing to escape.
pub fn write_outline<N: Node>(out: &mut Vec<u8>, node: &N) -> Result<Vec<Gap<N>>> {
    let mut gaps = Vec::new();
    Writer::new(out, node, KeyOrder::Sorted, None, Some(&mut gaps)).root(node)?;
    Ok(gaps)
}

struct Writer<'s, 'w, S, N> {
    sink: &'s mut S,
    limit: usize,
    /// The whole value, until the first limit is reached.
    unmeasured: Option<&'s N>,
    /// The identities of the containers that are being written, outermost first.
    open: ArrayVec<usize, MAX_DEPTH>,
    /// How many of them fall in each `bucket`, so that they are seldom searched.
    open_by_bucket: [u16; BUCKETS],
    order: KeyOrder,
    /// Whether the objects that are opened next have their keys sorted.
    sorting: bool,
    watch: Watch<'w>,
    gaps: Option<&'s mut Vec<Gap<N>>>,
    /// Where the stack stood at the start.
    stack_top: usize,
    /// For `write_float`.
    long_floats: u8,
    /// The last wide object that was finished.
    wide: Wide<N>,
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
            // One more, for the comma after the root.
            limit: sink.written() + FIRST_LIMIT + 1,
            unmeasured: Some(root),
            sink,
            open: ArrayVec::new(),
            open_by_bucket: [0; BUCKETS],
            order,
            sorting: order != KeyOrder::Given,
            watch,
            gaps,
            stack_top: stack_position(),
            long_floats: 0,
            wide: Wide::new(),
        }
    }

    #[inline(always)]
    fn root(&mut self, node: &N) -> Result<()> {
        match node.glance() {
            Glance::Object => self.object(node).and_then(|()| self.room_for(0))?,
            _ => self.value_apart(node)?,
        }
        self.sink.retract();
        Ok(())
    }

    /// `value`, for the places where it is not worth its size in line.
    #[inline(never)]
    fn value_apart(&mut self, node: &N) -> Result<()> {
        self.value(node)
    }

    #[inline(always)]
    fn value(&mut self, node: &N) -> Result<()> {
        match node.glance() {
            Glance::Text(text) if text.len() < PIECE => {
                self.sink.escaped(b"\"", text.as_bytes(), b"\",");
            }
            Glance::Text(text) => self.long_value(node, text)?,
            Glance::Literal(word) => self.sink.pieces([literal(word)]),
            Glance::Int(number) => number::write_int(self.sink, number),
            Glance::Float(number) => number::write_float(self.sink, number, &mut self.long_floats)?,
            Glance::Canonical(json) => self.canonical(json)?,
            Glance::Array => self.array(node)?,
            Glance::Object => self.object(node)?,
            Glance::Other => self.any_value(node)?,
        }
        self.room_for(0)
    }

    #[inline(never)]
    fn any_value(&mut self, node: &N) -> Result<()> {
        match node.view() {
            View::Object => self.object(node)?,
            View::Array => self.array(node)?,
            View::Str(text) => self.long_string(b"\"", &text, b"\",")?,
            View::Int(number) => number::write_int(self.sink, number),
            View::BigInt(digits) => self.canonical(digits.as_bytes())?,
            View::Float(number) => number::write_float(self.sink, number, &mut self.long_floats)?,
            View::Bool(flag) => self.sink.pieces([literal(Some(flag))]),
            View::Null => self.sink.pieces([literal(None)]),
            View::BrokenStr(_) => {
                let reason = "the text holds half of a surrogate pair, as when an emoji is cut";
                return Err(Error::new(Code::LoneSurrogate, reason));
            }
            View::Flawed(flaw) => return Err(flaw.error()),
        }
        Ok(())
    }

    #[inline(always)]
    fn canonical(&mut self, json: &[u8]) -> Result<()> {
        if json.len() >= PIECE {
            self.room_for(json.len())?;
            self.sink.expect(json.len());
        }
        self.sink.raw(json);
        self.sink.raw(b",");
        Ok(())
    }

    #[inline(never)]
    fn long_value(&mut self, node: &N, text: &str) -> Result<()> {
        self.room_for(text.len())?;
        match &mut self.gaps {
            Some(gaps) if escape::escaped_len(&text.as_bytes()[..SAMPLE]) == SAMPLE => {
                room::push(gaps, Gap { at: self.sink.written() + 1, string: node.clone() });
                self.sink.raw(b"\"\",");
                self.limit -= text.len();
                Ok(())
            }
            _ => self.long_string(b"\"", text, b"\","),
        }
    }

    /// Whether further levels must keep their state on the heap.
    #[inline(always)]
    fn is_deep(&self) -> bool {
        self.stack_top > stack_position().wrapping_add(QUICK_STACK)
    }

    #[inline(always)]
    fn room_for(&mut self, bytes: usize) -> Result<()> {
        if self.sink.written().wrapping_add(bytes) > self.limit {
            self.extend_limit(bytes)
        } else {
            Ok(())
        }
    }

    #[cold]
    fn extend_limit(&mut self, bytes: usize) -> Result<()> {
        let root = self.unmeasured.take().ok_or_else(|| too_large(MAX_BYTES))?;
        require_at_most(root, MAX_BYTES)?;
        self.limit += MAX_BYTES - FIRST_LIMIT;
        self.room_for(bytes)
    }

    #[inline(always)]
    fn key(&mut self, text: &str) -> Result<()> {
        if text.len() >= PIECE {
            return self.long_string(b"\"", text, b"\":");
        }
        self.sink.escaped(b"\"", text.as_bytes(), b"\":");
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
        if let Some(identity) = identity {
            let neighbours = &mut self.open_by_bucket[bucket(identity)];
            if *neighbours > 0 && is_among(identity, &self.open) {
                return Err(Error::new(Code::Cycle, "the value holds itself"));
            }
            *neighbours = neighbours.wrapping_add(1);
        }
        self.open.try_push(identity.unwrap_or(0)).map_err(|_| Flaw::TooDeep.error())
    }

    /// Ends the innermost container, which holds `count` values.
    #[inline(always)]
    fn leave(&mut self, bracket: u8, count: usize) {
        if count > 0 {
            self.sink.retract();
        }
        self.sink.raw(&[bracket, b',']);
        if let Some(identity) = self.open.pop().filter(|&identity| N::CAN_REPEAT && identity != 0) {
            let neighbours = &mut self.open_by_bucket[bucket(identity)];
            *neighbours = neighbours.wrapping_sub(1);
        }
    }

    #[inline(never)]
    fn array(&mut self, node: &N) -> Result<()> {
        if self.is_deep() {
            return self.any_container(node);
        }
        self.enter(node)?;
        self.sink.raw(b"[");
        let (items, mut index) = (node.items(), 0_usize);
        let starts_a_run = |first: N| short_piece(first.glance()).is_some();
        if items.size_hint().0 >= WORTH_A_RUN && node.items().next().is_some_and(starts_a_run) {
            index = self.runs(node)?;
        } else {
            for item in items {
                let failed = move |error| place(error, move |error| error.at_index(index));
                self.value(&item).map_err(failed)?;
                index = index.wrapping_add(1);
            }
        }
        self.leave(b']', index);
        Ok(())
    }

    /// Writes the items of an array that seems to hold short integers or literals, and counts them.
    #[inline(never)]
    fn runs(&mut self, node: &N) -> Result<usize> {
        let (mut items, mut index) = (node.items(), 0_usize);
        let mut next = items.next();
        while let Some(item) = &next {
            if short_piece(item.glance()).is_some() {
                index += self.sink.run(
                    #[inline(always)]
                    || short_piece(next.as_ref()?.glance()).inspect(|_| next = items.next()),
                );
                self.room_for(0)?;
            } else {
                let failed = move |error| place(error, move |error| error.at_index(index));
                self.value(item).map_err(failed)?;
                (next, index) = (items.next(), index + 1);
            }
        }
        Ok(index)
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

#[inline(always)]
fn short_piece(glance: Glance<'_>) -> Option<Piece> {
    match glance {
        Glance::Int(number) => number::short_int(number),
        Glance::Literal(word) => Some(literal(word)),
        _ => None,
    }
}

#[inline(always)]
fn literal(word: Option<bool>) -> Piece {
    static WORDS: [u64; 3] = [piece(b"false,").0, piece(b"true,").0, piece(b"null,").0];
    let index = word.map_or(2, usize::from);
    (WORDS[index], 5 + usize::from(index == 0))
}

/// An identity is an address, and containers take 64 bytes or more.
#[inline(always)]
fn bucket(identity: usize) -> usize {
    identity / 64 % BUCKETS
}

#[cold]
#[inline(never)]
fn is_among(identity: usize, open: &[usize]) -> bool {
    open.contains(&identity)
}

/// The stack grows down from here.
#[inline(always)]
fn stack_position() -> usize {
    let here = std::mem::MaybeUninit::<u8>::uninit();
    here.as_ptr().addr()
}

/// Adds a step to an error's path, unless it is the whole value that is at fault.
#[cold]
fn place(error: Error, step: impl FnOnce(Error) -> Error) -> Error {
    if error.code() == Code::TooLarge { error } else { step(error) }
}
