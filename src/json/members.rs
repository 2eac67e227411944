//! Writes a flat object of our own, one member at a time, in the order given.

use super::Sink;

pub struct Members<'a> {
    out: &'a mut Vec<u8>,
    separator: u8,
}

impl<'a> Members<'a> {
    pub fn open(out: &'a mut Vec<u8>) -> Self {
        Self { out, separator: b'{' }
    }

    /// Writes a key that needs no escapes, and returns the buffer for its value.
    #[inline]
    pub fn key(&mut self, name: &str) -> &mut Vec<u8> {
        self.out.raw(&[std::mem::replace(&mut self.separator, b','), b'"']);
        self.out.raw(name.as_bytes());
        self.out.raw(b"\":");
        self.out
    }

    /// A string whose inside `fill` writes, with nothing in it that needs an escape.
    #[inline]
    pub fn quoted(&mut self, name: &str, fill: impl FnOnce(&mut Vec<u8>)) -> &mut Self {
        self.key(name).raw(b"\"");
        fill(self.out);
        self.out.raw(b"\"");
        self
    }

    /// An empty string. Returns its place in the buffer, for the caller to fill.
    pub fn gap(&mut self, name: &str) -> usize {
        self.text(name, "").out.len() - 1
    }

    #[inline]
    pub fn text(&mut self, name: &str, text: &str) -> &mut Self {
        self.key(name).escaped(b"\"", text.as_bytes(), b"\"");
        self
    }

    #[inline]
    pub fn int(&mut self, name: &str, number: impl itoa::Integer) -> &mut Self {
        self.key(name).raw(itoa::Buffer::new().format(number).as_bytes());
        self
    }

    /// Lowercase hex with `0x`.
    #[inline]
    pub fn hex<const N: usize>(&mut self, name: &str, bytes: &[u8; N]) -> &mut Self {
        self.quoted(name, |out| {
            out.raw(const_hex::Buffer::<N, true>::new().format(bytes).as_bytes())
        })
    }

    pub fn written(&self) -> usize {
        self.out.len()
    }

    pub fn close(&mut self) {
        self.out.raw(b"}");
    }
}
