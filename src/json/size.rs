//! Spots a small value that repeats its parts past the size limit, without expanding it.

use std::collections::HashMap;

use super::{MAX_DEPTH, Node, View};
use crate::error::{Code, Error, Result};

/// Containers of fewer bytes are measured again each time, which costs less than keeping them.
const WORTH_KEEPING: usize = 256;

/// Refuses a value whose JSON surely has more than `limit` bytes. Nothing else in it is judged.
pub fn require_at_most(node: &impl Node, limit: usize) -> Result<()> {
    let mut measurer = Measurer { limit, open: Vec::new(), known: HashMap::new() };
    // Parsed text repeats nothing, and its length has been checked.
    if node.identity().is_some() && measurer.least_size(node).is_none() {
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
    known: HashMap<Option<usize>, usize>,
}

impl Measurer {
    /// `None` as soon as it is past the limit.
    fn least_size<N: Node>(&mut self, node: &N) -> Option<usize> {
        let (identity, depth) = (node.identity(), self.open.len());
        match node.view() {
            View::Str(text) | View::BigInt(text) => return Some(text.len()),
            View::BrokenStr(text) => return Some(text.len()),
            // A cycle is left for the writer to name.
            View::Array | View::Object if depth < MAX_DEPTH && !self.open.contains(&identity) => {}
            _ => return Some(1),
        }
        if let Some(&size) = self.known.get(&identity) {
            return Some(size);
        }
        self.open.push(identity);
        let mut parts = node.items().chain(node.entries().flat_map(<[N; 2]>::from));
        // Each part is followed by a comma, a colon or a bracket.
        let size = parts.try_fold(1, |sum, part| {
            Some(sum + self.least_size(&part)? + 1).filter(|&sum| sum <= self.limit)
        })?;
        self.open.pop();
        if size >= WORTH_KEEPING {
            self.known.insert(identity, size);
        }
        Some(size)
    }
}
