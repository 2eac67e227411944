//! Reading results, singly and in batches, and sealing them.

use pyo3::prelude::*;
use pyo3::types::PyList;

use super::args::{self, Any, Arg, Json, Ours, Pending, optional, read_json};
use super::batch::Batch;
use super::call;
use super::keys::{BoxKey, box_public_key};
use super::money::Rates;
use super::result_types::{EmbeddingResult, JobResult, MediaResult, TextResult, deliver};
use super::value::exports;
use crate::crypto::keccak::Hash;
use crate::error::Result;
use crate::json::Framed;
use crate::order;
use crate::results::sealed::Stamped;
use crate::results::{self, Arrival, Delivery};

exports!(read_result, read_results, seal_result; JobResult, TextResult, MediaResult, EmbeddingResult);

type Key<'a> = Option<Ours<'a, BoxKey>>;

struct Job {
    arrival: Pending<Arrival>,
    job_id: Option<Hash>,
}

fn job(output: &Any, key: Key, job_id: Arg) -> Result<(Job, usize)> {
    let job_id = job_id.map(|id| args::fixed("job_id", id)).transpose()?;
    let (arrival, size) = Pending::new(
        Json::document(output)?,
        |node| Arrival::read(node, key.is_some(), job_id),
        Arrival::size,
    )?;
    Ok((Job { arrival, job_id }, size))
}

fn work(jobs: &mut [Job], key: Key) -> Result<Vec<Result<Delivery>>> {
    let arrive =
        |job: &mut Job| job.arrival.take(|text| Arrival::parse(text, key.is_some(), job.job_id));
    results::open_many(jobs.iter_mut().map(arrive).collect(), key.map(|key| &*key.get().0))
}

/// Reads a result, and prices the usage that it states. With `key`, it must be sealed to that key,
/// and with `job_id` too, stamped for that job.
#[pyfunction]
#[pyo3(signature = (output, rates, key=None, job_id=None))]
fn read_result<'py>(
    output: &Any<'py>,
    rates: Ours<Rates>,
    key: Key,
    job_id: Arg,
) -> PyResult<Any<'py>> {
    let (job, size) = call::guarded(|| job(output, key, job_id))?;
    let mut jobs = [job];
    deliver(output, *rates, call::run(output.py(), size, || work(&mut jobs, key)?.swap_remove(0))?)
}

/// `read_result` for many, on all cores. `rates` and `job_id` may be lists. A result that cannot
/// be read is an error in its own place, since the others are paid for.
#[pyfunction]
#[pyo3(signature = (outputs, rates, key=None, job_id=None, *, threads=None, return_exceptions=true))]
fn read_results<'py>(
    outputs: &Any<'py>,
    rates: &Any<'py>,
    key: Key,
    job_id: Arg<'_, 'py>,
    threads: Arg<'_, 'py>,
    return_exceptions: bool,
) -> PyResult<Bound<'py, PyList>> {
    let batch = Batch::new("outputs", outputs, threads, return_exceptions)?;
    let (rates, job_ids) = (batch.each("rates", Some(rates))?, batch.each("job_id", job_id)?);
    let rates = |index| rates.instance::<Rates>(index, "rates").map(Bound::get);
    batch.run(
        |index, output| rates(index).and_then(|_| job(output, key, job_ids.at(index))),
        |chunk| work(chunk, key),
        |index, delivery| deliver(batch.item(index), *rates(index)?, delivery),
    )
}

/// A worker's side: stamps a result with its job's ids, and seals it to the client's result key.
#[pyfunction]
#[pyo3(signature = (output, result_key, job_id, custom_id=None))]
pub fn seal_result(
    output: &Any,
    result_key: &Any,
    job_id: &Any,
    custom_id: Arg,
) -> PyResult<Framed> {
    let (key, job_id) = (box_public_key("result_key", result_key)?, args::fixed("job_id", job_id)?);
    let custom_id = optional("custom_id", custom_id, order::custom_id)?.flatten();
    let custom_id = custom_id.as_deref();
    let stamped = read_json!(Json::document(output)?, |it| Stamped::new(it, &job_id, custom_id))?;
    Ok(call::run(output.py(), stamped.size(), || stamped.seal(key))?)
}
