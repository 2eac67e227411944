//! Sorts the keys of objects with very many members, in a few bytes for each.
//!
//! The writer needs no memory for an object whose keys come in order. To sort one itself, it needs
//! over ten times the text of a short member.

use super::{Document, unescape};
use crate::json::{Node, room};

/// An object is crowded if it has more members than this.
pub const MEMBERS: usize = 1024;

#[derive(Default)]
pub struct Crowded {
    /// The place of each crowded object, in order, and those of its keys: sorted, and each once.
    objects: Vec<(u32, Vec<u32>)>,
    /// The last and the first place of each key that is repeated in such an object, in order.
    repeated: Vec<(u32, u32)>,
}

impl Crowded {
    pub fn sort(document: &Document<'_>, mut objects: Vec<u32>) -> Self {
        objects.sort_unstable();
        let mut repeated = Vec::new();
        let sorted = |object| Some((object, sorted_keys(document, object, &mut repeated)?));
        let objects = room::collect(objects.into_iter().filter_map(sorted));
        repeated.sort_unstable();
        Self { objects, repeated }
    }

    /// Where the key at `place` first stands in its object.
    pub fn first_place(&self, place: u32) -> u32 {
        let found = self.repeated.binary_search_by_key(&place, |&(last, _)| last);
        found.map_or(place, |at| self.repeated[at].1)
    }

    #[inline]
    pub fn keys(&self, object: u32) -> Option<&[u32]> {
        let at = self.objects.binary_search_by_key(&object, |(place, _)| *place).ok()?;
        Some(&self.objects[at].1)
    }
}

/// `None` if a key has a lone surrogate, since such keys cannot be told apart.
fn sorted_keys(
    document: &Document<'_>,
    object: u32,
    repeated: &mut Vec<(u32, u32)>,
) -> Option<Vec<u32>> {
    // A key is its place and, if it has escapes, the number from 1 of its text in `unescaped`.
    let (mut keys, mut unescaped, mut ends) = (Vec::new(), String::new(), vec![0]);
    for (key, _) in document.value(object).entries() {
        if key.borrowed_text().is_some() {
            room::push(&mut keys, [key.place, 0]);
        } else {
            unescape::append(&mut unescaped, key.spelling()).then_some(())?;
            room::push(&mut keys, [key.place, ends.len() as u32]);
            room::push(&mut ends, unescaped.len() as u32);
        }
    }
    let text = |&[place, number]: &[u32; 2]| match number as usize {
        0 => &document.text.as_bytes()[document.tape.string(place)],
        number => &unescaped.as_bytes()[ends[number - 1] as usize..ends[number] as usize],
    };
    // Of equal keys the last one counts, so it is put first.
    keys.sort_unstable_by(|a, b| text(a).cmp(text(b)).then(b[0].cmp(&a[0])));
    keys.dedup_by(|earlier, last| {
        let equal = text(earlier) == text(last);
        if equal {
            repeated.pop_if(|(noted, _)| *noted == last[0]);
            room::push(repeated, (last[0], earlier[0]));
        }
        equal
    });
    // The places move to the front of the same memory.
    let (count, mut places) = (keys.len(), keys.into_flattened());
    (0..count).for_each(|at| places[at] = places[2 * at]);
    places.truncate(count);
    places.shrink_to_fit();
    Some(places)
}
