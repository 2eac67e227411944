//! Writes the usual object, whose keys are distinct strings. Any other is left to `level`.

use arrayvec::ArrayVec;

use super::{Writer, place};
use crate::error::Result;
use crate::json::document::CROWDED;
use crate::json::{KeyOrder, Node, Sink, key_order, room};

/// An object with up to this many members is arranged on the stack.
const FEW: usize = 8;

/// An object with more members. The next one reuses its memory, and its order too if it has the
/// same keys, as the records of a list do.
pub struct Wide<N> {
    entries: Vec<(N, N)>,
    order: Vec<u64>,
    sorted: bool,
}

impl<N: Node> Wide<N> {
    pub fn new() -> Self {
        Self { entries: Vec::new(), order: Vec::new(), sorted: false }
    }

    #[inline(never)]
    fn arrange(&mut self, object: &N, sort: bool) -> Option<()> {
        let (mut count, mut same_keys) = (0, self.sorted == sort);
        let entries = object.entries();
        let more = entries.size_hint().0.max(4 * FEW).saturating_sub(self.entries.len());
        room::reserve(&mut self.entries, more);
        for (key, value) in entries {
            let text = key.borrowed_text()?;
            if let Some(entry) = self.entries.get_mut(count) {
                let same = |earlier: &str| std::ptr::eq(earlier, text) || earlier == text;
                same_keys = same_keys && entry.0.borrowed_text().is_some_and(same);
                *entry = (key, value);
            } else if N::CAN_REPEAT || count < CROWDED {
                room::push(&mut self.entries, (key, value));
            } else {
                // Parsed text has sorted these already, in far less memory.
                return None;
            }
            count += 1;
        }
        self.entries.truncate(count);
        if !same_keys || count != self.order.len() {
            self.order.clear();
            room::reserve(&mut self.order, count);
            self.sorted = sort;
            let mask = key_order::tag_mask(count);
            if sort || !N::DISTINCT_KEYS {
                self.order.extend(self.entries.iter().enumerate().map(|(index, (key, _))| {
                    key_order::word(key.borrowed_text().unwrap_or_default().as_bytes(), index, mask)
                }));
                sort_keys(&self.entries, &mut self.order).then_some(())?;
            }
            if !sort {
                self.order.clear();
                self.order.extend(0..count as u64);
            }
        }
        (sort || in_given_order(&self.entries)).then_some(())
    }
}

/// Sorts words whose tags are indices of `entries`. Says whether all keys differ.
#[inline]
fn sort_keys<N: Node>(entries: &[(N, N)], words: &mut [u64]) -> bool {
    let key = |index: usize| entries[index].0.borrowed_text().unwrap_or_default().as_bytes();
    key_order::sort(words, key_order::tag_mask(entries.len()), &key)
}

/// A crowded object's entries come sorted, and may be few if its keys repeat.
#[inline(always)]
fn in_given_order<N: Node>(entries: &[(N, N)]) -> bool {
    N::DISTINCT_KEYS || entries.is_sorted_by_key(|(key, _)| key.place_in_text())
}

impl<S: Sink, N: Node> Writer<'_, '_, S, N> {
    #[inline(never)]
    pub(super) fn object(&mut self, node: &N) -> Result<()> {
        if self.is_deep() {
            return self.any_container(node);
        }
        let entries = node.entries();
        if entries.size_hint().0 > FEW {
            return self.wide_object(node);
        }
        let (mut few, mut order, mut ties) = (ArrayVec::<_, FEW>::new(), [0; FEW], false);
        let (mask, sorts) = (key_order::tag_mask(FEW), self.sorting || !N::DISTINCT_KEYS);
        for (index, (key, value)) in entries.enumerate() {
            let Some(text) = key.borrowed_text() else { return self.any_container(node) };
            if index == FEW {
                return self.wide_object(node);
            }
            if sorts {
                let word = key_order::word(text.as_bytes(), index, mask);
                ties |= key_order::insert(&mut order[..=index], word, mask);
            }
            few.push((key, value));
        }
        if ties && !sort_keys(&few, &mut order[..few.len()]) {
            return self.any_container(node);
        }
        if !self.sorting {
            if !in_given_order(&few) {
                return self.any_container(node);
            }
            order = std::array::from_fn(|index| index as u64);
        }
        self.members(node, &few, &order[..few.len()], mask)
    }

    #[inline(never)]
    fn wide_object(&mut self, node: &N) -> Result<()> {
        let mut wide = std::mem::replace(&mut self.wide, Wide::new());
        if wide.arrange(node, self.sorting).is_none() {
            drop(wide);
            return self.any_container(node);
        }
        self.members(node, &wide.entries, &wide.order, key_order::tag_mask(wide.order.len()))?;
        self.wide = wide;
        Ok(())
    }

    /// The bits of `order` under `mask` are indices of `entries`.
    #[inline(always)]
    fn members(&mut self, node: &N, entries: &[(N, N)], order: &[u64], mask: u64) -> Result<()> {
        self.enter(node)?;
        self.sink.raw(b"{");
        let decides_order = self.open.len() == 1 && matches!(self.order, KeyOrder::GivenUnder(_));
        let keys_matter = decides_order || self.watch.is_some();
        for word in order {
            let (key, value) = &entries[(word & mask) as usize];
            let key = key.borrowed_text().expect("the keys were arranged");
            self.key(key)?;
            let failed = move |error| place(error, move |error| error.at(key));
            if keys_matter {
                self.begin_member(key, value).map_err(failed)?;
            }
            self.value(value).map_err(failed)?;
        }
        self.leave(b'}', order.len());
        Ok(())
    }
}
