//! Runs a batch in rounds: read chunks attached, lend a hand detached, then deliver what is done.
//!
//! Rounds bound the memory in flight and how long the GIL is held, and let Ctrl-C through. Other
//! threads take up each chunk as soon as it is read, and work on while earlier ones are delivered.

use std::collections::VecDeque;

use pyo3::prelude::*;
use pyo3::types::PyList;

use super::Batch;
use crate::error::{Error, Result};
use crate::json::room;
use crate::parallel::{self, Crew};
use crate::py::args::Any;
use crate::py::call::{self, LARGE, guarded};

/// What may be in flight for each thread, up to `ROUND_THREADS` of them.
const ROUND: Load = Load { items: 1024, bytes: 4 << 20 };
const ROUND_THREADS: usize = 4;

/// A chunk has enough items to share an inversion widely, and few enough bytes to stay in cache.
const CHUNK: Load = Load { items: 256, bytes: 1 << 20 };

/// The kernels work on this many items at once.
const VECTOR: usize = 8;

/// To fill a vector or to keep each thread busy, large items may take this many rounds' bytes.
const OVERRUN: usize = 8;

/// Fewer small items than this cost less than starting a thread for them, or letting go of the GIL.
const WORTH_A_THREAD: usize = 4;

/// Smaller items spend little of their time on page faults.
const WORTH_ANNOUNCING: usize = 16 << 10;

#[derive(Clone, Copy, Default)]
struct Load {
    items: usize,
    bytes: usize,
}

/// What this thread keeps of a chunk that is in flight.
struct Receipt {
    /// One for each item: its refusal, or else it has a job in the chunk.
    refusals: Vec<Option<Error>>,
    bytes: usize,
}

type Workers<'s, 'e, Job, Done> = Crew<'s, 'e, Vec<Job>, Vec<Result<Done>>>;

pub struct Rounds<'b, 'py> {
    batch: &'b Batch<'py>,
    threads: usize,
    unread: std::ops::Range<usize>,
    in_flight: VecDeque<Receipt>,
    results: Bound<'py, PyList>,
}

impl<'b, 'py> Rounds<'b, 'py> {
    pub fn new(batch: &'b Batch<'py>) -> Self {
        let total = batch.items.len();
        let threads = if total > 1 { parallel::thread_count(batch.threads) } else { 1 };
        let results = PyList::empty(batch.py);
        Self { batch, threads, unread: 0..total, in_flight: VecDeque::new(), results }
    }

    pub fn run<Job: Send, Done: Send>(
        mut self,
        mut read: impl FnMut(usize, &Any<'py>) -> Result<(Job, usize)>,
        work: impl Fn(&mut [Job]) -> Result<Vec<Result<Done>>> + Sync,
        mut deliver: impl FnMut(usize, Done) -> PyResult<Any<'py>>,
    ) -> PyResult<Bound<'py, PyList>> {
        let work = |jobs: &mut Vec<Job>| if jobs.is_empty() { Ok(Vec::new()) } else { work(jobs) };
        parallel::with_crew(self.threads, work, |crew| {
            while !(self.unread.is_empty() && self.in_flight.is_empty()) {
                if let Err(error) = self.round(crew, &mut read, &mut deliver) {
                    let begun = crew.cancel();
                    if begun > 0 {
                        self.batch.py.detach(|| crew.finish(begun));
                    }
                    return Err(error);
                }
            }
            Ok(self.results)
        })
    }

    fn round<Job: Send, Done: Send>(
        &mut self,
        crew: &mut Workers<'_, '_, Job, Done>,
        read: &mut impl FnMut(usize, &Any<'py>) -> Result<(Job, usize)>,
        deliver: &mut impl FnMut(usize, Done) -> PyResult<Any<'py>>,
    ) -> PyResult<()> {
        let py = self.batch.py;
        while !self.unread.is_empty() && self.has_room() {
            let jobs = self.read_chunk(read)?;
            crew.give(jobs, self.unread.is_empty());
        }
        // Half of the chunks are left for the other threads, while this one delivers and reads.
        let (chunks, load) = (self.in_flight.len(), self.load());
        let wanted = if self.threads > 1 { chunks.div_ceil(2) } else { chunks };
        if chunks == 1 && self.results.is_empty() && !load.is_worth_a_thread() {
            crew.finish(wanted);
        } else {
            py.detach(|| crew.finish(wanted));
        }
        // Before anything is allocated: a finalizer that the collector runs would swallow Ctrl-C.
        py.check_signals()?;
        while let Some((_jobs, outcomes)) = crew.take() {
            self.deliver_chunk(outcomes?, deliver)?;
            py.check_signals()?;
        }
        Ok(())
    }

    fn load(&self) -> Load {
        self.in_flight.iter().fold(Load::default(), |sum, chunk| Load {
            items: sum.items + chunk.refusals.len(),
            bytes: sum.bytes + chunk.bytes,
        })
    }

    fn most_in_flight(&self) -> Load {
        let shares = self.threads.min(ROUND_THREADS);
        Load { items: ROUND.items * shares, bytes: ROUND.bytes * shares }
    }

    fn has_room(&self) -> bool {
        let (load, most) = (self.load(), self.most_in_flight());
        let all_are_busy = self.in_flight.len() >= 2 * self.threads - 1;
        load.items < most.items && load.bytes < most.bytes * if all_are_busy { 1 } else { OVERRUN }
    }

    /// On several threads, aims at four chunks for each, to even out their loads.
    fn items_in_a_chunk(&self) -> usize {
        if self.threads == 1 {
            return CHUNK.items;
        }
        let total = self.batch.items.len().min(self.most_in_flight().items);
        let whole_vectors = total.div_ceil(4 * self.threads).next_multiple_of(VECTOR);
        whole_vectors.min(total.div_ceil(self.threads)).min(CHUNK.items)
    }

    fn read_chunk<Job>(
        &mut self,
        read: &mut impl FnMut(usize, &Any<'py>) -> Result<(Job, usize)>,
    ) -> PyResult<Vec<Job>> {
        let most = Load { items: self.items_in_a_chunk(), bytes: ROUND.bytes * OVERRUN };
        let (mut jobs, mut refusals, mut bytes) = (Vec::new(), Vec::new(), 0);
        while let Some(index) = self.unread.next() {
            match guarded(|| read(index, self.batch.item(index))) {
                Ok((job, size)) => {
                    jobs.push(job);
                    refusals.push(None);
                    bytes += size;
                    if jobs.len() == 1 {
                        self.announce(size);
                    }
                }
                Err(error) if call::is_fatal(&error) => return Err(error.into()),
                Err(error) => {
                    refusals.push(Some(error));
                    // A refusal can have taken a second, and adds no bytes to the round.
                    self.batch.py.check_signals()?;
                    if !self.batch.return_exceptions {
                        self.unread = 0..0;
                    }
                }
            }
            let full = refusals.len() >= most.items
                || bytes
                    >= if jobs.len().is_multiple_of(VECTOR) { CHUNK.bytes } else { most.bytes };
            let items = refusals.len().min(self.unread.len());
            if full && (Load { items, bytes }).is_worth_a_thread() {
                break;
            }
        }
        self.in_flight.push_back(Receipt { refusals, bytes });
        Ok(jobs)
    }

    /// Announces the results to come, taking each to be about as large as an item of `size` bytes.
    fn announce(&self, size: usize) {
        if size >= WORTH_ANNOUNCING {
            room::announce(
                size.saturating_mul(self.batch.items.len() - self.results.len()) / 2 * 3,
            );
        }
    }

    fn deliver_chunk<Done>(
        &mut self,
        outcomes: Vec<Result<Done>>,
        deliver: &mut impl FnMut(usize, Done) -> PyResult<Any<'py>>,
    ) -> PyResult<()> {
        self.announce(self.in_flight[0].bytes / outcomes.len().max(1));
        let receipt = self.in_flight.pop_front().expect("each chunk has a receipt");
        let mut outcomes = outcomes.into_iter();
        for refusal in receipt.refusals {
            let index = self.results.len();
            let outcome = refusal.map_or_else(|| outcomes.next().expect("one for each job"), Err);
            self.results.append(match outcome {
                Ok(done) => deliver(index, done)?,
                Err(error) if self.batch.return_exceptions && !call::is_fatal(&error) => {
                    call::exception(&error, Some(index)).value(self.batch.py).clone().into_any()
                }
                Err(error) => return Err(call::exception(&error, Some(index))),
            })?;
        }
        Ok(())
    }
}

impl Load {
    fn is_worth_a_thread(self) -> bool {
        self.items >= WORTH_A_THREAD || self.bytes >= LARGE
    }
}
