//! Writes any array or object, with its state on the heap.
//!
//! A level then takes a few words of the stack, so the deepest value fits that of a small thread.

use super::{Writer, place};
use crate::error::{Error, Result};
use crate::json::{Node, Sink, key_order};

/// A value, with its key if it is in an object.
type Part<N> = (Option<N>, N);

struct Level<'n, N> {
    brackets: &'static [u8; 2],
    rest: Box<dyn Iterator<Item = Part<N>> + 'n>,
    /// The part that is being written, and its index.
    current: Option<(usize, Part<N>)>,
}

impl<N: Node> Level<'_, N> {
    #[cold]
    #[inline(never)]
    fn place(&self, error: Error) -> Error {
        place(error, |error| match &self.current {
            Some((_, (Some(key), _))) => error.at(&key_order::text(key)),
            Some((index, _)) => error.at_index(*index),
            None => error,
        })
    }
}

impl<S: Sink, N: Node> Writer<'_, '_, S, N> {
    #[inline(never)]
    pub(super) fn any_container(&mut self, node: &N) -> Result<()> {
        let mut level = self.open_level(node)?;
        while self.write_up_to_a_container(&mut level).map_err(|error| level.place(error))? {
            let (_, (_, inner)) = level.current.as_ref().expect("a container was reached");
            self.any_container(inner).map_err(|error| level.place(error))?;
        }
        Ok(())
    }

    #[inline(never)]
    fn open_level<'n>(&mut self, node: &'n N) -> Result<Box<Level<'n, N>>> {
        self.enter(node)?;
        let keyed = |(key, value)| (Some(key), value);
        let (brackets, rest): (_, Box<dyn Iterator<Item = _>>) = if node.is_array() {
            (b"[]", Box::new(node.items().map(|item| (None, item))))
        } else if self.sorting && key_order::is_sorted(node) {
            (b"{}", Box::new(node.entries().map(keyed)))
        } else {
            (b"{}", Box::new(key_order::arranged(node, self.sorting)?.map(keyed)))
        };
        self.sink.raw(&brackets[..1]);
        Ok(Box::new(Level { brackets, rest, current: None }))
    }

    /// Says whether it stopped at a deep part that is a container. If not, the level is closed.
    #[inline(never)]
    fn write_up_to_a_container(&mut self, level: &mut Level<'_, N>) -> Result<bool> {
        self.room_for(0)?;
        for part in &mut level.rest {
            let index = level.current.as_ref().map_or(0, |(index, _)| index + 1);
            let (_, (key, value)) = level.current.insert((index, part));
            if let Some(key) = key {
                let key = key_order::text(key);
                self.key(&key)?;
                self.begin_member(&key, value)?;
            }
            if self.is_deep() && (value.is_array() || value.is_object()) {
                return Ok(true);
            }
            self.value_apart(value)?;
        }
        self.leave(level.brackets[1], level.current.as_ref().map_or(0, |(index, _)| index + 1));
        Ok(false)
    }
}
