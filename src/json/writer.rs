//! The canonical writer: the bytes of Python's `json.dumps` with sorted keys and no spaces.

use std::cell::Cell;
use std::cmp::Ordering;

use smallvec::SmallVec;

use super::{Flaw, MAX_BYTES, MAX_DEPTH, Node, View, float};
use crate::error::{Error, Result};
use crate::kernels::escape;

/// Strings are escaped in pieces of this size, with the limit checked after each.
const PIECE: usize = 16 << 10;

/// A thread keeps its scratch buffer between calls while the buffer is no larger than this.
const KEPT_SCRATCH: usize = 4 << 20;

/// Where canonical JSON goes.
pub trait Sink {
    fn written(&self) -> usize;
    fn raw(&mut self, bytes: &[u8]);
    fn escaped(&mut self, text: &[u8]);
}

impl Sink for Vec<u8> {
    fn written(&self) -> usize {
        self.len()
    }

    #[inline]
    fn raw(&mut self, bytes: &[u8]) {
        self.extend_from_slice(bytes);
    }

    #[inline]
    fn escaped(&mut self, text: &[u8]) {
        escape::write_escaped(self, text);
    }
}

/// A sink that counts the bytes and writes none.
#[derive(Default)]
pub struct Length(usize);

impl Sink for Length {
    fn written(&self) -> usize {
        self.0
    }

    #[inline]
    fn raw(&mut self, bytes: &[u8]) {
        self.0 += bytes.len();
    }

    #[inline]
    fn escaped(&mut self, text: &[u8]) {
        self.0 += escape::escaped_len(text);
    }
}

/// Lends an empty buffer whose memory is already mapped and likely in cache.
pub fn with_scratch<T>(work: impl FnOnce(&mut Vec<u8>) -> T) -> T {
    thread_local!(static SCRATCH: Cell<Vec<u8>> = const { Cell::new(Vec::new()) });
    let mut buffer = SCRATCH.take();
    buffer.clear();
    let result = work(&mut buffer);
    if buffer.capacity() <= KEPT_SCRATCH {
        SCRATCH.set(buffer);
    }
    result
}

/// Appends the canonical JSON of `node` and returns its length.
pub fn write(sink: &mut impl Sink, node: &impl Node) -> Result<usize> {
    write_watching(sink, node, None)
}

type Watch<'w> = Option<&'w mut dyn FnMut(&str) -> Result<()>>;

/// As `write`, and shows `watch` each string that stands under a key named `type`.
pub fn write_watching(sink: &mut impl Sink, node: &impl Node, watch: Watch<'_>) -> Result<usize> {
    let start = sink.written();
    let mut writer = Writer { sink, limit: start + MAX_BYTES, open: SmallVec::new(), watch };
    writer.value(node)?;
    Ok(writer.sink.written() - start)
}

struct Writer<'s, 'w, S> {
    sink: &'s mut S,
    limit: usize,
    /// The identities of the containers that are being written, outermost first.
    open: SmallVec<[usize; 16]>,
    watch: Watch<'w>,
}

impl<S: Sink> Writer<'_, '_, S> {
    fn value<N: Node>(&mut self, node: &N) -> Result<()> {
        match node.view() {
            View::Str(text) => self.string(&text)?,
            View::Object => self.container(node, Self::object)?,
            View::Array => self.container(node, Self::array)?,
            View::Int(number) => self.sink.raw(itoa::Buffer::new().format(number).as_bytes()),
            View::BigInt(digits) => self.sink.raw(digits.as_bytes()),
            View::Float(number) if number.is_finite() => float::write(self.sink, number),
            View::Bool(true) => self.sink.raw(b"true"),
            View::Bool(false) => self.sink.raw(b"false"),
            View::Null => self.sink.raw(b"null"),
            View::Float(_) => return Err(Error::new("not_finite", "JSON has no NaN or infinity")),
            View::BrokenStr(_) => {
                let reason = "the text holds half of a surrogate pair, as when an emoji is cut";
                return Err(Error::new("lone_surrogate", reason));
            }
            View::Flawed(flaw) => return Err(flaw.error()),
        }
        self.room_for(0)
    }

    #[inline]
    fn room_for(&self, bytes: usize) -> Result<()> {
        if self.sink.written() + bytes > self.limit { Err(too_large()) } else { Ok(()) }
    }

    #[inline]
    fn string(&mut self, text: &str) -> Result<()> {
        self.sink.raw(b"\"");
        let mut rest = text.as_bytes();
        while let Some((piece, later)) = rest.split_at_checked(PIECE) {
            self.room_for(rest.len())?;
            self.sink.escaped(piece);
            rest = later;
        }
        self.sink.escaped(rest);
        self.sink.raw(b"\"");
        Ok(())
    }

    fn container<N: Node>(
        &mut self,
        node: &N,
        contents: impl FnOnce(&mut Self, &N) -> Result<()>,
    ) -> Result<()> {
        let identity = node.identity();
        if identity.is_some_and(|identity| self.open.contains(&identity)) {
            return Err(Error::new("cycle", "the value holds itself"));
        }
        if self.open.len() == MAX_DEPTH {
            return Err(Flaw::TooDeep.error());
        }
        self.open.push(identity.unwrap_or(0));
        contents(self, node)?;
        self.open.pop();
        Ok(())
    }

    fn array<N: Node>(&mut self, node: &N) -> Result<()> {
        self.sink.raw(b"[");
        for (index, item) in node.items().enumerate() {
            if index > 0 {
                self.sink.raw(b",");
            }
            self.value(&item).map_err(|error| place(error, |error| error.at_index(index)))?;
        }
        self.sink.raw(b"]");
        Ok(())
    }

    fn object<N: Node>(&mut self, node: &N) -> Result<()> {
        let entries = node.entries();
        let mut members = SmallVec::<[_; 8]>::with_capacity(entries.len());
        let mut integers = 0;
        // Reversed, so that after a stable sort the last of equal keys stands first.
        for (key, value) in entries.iter().rev() {
            let key = key.view();
            integers += usize::from(!matches!(key, View::Str(_)));
            members.push(match key {
                View::Str(text) | View::BigInt(text) => (text, value),
                View::Int(number) => (number.to_string().into(), value),
                _ => return Err(invalid_key()),
            });
        }
        match integers {
            0 => members.sort_by(|a, b| by_code_point(&a.0, &b.0)),
            all if all == members.len() => members.sort_by(|a, b| by_number(&a.0, &b.0)),
            _ => return Err(invalid_key()),
        }
        self.sink.raw(b"{");
        let mut previous: Option<&str> = None;
        for (key, value) in &members {
            match previous.replace(key) {
                Some(same) if same == key => continue,
                Some(_) => self.sink.raw(b","),
                None => {}
            }
            self.member(key, *value).map_err(|error| place(error, |error| error.at(key)))?;
        }
        self.sink.raw(b"}");
        Ok(())
    }

    #[inline]
    fn member<N: Node>(&mut self, key: &str, value: &N) -> Result<()> {
        self.string(key)?;
        self.sink.raw(b":");
        if let Some(watch) = &mut self.watch
            && key == "type"
            && let Some(kind) = value.text()
        {
            watch(&kind)?;
        }
        self.value(value)
    }
}

/// UTF-8 sorts as its code points do. Most keys differ in their first byte, which saves a call.
#[inline]
fn by_code_point(a: &str, b: &str) -> Ordering {
    a.as_bytes().first().cmp(&b.as_bytes().first()).then_with(|| a.cmp(b))
}

/// Orders the decimal texts of two integers by value.
fn by_number(a: &str, b: &str) -> Ordering {
    let by_size = (a.len(), a).cmp(&(b.len(), b));
    match (a.starts_with('-'), b.starts_with('-')) {
        (false, false) => by_size,
        (true, true) => by_size.reverse(),
        (a_negative, b_negative) => b_negative.cmp(&a_negative),
    }
}

/// Adds a step to an error's path, unless it is the whole value that is at fault.
#[cold]
fn place(error: Error, step: impl FnOnce(Error) -> Error) -> Error {
    if error.code() == "too_large" { error } else { step(error) }
}

#[cold]
fn too_large() -> Error {
    Error::new("too_large", format!("more than {} MiB of canonical JSON", MAX_BYTES >> 20))
}

#[cold]
fn invalid_key() -> Error {
    let reason = "an object's keys must be all integers, or all strings without lone surrogates";
    Error::new("invalid_object_key", reason)
}
