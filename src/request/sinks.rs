//! What respelling asks of the place that a request is written to.

use crate::json::{Length, Node, Piece, Sink};

/// What the writer puts after a key.
const KEY_END: &[u8] = b"\":";

/// A sink that can go back to an earlier length.
pub trait Rewind: Sink {
    fn rewind(&mut self, written: usize);
}

impl Rewind for Vec<u8> {
    fn rewind(&mut self, written: usize) {
        self.truncate(written);
    }
}

impl Rewind for Length {
    fn rewind(&mut self, written: usize) {
        debug_assert_eq!(written, 0, "a length is taken of one request alone");
        *self = Self::default();
    }
}

/// Counts the keys and strings that go by, so that a plain conversation needs no walk of its own.
pub struct Lookout<'s, S> {
    sink: &'s mut S,
    keys: usize,
    /// The members that are a `content` with some text, or a `role` that needs no change.
    plain_members: usize,
    /// The key whose value comes next.
    key: Key,
}

#[derive(Clone, Copy)]
enum Key {
    Content,
    Role,
    Other,
}

impl<'s, S> Lookout<'s, S> {
    pub fn new(sink: &'s mut S) -> Self {
        Self { sink, keys: 0, plain_members: 0, key: Key::Other }
    }

    /// Whether `messages` is a list of objects that each hold a plain role, a text and no more.
    ///
    /// The request that went by has `top_keys` keys, and no object outside of `messages`. So if all
    /// other keys were plain members, no object is nested, and none can hold more than two.
    pub fn saw_only_plain(&self, messages: &impl Node, top_keys: usize) -> bool {
        let count = messages.items().try_fold(0, |count, one| one.is_object().then_some(count + 1));
        let members = self.keys - top_keys;
        members > 0 && members == self.plain_members && count.map(|n| 2 * n) == Some(members)
    }
}

impl<S: Sink> Sink for Lookout<'_, S> {
    fn written(&self) -> usize {
        self.sink.written()
    }

    #[inline]
    fn raw(&mut self, bytes: &[u8]) {
        // A long string comes in pieces, with its opening quote and the end of a key on their own.
        if bytes != b"\"" {
            self.keys += usize::from(bytes == KEY_END);
            self.key = Key::Other;
        }
        self.sink.raw(bytes);
    }

    #[inline(always)]
    fn escaped(&mut self, before: &[u8], text: &[u8], after: &[u8]) {
        if after == KEY_END {
            self.keys += 1;
            self.key = match text {
                b"content" => Key::Content,
                b"role" => Key::Role,
                _ => Key::Other,
            };
        } else {
            self.plain_members += usize::from(match std::mem::replace(&mut self.key, Key::Other) {
                Key::Content => !text.is_empty(),
                Key::Role => matches!(text, b"user" | b"assistant" | b"system"),
                Key::Other => false,
            });
        }
        self.sink.escaped(before, text, after);
    }

    #[inline(always)]
    fn pieces<const N: usize>(&mut self, pieces: [Piece; N]) {
        self.sink.pieces(pieces);
    }

    #[inline(always)]
    fn run(&mut self, next: impl FnMut() -> Option<Piece>) -> usize {
        self.sink.run(next)
    }

    #[inline(always)]
    fn float(&mut self, number: f64) {
        self.sink.float(number);
    }

    #[inline(always)]
    fn retract(&mut self) {
        self.sink.retract();
    }

    fn expect(&mut self, bytes: usize) {
        self.sink.expect(bytes);
    }
}
