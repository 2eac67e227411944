//! Spots a small value that repeats its parts past the size limit, without expanding it.

use std::collections::HashMap;

use super::{MAX_DEPTH, Node, View, room};
use crate::error::{Code, Error, Result};

/// Containers of fewer bytes are measured again each time, which costs less than keeping them.
const WORTH_KEEPING: usize = 256;

/// Refuses a value whose JSON surely has more than `limit` bytes. Nothing else in it is judged.
pub fn require_at_most<N: Node>(node: &N, limit: usize) -> Result<()> {
    let mut measurer = Measurer { limit, open: Vec::new(), known: HashMap::new() };
    // Parsed text repeats nothing, and its length has been checked.
    if N::CAN_REPEAT && measurer.least_size(node).is_none() {
        return Err(too_large(limit));
    }
    Ok(())
}

#[cold]
pub(super) fn too_large(limit: usize) -> Error {
    Error::new(Code::TooLarge, format!("more than {} MiB of JSON", limit >> 20))
}

struct Measurer {
    limit: usize,
    open: Vec<Option<usize>>,
    known: HashMap<usize, usize>,
}

impl Measurer {
    /// `None` as soon as it is past the limit.
    #[inline(never)]
    fn least_size<N: Node>(&mut self, node: &N) -> Option<usize> {
        if let Some(size) = self.at_a_glance(node) {
            return Some(size);
        }
        self.open.push(node.identity());
        let mut size = 1;
        for part in parts(node) {
            // Each part is followed by a comma, a colon or a bracket.
            size = Some(size + self.least_size(&part)? + 1).filter(|&size| size <= self.limit)?;
        }
        self.close(size);
        Some(size)
    }

    /// `None` for a container that has still to be measured.
    #[inline(never)]
    fn at_a_glance(&self, node: &impl Node) -> Option<usize> {
        let identity = node.identity();
        match node.view() {
            View::Str(text) | View::BigInt(text) => Some(text.len()),
            View::BrokenStr(text) => Some(text.len()),
            View::Array | View::Object if self.open.len() < MAX_DEPTH => {
                // A cycle is left for the writer to name.
                let cycle = identity.is_some() && self.open.contains(&identity);
                if cycle { Some(1) } else { self.known.get(&identity?).copied() }
            }
            _ => Some(1),
        }
    }

    #[inline(never)]
    fn close(&mut self, size: usize) {
        if let Some(identity) = self.open.pop().flatten().filter(|_| size >= WORTH_KEEPING) {
            self.known.try_reserve(1).unwrap_or_else(|_| room::exhausted());
            self.known.insert(identity, size);
        }
    }
}

/// On the heap, so that each level takes little of the stack.
#[inline(never)]
fn parts<N: Node>(node: &N) -> Box<dyn Iterator<Item = N> + '_> {
    Box::new(node.items().chain(node.entries().flat_map(<[N; 2]>::from)))
}
