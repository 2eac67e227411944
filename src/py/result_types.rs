//! The three types of result. Their content becomes Python objects when it is first asked for.

use std::sync::Mutex;

use once_cell::race::OnceBox;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBytes, PyDict, PyString};

use super::args::{Any, Json};
use super::call;
use super::money::Rates;
use super::node::{self, Object};
use super::value::{self, Value, methods};
use crate::json::{Document, Tape};
use crate::results::{Cost, Delivery, Kind, Reading, content};

/// `output` is what the caller passed.
pub fn deliver<'py>(output: &Any<'py>, rates: Rates, delivery: Delivery) -> PyResult<Any<'py>> {
    let (py, raw, Delivery { reading, opened, text, tape }) =
        (output.py(), OnceBox::new(), delivery);
    let json = match opened {
        Some(json) => Some(value::bytes(py, &json)?.into()),
        None => match Json::document(output)? {
            Json::Text(json) => Some(json),
            Json::Value(_) => {
                let own = match output.cast_exact::<PyDict>() {
                    Ok(plain) => plain.copy()?.into_any(),
                    Err(_) => node::snapshot(output)?,
                };
                raw.get_or_init(|| Box::new(own.unbind()));
                None
            }
        },
    };
    let kind = reading.kind;
    let base = value::new(JobResult { json, tape: Mutex::new(tape), text, raw, reading, rates });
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
    /// The result in the clear as JSON. One that came as a dict has `raw` from the start.
    json: Option<PyBackedBytes>,
    /// Spares parsing `json` again. The first thread to make `raw` takes it.
    tape: Mutex<Option<Tape>>,
    /// Spares making `raw` for a text result that came as JSON.
    text: Option<String>,
    raw: OnceBox<Py<PyAny>>,
    reading: Reading,
    rates: Rates,
}

impl JobResult {
    fn priced(&self) -> Option<Cost> {
        self.reading.cost(&self.rates.atomic)
    }

    fn load<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        let json = self.json.as_deref().expect("a result without `raw` has its JSON");
        let document =
            call::guarded(|| match self.tape.try_lock().ok().and_then(|mut tape| tape.take()) {
                Some(tape) => Document::restore(json, tape),
                None => Document::parse(json),
            });
        Ok(node::load(py, &document?)?)
    }

    /// The values that `find` picks out of `raw`.
    fn pick<'py>(
        this: &Bound<'py, Self>,
        find: impl FnOnce(&Object<'py>) -> Vec<Object<'py>>,
    ) -> PyResult<Vec<Any<'py>>> {
        let raw = Object(this.get().raw(this.py())?);
        Ok(call::guarded(|| Ok(find(&raw)))?.into_iter().map(|node| node.0).collect())
    }
}

methods!(
    impl JobResult {
        getters! { |self, py|
            /// The stated usage at the rates, in atomic units, as exact decimal text. It is not the
            /// charge: bill from `settle`. It is `None` where a needed count is missing or malformed.
            cost: Option<String> = self.priced().map(|cost| cost.atomic());
            /// `cost` in USD, which is what the official SDK calls `cost`.
            cost_usd: Option<String> = self.priced().map(|cost| cost.usd(self.rates.decimals));
            rates: PyResult<Bound<'py, Rates>> = value::bound(py, self.rates);
            job_id: Option<String> = self.reading.job_id.map(value::hex);
            custom_id: Option<&str> = self.reading.custom_id.as_deref();
        }

        /// The whole result, as the provider wrote it.
        #[getter]
        fn raw<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
            let raw = self.raw.get_or_try_init(|| self.load(py).map(|raw| Box::new(raw.unbind())))?;
            Ok(raw.bind(py).clone())
        }

        fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Any<'py>, Any<'py>)> {
            let arguments = (self.raw(py)?, self.rates(py)?, py.None(), self.job_id(py));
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
);

/// A chat completion or a Responses object.
#[pyclass(extends = JobResult, frozen, get_all, module = "vorq_fast")]
pub struct TextResult {
    input_tokens: Option<u128>,
    output_tokens: Option<u128>,
}

#[pymethods]
impl TextResult {
    /// The answer's text, without reasoning, refusals or tool calls. Those are in `raw`.
    #[getter]
    fn text<'py>(this: &Bound<'py, Self>) -> PyResult<Any<'py>> {
        let (py, result) = (this.py(), this.as_super());
        if let Some(text) = &result.get().text {
            return Ok(call::guarded(|| Ok(node::string(py, text.as_bytes())))?);
        }
        PyString::new(py, "").call_method1("join", (JobResult::pick(result, content::texts)?,))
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
        JobResult::pick(this.as_super(), content::frames)
    }

    /// The file in each frame.
    fn bytes<'py>(this: &Bound<'py, Self>) -> PyResult<Vec<Bound<'py, PyBytes>>> {
        let (py, result) = (this.py(), this.as_super().get());
        let files = match &result.json {
            Some(json) => {
                call::run(py, json.len(), || content::files(&Document::parse(json)?.root()))
            }
            None => node::read(&result.raw(py)?, |raw| content::files(raw)),
        };
        files?.into_iter().map(|file| value::bytes(py, &file)).collect()
    }
}

/// A list of embeddings.
#[pyclass(extends = JobResult, frozen, get_all, module = "vorq_fast")]
pub struct EmbeddingResult {
    prompt_tokens: Option<u128>,
}

#[pymethods]
impl EmbeddingResult {
    /// The entries of `data`, each with its `embedding`.
    #[getter]
    fn embeddings<'py>(this: &Bound<'py, Self>) -> PyResult<Vec<Any<'py>>> {
        JobResult::pick(this.as_super(), content::embeddings)
    }
}
