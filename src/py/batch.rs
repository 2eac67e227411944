//! Runs a batch in rounds: read some items attached, work on all cores detached, then deliver.
//!
//! Rounds bound the memory in flight and how long the GIL is held, and let Ctrl-C through.

use std::num::NonZeroUsize;

use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyMemoryError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyBytes, PyList, PyMemoryView, PyString, PyTuple};

use super::args::{self, Any, Arg, not_ours, optional};
use super::call::{self, LARGE, guarded, imports};
use super::node::snapshot;
use crate::error::{Error, Result};
use crate::parallel;

/// A round's share for each thread, up to `ROUND_THREADS` of them.
const ROUND_ITEMS: usize = 1024;
const ROUND_BYTES: usize = 4 << 20;
const ROUND_THREADS: usize = 4;

/// A round runs over its bytes, up to this many times, to fill the last vector of eight jobs.
const OVERRUN: usize = 8;

/// Fewer small items than this cost less than starting a thread for them.
const WORTH_A_THREAD: usize = 4;

const MOST_THREADS: usize = 1024;

pub struct Batch<'py> {
    py: Python<'py>,
    items: Vec<Bound<'py, PyAny>>,
    threads: Option<NonZeroUsize>,
    return_exceptions: bool,
}

/// A keyword of a batch call: one value for all items, or a list with one for each.
pub enum Each<'py> {
    Same(Option<Bound<'py, PyAny>>),
    Own(Vec<Bound<'py, PyAny>>),
}

impl<'py> Each<'py> {
    pub fn at(&self, index: usize) -> Arg<'_, 'py> {
        match self {
            Self::Same(value) => value.as_ref(),
            Self::Own(values) => Some(&values[index]).filter(|value| !value.is_none()),
        }
    }

    /// The value for one item, which must be of one of our classes.
    pub fn instance<T: pyo3::PyClass>(&self, index: usize, name: &str) -> Result<&Bound<'py, T>> {
        let value = match self {
            Self::Same(value) => value.as_ref(),
            Self::Own(values) => Some(&values[index]),
        };
        let value = value.ok_or_else(|| Error::field(name, "is missing"))?;
        value.cast().map_err(|_| not_ours::<T>(name, value))
    }
}

impl<'py> Batch<'py> {
    pub fn new(
        name: &str,
        items: &Bound<'py, PyAny>,
        threads: Arg<'_, 'py>,
        return_exceptions: bool,
    ) -> PyResult<Self> {
        let (py, items) = (items.py(), gather(name, items)?);
        let threads = optional("threads", threads, |field| field.int(1..=MOST_THREADS))?;
        Ok(Self { py, items, threads: threads.and_then(NonZeroUsize::new), return_exceptions })
    }

    pub fn each(&self, name: &str, value: Arg<'_, 'py>) -> PyResult<Each<'py>> {
        let many = |value: &&Bound<'_, PyAny>| {
            value.is_instance_of::<PyList>() || value.is_instance_of::<PyTuple>()
        };
        let Some(values) = value.filter(many) else { return Ok(Each::Same(value.cloned())) };
        let values: Vec<_> = values.try_iter()?.collect::<PyResult<_>>()?;
        if values.len() != self.items.len() {
            let reason = format!("has {} values for {} items", values.len(), self.items.len());
            return Err(Error::field(name, reason).into());
        }
        Ok(Each::Own(values))
    }

    pub fn item(&self, index: usize) -> &Bound<'py, PyAny> {
        &self.items[index]
    }

    /// `read` makes an item's job and says how many bytes it holds. `work` gives one outcome for
    /// each job of a chunk; if it fails as a whole, so does the batch.
    pub fn run<Job: Send, Done: Send>(
        &self,
        mut read: impl FnMut(usize, &Bound<'py, PyAny>) -> Result<(Job, usize)>,
        work: impl Fn(&mut [Job]) -> Result<Vec<Result<Done>>> + Sync,
        mut deliver: impl FnMut(usize, Done) -> PyResult<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyList>> {
        let py = self.py;
        let threads = if self.items.len() > 1 { parallel::thread_count(self.threads) } else { 1 };
        let shares = threads.min(ROUND_THREADS);
        let results = PyList::empty(py);
        let mut waiting = self.items.iter().enumerate().peekable();
        while waiting.peek().is_some() {
            let (mut jobs, mut refusals, mut bytes) = (Vec::new(), Vec::new(), 0);
            while refusals.len() < ROUND_ITEMS * shares
                && bytes < most_bytes(jobs.len(), shares)
                && let Some((index, item)) = waiting.next()
            {
                match guarded(|| read(index, item)) {
                    Ok((job, size)) => {
                        jobs.push(job);
                        refusals.push(None);
                        bytes += size;
                    }
                    Err(error) if call::is_fatal(&error) => return Err(error.into()),
                    Err(error) => {
                        refusals.push(Some(error));
                        // A refusal can have taken a second, and adds no bytes to the round.
                        py.check_signals()?;
                        if !self.return_exceptions {
                            break;
                        }
                    }
                }
            }
            let useful = threads.min((jobs.len() / WORTH_A_THREAD).max(bytes / LARGE));
            let size = if jobs.len() > WORTH_A_THREAD { LARGE } else { bytes };
            let chunks = || Ok(parallel::map_chunks(&mut jobs, useful, |chunk| vec![work(chunk)]));
            let chunks: Result<Vec<_>> = call::run(py, size, chunks)?.into_iter().collect();
            // Before anything is allocated: a finalizer that the collector runs would swallow Ctrl-C.
            py.check_signals()?;
            let mut outcomes = chunks?.into_iter().flatten();
            for outcome in refusals
                .into_iter()
                .filter_map(|refusal| refusal.map(Err).or_else(|| outcomes.next()))
            {
                let index = results.len();
                match outcome {
                    Ok(done) => results.append(deliver(index, done)?)?,
                    Err(error) if self.return_exceptions && !call::is_fatal(&error) => {
                        results.append(call::exception(&error, Some(index)).into_value(py))?
                    }
                    Err(error) => return Err(call::exception(&error, Some(index))),
                }
            }
            py.check_signals()?;
        }
        Ok(results)
    }
}

/// The items of a batch. Any but those of a list are copied as they come, since a generator may
/// change one and yield it again.
fn gather<'py>(name: &str, items: &Any<'py>) -> PyResult<Vec<Any<'py>>> {
    let listed = items.is_exact_instance_of::<PyList>() || items.is_exact_instance_of::<PyTuple>();
    let single = !listed
        && (items.is_instance_of::<PyString>()
            || items.is_instance_of::<PyBytes>()
            || items.is_instance_of::<PyByteArray>()
            || items.is_instance_of::<PyMemoryView>()
            || items.is_instance(imports().mapping.bind(items.py()))?);
    let refusal = || call::wrong_type(&Error::field(name, "must be a list of items, not one item"));
    let iterator = match items.try_iter() {
        _ if single => return Err(refusal()),
        Err(error) if error.is_instance_of::<PyTypeError>(items.py()) => return Err(refusal()),
        iterator => iterator?,
    };
    let mut gathered = Vec::new();
    for item in iterator {
        let item = item?;
        gathered.try_reserve(1).map_err(|_| PyMemoryError::new_err(()))?;
        gathered.push(match listed {
            true => item,
            false => match args::bytes_of(&item)? {
                Some(text) => text.into_bound_py_any(item.py())?,
                None => snapshot(&item)?,
            },
        });
    }
    Ok(gathered)
}

/// The bytes at which a round that holds this many jobs ends.
fn most_bytes(jobs: usize, shares: usize) -> usize {
    let vectors_are_full = jobs.is_multiple_of(8 * shares);
    ROUND_BYTES * shares * if vectors_are_full { 1 } else { OVERRUN }
}

/// The work of a batch whose jobs have nothing to share.
pub fn one_by_one<Job, Done>(
    work: impl Fn(&mut Job) -> Result<Done> + Sync,
) -> impl Fn(&mut [Job]) -> Result<Vec<Result<Done>>> + Sync {
    move |chunk| Ok(chunk.iter_mut().map(&work).collect())
}
