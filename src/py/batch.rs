//! The arguments of a batch call: its items, and keywords that are given once or for each.

mod rounds;

use std::num::NonZeroUsize;

use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyMemoryError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyBytes, PyList, PyMemoryView, PyString, PyTuple};

use self::rounds::Rounds;
use super::args::{self, Any, Arg, not_ours, optional};
use super::call::{self, imports};
use super::node::snapshot;
use crate::error::{Error, Result};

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
        read: impl FnMut(usize, &Bound<'py, PyAny>) -> Result<(Job, usize)>,
        work: impl Fn(&mut [Job]) -> Result<Vec<Result<Done>>> + Sync,
        deliver: impl FnMut(usize, Done) -> PyResult<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyList>> {
        Rounds::new(self).run(read, work, deliver)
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

/// The work of a batch whose jobs have nothing to share.
pub fn one_by_one<Job, Done>(
    work: impl Fn(&mut Job) -> Result<Done> + Sync,
) -> impl Fn(&mut [Job]) -> Result<Vec<Result<Done>>> + Sync {
    move |chunk| Ok(chunk.iter_mut().map(&work).collect())
}
