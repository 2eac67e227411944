//! Copies long strings, such as base64 images, straight into canonical JSON's final buffer.
//!
//! That buffer cannot grow, so its size is a bet that these strings need no escapes.

use std::mem::MaybeUninit;

use super::Node;
use crate::kernels::escape::copy_and_check;

/// A string that was left out, and its place in the outline.
pub struct Gap<N> {
    pub at: usize,
    pub string: N,
}

pub fn filled_size(outline: &[u8], gaps: &[Gap<impl Node>]) -> usize {
    outline.len() + gaps.iter().filter_map(|gap| Some(gap.string.text()?.len())).sum::<usize>()
}

/// Writes the outline with its strings. `Some` means that the bet held, and all of `out` is written.
pub fn fill(
    outline: &[u8],
    gaps: &[Gap<impl Node>],
    mut out: &mut [MaybeUninit<u8>],
) -> Option<()> {
    let mut done = 0;
    for gap in gaps {
        copy(&outline[done..gap.at], &mut out)?;
        let text = gap.string.text()?;
        copy_and_check(text.as_bytes(), out.split_off_mut(..text.len())?).then_some(())?;
        done = gap.at;
    }
    copy(&outline[done..], &mut out)?;
    out.is_empty().then_some(())
}

fn copy(bytes: &[u8], out: &mut &mut [MaybeUninit<u8>]) -> Option<()> {
    for (place, &byte) in out.split_off_mut(..bytes.len())?.iter_mut().zip(bytes) {
        place.write(byte);
    }
    Some(())
}
