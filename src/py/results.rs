//! Reading results, singly and in batches, and sealing them.

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList};

use super::args::{self, Any, Arg, Json, Pending, optional, with_node};
use super::batch::{Batch, one_by_one};
use super::call;
use super::keys::{BoxKey, box_public_key};
use super::money::Rates;
use super::result_types::{self, EmbeddingResult, JobResult, MediaResult, TextResult};
use crate::crypto::keccak::Hash;
use crate::crypto::x25519::SecretKey;
use crate::error::Result;
use crate::json::{self, Document, Node};
use crate::order;
use crate::results::Reading;
use crate::results::sealed::{self, Stamped};

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(read_result, module)?)?;
    module.add_function(wrap_pyfunction!(read_results, module)?)?;
    module.add_function(wrap_pyfunction!(seal_result, module)?)?;
    module.add_class::<JobResult>()?;
    module.add_class::<TextResult>()?;
    module.add_class::<MediaResult>()?;
    module.add_class::<EmbeddingResult>()
}

/// A result after its outer object has been looked at.
enum Outer {
    Clear(Reading),
    Sealed(Vec<u8>),
}

struct Job {
    outer: Pending<Outer>,
    job_id: Option<Hash>,
}

/// A reading, and the JSON text that was in the box if the result was sealed.
type Done = (Reading, Option<Vec<u8>>);

impl Job {
    fn new(output: &Any, job_id: Arg) -> Result<(Self, usize)> {
        let job_id = job_id.map(|id| args::fixed("job_id", id)).transpose()?;
        let size = |outer: &Outer| if let Outer::Sealed(boxed) = outer { boxed.len() } else { 0 };
        let (outer, size) =
            Pending::new(Json::document(output)?, |node| look(node, &job_id), size)?;
        Ok((Self { outer, job_id }, size))
    }

    fn work(&mut self, key: Option<&SecretKey>) -> Result<Done> {
        match self.outer.take(|text| look(&loadable(text)?.root(), &self.job_id))? {
            Outer::Clear(reading) => Ok((reading, None)),
            Outer::Sealed(boxed) => {
                let text = sealed::open(boxed, key)?;
                Ok((Reading::new(&loadable(&text)?.root(), self.job_id.as_ref())?, Some(text)))
            }
        }
    }
}

fn look(output: &impl Node, job_id: &Option<Hash>) -> Result<Outer> {
    json::require_at_most(output, json::MAX_TEXT)?;
    match sealed::ciphertext(output)? {
        Some(boxed) => Ok(Outer::Sealed(boxed)),
        None => Reading::new(output, job_id.as_ref()).map(Outer::Clear),
    }
}

/// Content becomes Python objects only when asked for, and that must not be able to fail.
fn loadable(text: &[u8]) -> Result<Document<'_>> {
    let document = Document::parse(text)?;
    document.require_loadable().map(|()| document)
}

fn deliver<'py>(output: &Any<'py>, rates: &Rates, (reading, opened): Done) -> PyResult<Any<'py>> {
    let py = output.py();
    let source = match (opened, Json::document(output)?) {
        (Some(text), _) => PyBytes::new(py, &text).into_any(),
        (None, Json::Text(text)) => text.into_pyobject(py)?.into_any(),
        (None, Json::Value(_)) => output.cast::<PyDict>()?.copy()?.into_any(),
    };
    result_types::deliver(source, reading, *rates)
}

/// Reads a result, opening it with `key` if it is sealed, and prices the usage that it states.
#[pyfunction]
#[pyo3(signature = (output, rates, key=None, job_id=None))]
fn read_result<'py>(
    output: &Any<'py>,
    rates: &Rates,
    key: Option<&BoxKey>,
    job_id: Arg,
) -> PyResult<Any<'py>> {
    let (mut job, size) = call::guarded(|| Job::new(output, job_id))?;
    let done = call::run(output.py(), size, || job.work(key.map(|key| &*key.0)))?;
    deliver(output, rates, done)
}

/// `read_result` for many, on all cores. `rates` and `job_id` may be lists. A result that cannot
/// be read is an error in its own place, since the others are paid for.
#[pyfunction]
#[pyo3(signature = (outputs, rates, key=None, job_id=None, *, threads=None, return_exceptions=true))]
fn read_results<'py>(
    outputs: &Any<'py>,
    rates: &Any<'py>,
    key: Option<&BoxKey>,
    job_id: Arg<'_, 'py>,
    threads: Arg<'_, 'py>,
    return_exceptions: bool,
) -> PyResult<Bound<'py, PyList>> {
    let batch = Batch::new("outputs", outputs, threads, return_exceptions)?;
    let (rates, job_ids) = (batch.each("rates", Some(rates))?, batch.each("job_id", job_id)?);
    let rates = |index| rates.instance::<Rates>(index, "rates").map(Bound::get);
    batch.run(
        |index, output| rates(index).and_then(|_| Job::new(output, job_ids.at(index))),
        one_by_one(|job: &mut Job| job.work(key.map(|key| &*key.0))),
        |index, done| deliver(batch.item(index), rates(index)?, done),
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
) -> PyResult<crate::json::Framed> {
    let (key, job_id) = (box_public_key("result_key", result_key)?, args::fixed("job_id", job_id)?);
    let custom_id = optional("custom_id", custom_id, order::custom_id)?.flatten();
    let stamped = with_node!(Json::document(output)?, |node| Stamped::new(
        node,
        &job_id,
        custom_id.as_deref()
    ))?;
    Ok(call::run(output.py(), stamped.size(), || stamped.seal(key))?)
}
