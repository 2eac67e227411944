//! Where canonical JSON goes: into a buffer, or into a count of its bytes.

use std::cell::Cell;

use super::room;
use crate::kernels::escape;

/// A thread keeps its scratch buffer between calls while the buffer is no larger than this.
const KEPT_SCRATCH: usize = 4 << 20;

/// From this size on, a scratch buffer is handed over and not copied.
const HANDED_OVER: usize = 256 << 10;

pub trait Sink {
    fn written(&self) -> usize;
    fn raw(&mut self, bytes: &[u8]);
    fn escaped(&mut self, before: &[u8], text: &[u8], after: &[u8]);

    /// Says that at least this many bytes come next.
    fn expect(&mut self, _bytes: usize) {}
}

impl Sink for Vec<u8> {
    fn written(&self) -> usize {
        self.len()
    }

    #[inline]
    fn raw(&mut self, bytes: &[u8]) {
        room::reserve(self, bytes.len());
        self.extend_from_slice(bytes);
    }

    #[inline(always)]
    fn escaped(&mut self, before: &[u8], text: &[u8], after: &[u8]) {
        // At least what the kernel reserves, which would abort if it failed.
        room::reserve(self, before.len() + 6 * text.len() + after.len() + 256);
        escape::write_escaped(self, before, text, after);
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
}

thread_local!(static SCRATCH: Cell<Vec<u8>> = const { Cell::new(Vec::new()) });

/// Lends an empty buffer whose memory is already mapped and likely in cache.
pub fn with_scratch<T>(work: impl FnOnce(&mut Vec<u8>) -> T) -> T {
    let mut buffer = SCRATCH.take();
    buffer.clear();
    let result = work(&mut buffer);
    if buffer.capacity() <= KEPT_SCRATCH {
        SCRATCH.set(buffer);
    }
    result
}

/// What was written to a scratch buffer, in memory of its own.
pub fn keep(scratch: &mut Vec<u8>) -> Vec<u8> {
    if scratch.len() < HANDED_OVER {
        return room::copy(scratch);
    }
    scratch.shrink_to(scratch.len() + HANDED_OVER);
    std::mem::take(scratch)
}

/// Makes a large buffer that is done with the thread's scratch, so that its pages stay mapped.
pub fn give_back(buffer: Vec<u8>) {
    if (HANDED_OVER..=KEPT_SCRATCH).contains(&buffer.capacity()) {
        SCRATCH.set(buffer);
    }
}
