//! Where canonical JSON goes: into a buffer, or into a count of its bytes.

use std::cell::{Cell, RefCell};

use super::room;
pub use crate::kernels::append::Piece;
use crate::kernels::{append, escape};

/// A thread keeps a scratch buffer between calls if it is no larger than this.
const KEPT_SCRATCH: usize = 4 << 20;

/// The most bytes in the further buffers that a thread keeps, for the large orders of a batch.
const KEPT_SPARES: usize = 16 << 20;

/// From this size on, a scratch buffer is handed over and not copied.
const HANDED_OVER: usize = 256 << 10;

pub trait Sink {
    fn written(&self) -> usize;
    fn raw(&mut self, bytes: &[u8]);

    /// The writer passes each key and string of up to 20 bytes through here, and in one piece.
    fn escaped(&mut self, before: &[u8], text: &[u8], after: &[u8]);

    /// Appends the parts of a number, or a literal.
    fn pieces<const N: usize>(&mut self, pieces: [Piece; N]);

    /// Appends what `next` gives, for a short while at most, and returns how many pieces that was.
    fn run(&mut self, next: impl FnMut() -> Option<Piece>) -> usize;

    /// Appends zmij's text for a finite number.
    fn float(&mut self, number: f64);

    /// Takes back the last byte.
    fn retract(&mut self);

    /// Says that at least this many bytes come next.
    fn expect(&mut self, _bytes: usize) {}
}

impl Sink for Vec<u8> {
    #[inline(always)]
    fn written(&self) -> usize {
        self.len()
    }

    #[inline(always)]
    fn raw(&mut self, bytes: &[u8]) {
        room::reserve(self, bytes.len());
        self.extend_from_slice(bytes);
    }

    #[inline(always)]
    fn escaped(&mut self, before: &[u8], text: &[u8], after: &[u8]) {
        escape::write_escaped(self, [before, text, after], room::reserve);
    }

    #[inline(always)]
    fn pieces<const N: usize>(&mut self, pieces: [Piece; N]) {
        room::reserve(self, 8 * N);
        append::pieces(self, pieces);
    }

    #[inline(always)]
    fn run(&mut self, next: impl FnMut() -> Option<Piece>) -> usize {
        room::reserve(self, 8 * append::RUN);
        append::run(self, next)
    }

    #[inline(always)]
    fn float(&mut self, number: f64) {
        room::reserve(self, append::FLOAT);
        append::float(self, number);
    }

    #[inline(always)]
    fn retract(&mut self) {
        self.pop();
    }

    fn expect(&mut self, bytes: usize) {
        if self.capacity() - self.len() < bytes {
            // With room to spare, so that the escapes and what follows seldom move the buffer.
            room::reserve(self, bytes + HANDED_OVER / 2);
            room::map_pages(&mut self.spare_capacity_mut()[..bytes]);
        }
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

    #[inline(always)]
    fn escaped(&mut self, before: &[u8], text: &[u8], after: &[u8]) {
        self.0 += before.len() + escape::escaped_len(text) + after.len();
    }

    #[inline(always)]
    fn pieces<const N: usize>(&mut self, pieces: [Piece; N]) {
        self.0 += pieces.iter().map(|(_, len)| len).sum::<usize>();
    }

    #[inline(always)]
    fn run(&mut self, next: impl FnMut() -> Option<Piece>) -> usize {
        std::iter::from_fn(next).take(append::RUN).inspect(|(_, len)| self.0 += len).count()
    }

    #[inline(always)]
    fn float(&mut self, number: f64) {
        self.0 += zmij::Buffer::new().format_finite(number).len();
    }

    #[inline(always)]
    fn retract(&mut self) {
        self.0 -= 1;
    }
}

thread_local! {
    static SCRATCH: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
    static SPARES: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) };
}

/// Lends an empty buffer whose memory is already mapped and likely in cache.
#[inline]
pub fn with_scratch<T>(work: impl FnOnce(&mut Vec<u8>) -> T) -> T {
    SCRATCH.with(|scratch| {
        let mut buffer = scratch.take();
        if buffer.capacity() == 0 {
            buffer = SPARES.with_borrow_mut(Vec::pop).unwrap_or_default();
        }
        buffer.clear();
        let result = work(&mut buffer);
        if buffer.capacity() <= KEPT_SCRATCH {
            scratch.set(buffer);
        }
        result
    })
}

/// What was written to a scratch buffer, in memory of its own.
pub fn keep(scratch: &mut Vec<u8>) -> Vec<u8> {
    if scratch.len() < HANDED_OVER {
        return room::copy(scratch);
    }
    // A buffer that is nearly full keeps its size, so that the next order can use all its pages.
    if scratch.capacity() > KEPT_SCRATCH.min(2 * scratch.len()) {
        scratch.shrink_to(scratch.len() + HANDED_OVER);
    }
    std::mem::take(scratch)
}

/// Keeps a large buffer that is done with as a later scratch, so that its pages stay mapped.
pub fn give_back(buffer: Vec<u8>) {
    if (HANDED_OVER..=KEPT_SCRATCH).contains(&buffer.capacity()) {
        SPARES.with_borrow_mut(|spares| {
            if spares.iter().chain([&buffer]).map(Vec::capacity).sum::<usize>() <= KEPT_SPARES {
                spares.push(buffer);
            }
        });
    }
}
