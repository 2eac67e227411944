//! What respelling asks of the place that a request is written to.

use crate::json::{Length, Sink};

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

/// Watches the keys and strings that go by, so that plain messages need no walk of their own.
pub struct Lookout<'s, S> {
    pub sink: &'s mut S,
    /// Every item and part that `messages` respells or refuses has one of the words that set this.
    pub saw_a_form: bool,
}

impl<S: Sink> Sink for Lookout<'_, S> {
    fn written(&self) -> usize {
        self.sink.written()
    }

    #[inline]
    fn raw(&mut self, bytes: &[u8]) {
        self.sink.raw(bytes);
    }

    #[inline(always)]
    fn escaped(&mut self, before: &[u8], text: &[u8], after: &[u8]) {
        self.saw_a_form |= matches!(text, b"type" | b"function" | b"function_call");
        self.sink.escaped(before, text, after);
    }
}
