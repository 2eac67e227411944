//! The three types of result. Their content becomes Python objects when it is first asked for.

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBytes, PyString};

use super::args::{self, Any};
use super::money::Rates;
use super::node::Object;
use super::value::{self, Value};
use crate::json::field::Field;
use crate::json::{Node, decode_base64};
use crate::results::{Kind, Reading, content};

/// `source` is the result in the clear: a dict of its own, or JSON bytes.
pub fn deliver(source: Any<'_>, reading: Reading, rates: Rates) -> PyResult<Any<'_>> {
    let (py, kind) = (source.py(), reading.kind);
    let base =
        value::new(JobResult { source: source.unbind(), raw: PyOnceLock::new(), reading, rates });
    Ok(match kind {
        Kind::Text { input_tokens, output_tokens } => {
            Bound::new(py, base.add_subclass(TextResult { input_tokens, output_tokens }))?
                .into_any()
        }
        Kind::Media { units } => {
            Bound::new(py, base.add_subclass(MediaResult { units }))?.into_any()
        }
        Kind::Embedding { prompt_tokens } => {
            Bound::new(py, base.add_subclass(EmbeddingResult { prompt_tokens }))?.into_any()
        }
    })
}

/// What every result has. Its `repr` leaves the content out.
#[pyclass(extends = Value, subclass, frozen, module = "vorq_fast")]
pub struct JobResult {
    source: Py<PyAny>,
    raw: PyOnceLock<Py<PyAny>>,
    reading: Reading,
    rates: Rates,
}

fn node<'py>(result: &Bound<'py, JobResult>) -> PyResult<Object<'py>> {
    result.get().raw(result.py()).map(Object)
}

fn objects(nodes: Vec<Object<'_>>) -> Vec<Any<'_>> {
    nodes.into_iter().map(|node| node.0).collect()
}

#[pymethods]
impl JobResult {
    /// The whole result, as the provider wrote it.
    #[getter]
    fn raw<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        let source = self.source.bind(py);
        let Ok(text) = source.cast::<PyBytes>() else { return Ok(source.clone()) };
        let raw = self.raw.get_or_try_init(py, || args::loads(text).map(Bound::unbind))?;
        Ok(raw.bind(py).clone())
    }

    /// The stated usage at the rates, in atomic units, as exact decimal text. It is not the charge:
    /// bill from `settle`. It is `None` where a count is missing or malformed.
    #[getter]
    fn cost(&self) -> Option<String> {
        self.reading.cost(&self.rates.atomic).map(|cost| cost.atomic())
    }

    /// `cost` in USD, which is what the official SDK calls `cost`.
    #[getter]
    fn cost_usd(&self) -> Option<String> {
        self.reading.cost(&self.rates.atomic).map(|cost| cost.usd(self.rates.decimals))
    }

    #[getter]
    fn rates<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, Rates>> {
        value::bound(py, self.rates)
    }

    #[getter]
    fn job_id(&self) -> Option<String> {
        self.reading.job_id.map(value::hex)
    }

    #[getter]
    fn custom_id(&self) -> Option<&str> {
        self.reading.custom_id.as_deref()
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Any<'py>, Any<'py>)> {
        let arguments = (self.raw(py)?, self.rates(py)?, py.None(), self.job_id());
        value::remade_by(py.import("vorq_fast._core")?.as_any(), "read_result", arguments)
    }

    fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
        let counts: &[&str] = match this.get().reading.kind {
            Kind::Text { .. } => &["input_tokens", "output_tokens"],
            Kind::Media { .. } => &["units"],
            Kind::Embedding { .. } => &["prompt_tokens"],
        };
        value::show(this, &[counts, &["cost", "job_id", "custom_id"]].concat())
    }
}

/// A chat completion or a Responses object.
#[pyclass(extends = JobResult, frozen, get_all, module = "vorq_fast")]
pub struct TextResult {
    input_tokens: Option<u128>,
    output_tokens: Option<u128>,
}

#[pymethods]
impl TextResult {
    #[getter]
    fn text<'py>(this: &Bound<'py, Self>) -> PyResult<Any<'py>> {
        let parts = objects(content::texts(&node(this.as_super())?));
        PyString::new(this.py(), "").call_method1(pyo3::intern!(this.py(), "join"), (parts,))
    }
}

/// Images or a video.
#[pyclass(extends = JobResult, frozen, get_all, module = "vorq_fast")]
pub struct MediaResult {
    /// The delivered units: pixels, times seconds for a video.
    units: Option<u128>,
}

#[pymethods]
impl MediaResult {
    /// Each image, or the one video, as the provider wrote it.
    #[getter]
    fn frames<'py>(this: &Bound<'py, Self>) -> PyResult<Vec<Any<'py>>> {
        Ok(objects(content::frames(&node(this.as_super())?)))
    }

    /// The file in each frame.
    fn bytes(this: &Bound<'_, Self>) -> PyResult<Vec<Vec<u8>>> {
        let frames = content::frames(&node(this.as_super())?);
        let file = |(index, frame): (usize, &Object)| {
            let bytes = decode_base64(&Field::new("b64", frame.get("b64")));
            Ok(bytes.map_err(|error| error.at_index(index).at("frames"))?)
        };
        frames.iter().enumerate().map(file).collect()
    }
}

#[pyclass(extends = JobResult, frozen, get_all, module = "vorq_fast")]
pub struct EmbeddingResult {
    prompt_tokens: Option<u128>,
}

#[pymethods]
impl EmbeddingResult {
    /// The entries of `data`, each with its `embedding`.
    #[getter]
    fn embeddings<'py>(this: &Bound<'py, Self>) -> PyResult<Vec<Any<'py>>> {
        Ok(objects(content::embeddings(&node(this.as_super())?)))
    }
}
