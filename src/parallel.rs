//! Works chunks on scoped threads while the caller prepares later ones and takes up earlier ones.
//!
//! No thread outlives its call, so a process may fork at any time.

use std::collections::{BTreeMap, VecDeque};
use std::num::NonZeroUsize;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, Scope};

use crate::error::Result;
use crate::json::room::recover;

/// How many threads to use: as asked, or one for each core that the process may run on.
pub fn thread_count(asked: Option<NonZeroUsize>) -> usize {
    asked.or_else(|| thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get)
}

/// Lends `lead` a crew of up to `threads`, its own thread included, that runs `work` on chunks.
pub fn with_crew<Chunk: Send, Done: Send, T>(
    threads: usize,
    work: impl Fn(&mut Chunk) -> Result<Done> + Sync,
    lead: impl FnOnce(&mut Crew<'_, '_, Chunk, Done>) -> T,
) -> T {
    let state = State { waiting: VecDeque::new(), finished: BTreeMap::new(), closed: false };
    let shared = Shared { work: &work, state: Mutex::new(state), changed: Condvar::new() };
    thread::scope(|scope| {
        lead(&mut Crew { scope, shared: &shared, unhired: threads - 1, given: 0, taken: 0 })
    })
}

struct Shared<'w, Chunk, Done> {
    work: &'w (dyn Fn(&mut Chunk) -> Result<Done> + Sync),
    state: Mutex<State<Chunk, Done>>,
    changed: Condvar,
}

/// Chunks are numbered as they are given.
struct State<Chunk, Done> {
    waiting: VecDeque<(usize, Chunk)>,
    finished: BTreeMap<usize, (Chunk, Result<Done>)>,
    /// No more chunks will come.
    closed: bool,
}

impl<Chunk, Done> Shared<'_, Chunk, Done> {
    fn lock(&self) -> MutexGuard<'_, State<Chunk, Done>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Works the chunks that wait, or sleeps while there are none, until `enough` holds.
    fn work_until(&self, enough: impl Fn(&State<Chunk, Done>) -> bool) {
        let mut state = self.lock();
        while !enough(&state) {
            let Some((number, mut chunk)) = state.waiting.pop_front() else {
                state = self.changed.wait(state).unwrap_or_else(PoisonError::into_inner);
                continue;
            };
            drop(state);
            let done = recover(|| (self.work)(&mut chunk));
            state = self.lock();
            state.finished.insert(number, (chunk, done));
            self.changed.notify_all();
        }
    }
}

pub struct Crew<'scope, 'env, Chunk, Done> {
    scope: &'scope Scope<'scope, 'env>,
    shared: &'env Shared<'env, Chunk, Done>,
    unhired: usize,
    given: usize,
    taken: usize,
}

impl<Chunk: Send, Done: Send> Crew<'_, '_, Chunk, Done> {
    /// Queues a chunk. Each but the last starts a thread, until the crew is full.
    pub fn give(&mut self, chunk: Chunk, last: bool) {
        let shared = self.shared;
        let mut state = shared.lock();
        state.waiting.push_back((self.given, chunk));
        state.closed = last;
        drop(state);
        shared.changed.notify_all();
        self.given += 1;
        if !last && self.unhired > 0 {
            let help = || shared.work_until(|state| state.closed && state.waiting.is_empty());
            // A thread that the system refuses leaves its share to the others.
            let hired = thread::Builder::new().spawn_scoped(self.scope, help).is_ok();
            self.unhired = if hired { self.unhired - 1 } else { 0 };
        }
    }

    /// Lends a hand until the next `count` chunks to take are finished.
    pub fn finish(&self, count: usize) {
        let wanted = self.taken..self.taken + count;
        self.shared.work_until(|state| state.finished.range(wanted.clone()).count() == count);
    }

    /// The oldest chunk and its outcome, if it is finished.
    pub fn take(&mut self) -> Option<(Chunk, Result<Done>)> {
        let finished = self.shared.lock().finished.remove(&self.taken)?;
        self.taken += 1;
        Some(finished)
    }

    /// Gives up the chunks that no thread has begun, and returns how many are left to take.
    pub fn cancel(&mut self) -> usize {
        self.given -= self.close().len();
        self.given - self.taken
    }
}

impl<Chunk, Done> Crew<'_, '_, Chunk, Done> {
    fn close(&self) -> VecDeque<(usize, Chunk)> {
        let mut state = self.shared.lock();
        state.closed = true;
        self.shared.changed.notify_all();
        std::mem::take(&mut state.waiting)
    }
}

/// The threads are joined next, and must not wait for more.
impl<Chunk, Done> Drop for Crew<'_, '_, Chunk, Done> {
    fn drop(&mut self) {
        self.close();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;
    use crate::error::Code;
    use crate::json::room;

    #[test]
    fn chunks_come_back_in_the_order_they_were_given() {
        for (total, threads) in [(1, 1), (9, 1), (1, 4), (9, 2), (500, 3), (500, 64)] {
            let double = |number: &mut usize| Ok(*number * 2);
            let doubled = with_crew(threads, double, |crew| {
                let mut doubled = Vec::new();
                for number in 0..total {
                    crew.give(number, number + 1 == total);
                    doubled.extend(crew.take().map(|(_, done)| done.unwrap()));
                }
                crew.finish(total - doubled.len());
                doubled.extend(std::iter::from_fn(|| crew.take()).map(|(_, done)| done.unwrap()));
                doubled
            });
            assert!(doubled.into_iter().eq((0..total).map(|number| number * 2)));
        }
    }

    #[test]
    fn a_chunk_is_worked_while_the_lead_does_something_else() {
        let both = Barrier::new(2);
        let meet = |_: &mut ()| Ok(both.wait());
        with_crew(2, meet, |crew| {
            crew.give((), false);
            both.wait();
            assert_eq!(crew.cancel(), 1);
        });
    }

    #[test]
    fn work_that_unwinds_on_another_thread_is_an_error() {
        let fail = |_: &mut ()| -> Result<()> { room::exhausted() };
        with_crew(2, fail, |crew| {
            (0..8).for_each(|number| crew.give((), number == 7));
            crew.finish(8);
            let codes =
                std::iter::from_fn(|| crew.take()).map(|(_, done)| done.unwrap_err().code());
            assert!(codes.eq([Code::OutOfMemory; 8]));
        });
    }
}
