//! Spots a small value that repeats its parts past the size limit, without expanding it.

use std::collections::HashMap;

use super::{MAX_DEPTH, Node, View};
use crate::error::{Error, Result};

/// Containers of fewer bytes are measured again each time, which costs less than keeping them.
const WORTH_KEEPING: usize = 256;

/// Refuses a value whose JSON surely has more than `limit` bytes. Nothing else in it is judged.
pub fn require_at_most(node: &impl Node, limit: usize) -> Result<()> {
    let mut measurer = Measurer { limit, known: HashMap::new() };
    // Parsed text repeats nothing, and its length has been checked.
    if node.identity().is_some() && measurer.least_size(node, 0).is_none() {
        return Err(too_large(limit));
    }
    Ok(())
}

#[cold]
pub(super) fn too_large(limit: usize) -> Error {
    Error::new("too_large", format!("more than {} MiB of JSON", limit >> 20))
}

struct Measurer {
    limit: usize,
    known: HashMap<Option<usize>, usize>,
}

impl Measurer {
    /// `None` as soon as it is past the limit.
    fn least_size<N: Node>(&mut self, node: &N, depth: usize) -> Option<usize> {
        match node.view() {
            View::Str(text) | View::BigInt(text) => return Some(text.len()),
            View::BrokenStr(text) => return Some(text.len()),
            View::Array | View::Object if depth < MAX_DEPTH => {}
            _ => return Some(1),
        }
        if let Some(&size) = self.known.get(&node.identity()) {
            return Some(size);
        }
        let mut parts = node.items().chain(node.entries().flat_map(<[N; 2]>::from));
        // Each part is followed by a comma, a colon or a bracket.
        let size = parts.try_fold(1, |sum, part| {
            Some(sum + self.least_size(&part, depth + 1)? + 1).filter(|&sum| sum <= self.limit)
        })?;
        if size >= WORTH_KEEPING {
            self.known.insert(node.identity(), size);
        }
        Some(size)
    }
}
