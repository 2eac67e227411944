//! Keeps a table for each of the public keys that are used most.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

/// A table costs less than it saves over this many uses.
pub const USES_BEFORE_A_TABLE: usize = 32;

/// A table takes up to 165 KB.
const MOST_TABLES: usize = 64;

/// A key is forgotten once it has sat out a whole period of this many uses.
const PERIOD: usize = 8192;

/// A newcomer never takes the table of a key that is in use. Visits to more keys than there are
/// tables therefore build none in vain, whatever their order.
///
/// Nobody waits for the lock, which a fork could have left held: a miss only costs speed.
pub struct Shelf<K, T>(Mutex<Keys<K, T>>);

struct Keys<K, T> {
    all: BTreeMap<K, Seen<T>>,
    tables: usize,
    uses_in_period: usize,
}

struct Seen<T> {
    uses: usize,
    in_period: bool,
    table: Option<Arc<T>>,
}

impl<K: Ord + Copy, T> Shelf<K, T> {
    pub const fn new() -> Self {
        Self(Mutex::new(Keys { all: BTreeMap::new(), tables: 0, uses_in_period: 0 }))
    }

    /// Counts `uses` of `key`, and gives its table, which `make` builds once the key has earned
    /// one. If `make` gives none, the key starts to earn again.
    pub fn table(&self, key: &K, uses: usize, make: impl FnOnce() -> Option<T>) -> Option<Arc<T>> {
        {
            let mut keys = self.0.try_lock().ok()?;
            keys.pass(uses);
            let full = keys.tables == MOST_TABLES;
            let seen =
                keys.all.entry(*key).or_insert(Seen { uses: 0, in_period: true, table: None });
            (seen.uses, seen.in_period) = (seen.uses.saturating_add(uses), true);
            if seen.table.is_some() || full || seen.uses < USES_BEFORE_A_TABLE {
                return seen.table.clone();
            }
            seen.uses = 0;
        }
        let table = Arc::new(make()?);
        if let Ok(mut keys) = self.0.try_lock()
            && keys.tables < MOST_TABLES
        {
            let seen = Seen { uses: 0, in_period: true, table: Some(Arc::clone(&table)) };
            let earlier = keys.all.insert(*key, seen).and_then(|seen| seen.table);
            keys.tables += usize::from(earlier.is_none());
        }
        Some(table)
    }
}

impl<K: Ord, T> Keys<K, T> {
    fn pass(&mut self, uses: usize) {
        if self.uses_in_period >= PERIOD {
            self.all.retain(|_, seen| std::mem::take(&mut seen.in_period));
            self.tables = self.all.values().filter(|seen| seen.table.is_some()).count();
            self.uses_in_period = 0;
        }
        self.uses_in_period += uses;
    }
}

/// For each key, the places of the items that have it, in their order.
pub fn places_by_key<T, K: Ord>(items: &[T], key: impl Fn(&T) -> K) -> Vec<Vec<usize>> {
    let mut places = Vec::from_iter(0..items.len());
    places.sort_by_key(|&place| key(&items[place]));
    places.chunk_by(|&a, &b| key(&items[a]) == key(&items[b])).map(<[_]>::to_vec).collect()
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn visits_to_many_keys_build_each_table_once_and_idle_keys_give_way() {
        let (shelf, built) = (Shelf::new(), Cell::new(0));
        let visit = |keys: std::ops::Range<usize>| {
            let make = |key| Some(key).inspect(|_| built.set(built.get() + 1));
            let has_its_own = |&key: &usize| {
                shelf
                    .table(&key, 4, || make(key))
                    .inspect(|table| assert_eq!(**table, key))
                    .is_some()
            };
            keys.filter(has_its_own).count()
        };
        let tables = Vec::from_iter((0..100).map(|_| visit(0..200)));
        assert_eq!((&tables[6..8], tables[99], built.get()), (&[0, 64][..], 64, 64));
        let tables = Vec::from_iter((0..500).map(|_| visit(200..210)));
        assert_eq!((tables[499], built.get()), (10, 74));
        assert_eq!(shelf.0.lock().unwrap().all.len(), 10);
    }

    #[test]
    fn a_lock_that_stays_held_only_withholds_the_tables() {
        let shelf = Shelf::new();
        assert!(shelf.table(&1, USES_BEFORE_A_TABLE, || Some(())).is_some());
        std::mem::forget(shelf.0.lock());
        assert!(shelf.table(&1, 1, || Some(())).is_none());
    }
}
