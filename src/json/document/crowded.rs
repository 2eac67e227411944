//! Sorts the keys of objects with very many members, in a few bytes for each.
//!
//! The writer needs no memory for an object whose keys come in order. To sort one itself, it needs
//! several times the text of a short member.

use super::Document;
use crate::json::{key_order, room};

/// An object is crowded if it has more members than this.
pub const CROWDED: usize = 1024;

pub struct Crowded {
    /// For each crowded object, the places of its keys: sorted, and each once. `None` if a key has
    /// a lone surrogate.
    objects: Vec<Option<Vec<u32>>>,
    /// The last and the first place of each key that is repeated in such an object, in order.
    repeated: Vec<(u32, u32)>,
}

impl Crowded {
    pub fn sort(document: &Document<'_>) -> Self {
        let mut repeated = Vec::new();
        let sorted = |&object| sorted_keys(document, object, &mut repeated);
        let objects = room::collect(document.tape.crowded.iter().map(sorted));
        repeated.sort_unstable();
        Self { objects, repeated }
    }

    /// Where the key at `place` first stands in its object.
    pub fn first_place(&self, place: u32) -> u32 {
        let found = self.repeated.binary_search_by_key(&place, |&(last, _)| last);
        found.map_or(place, |at| self.repeated[at].1)
    }

    /// `number` counts the document's crowded objects.
    pub fn keys(&self, number: usize) -> Option<&[u32]> {
        self.objects[number].as_deref()
    }
}

fn sorted_keys(
    document: &Document<'_>,
    object: u32,
    repeated: &mut Vec<(u32, u32)>,
) -> Option<Vec<u32>> {
    // A key's tag is its distance from the object on the tape.
    let mask = key_order::tag_mask((document.tape.after(object) - object) as usize);
    let mut words = Vec::new();
    for (key, _) in document.value(object).members() {
        let tag = (key.place - object) as usize;
        room::push(&mut words, key_order::word(key.plain_text()?.as_bytes(), tag, mask));
    }
    let place = |word: u64| object + (word & mask) as u32;
    let text = |place| document.value(place).plain_text().unwrap_or_default().as_bytes();
    let distinct = key_order::sort(&mut words, mask, &|tag| text(object + tag as u32));
    let equal_keys = words.chunk_by(|&a, &b| !distinct && text(place(a)) == text(place(b)));
    Some(room::collect(equal_keys.map(|run| {
        // Of equal keys, the last one counts.
        let (first, last) = (place(run[0]), place(run[run.len() - 1]));
        if first != last {
            room::push(repeated, (last, first));
        }
        last
    })))
}
