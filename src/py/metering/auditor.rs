//! The auditor and its tallies, under `vorq_fast.metering`.

use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyString;

use super::{positive, usable};
use crate::error::{Error, Result};
use crate::json::{Node, View};
use crate::metering::{self, Allowance, Settings, Worker};
use crate::py::args::{Any, Arg, field, optional};
use crate::py::call::guarded;
use crate::py::node::Object;
use crate::py::value::{self, New, Value};

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(allowance, module)?)?;
    module.add_class::<Auditor>()?;
    module.add_class::<Tally>()
}

fn allowance_of(reply: &Any) -> Result<Allowance> {
    guarded(|| Allowance::of(&Object(reply.clone())))
}

/// How many tokens a reply's text can explain: the auditor's yardstick.
#[pyfunction]
fn allowance(reply: &Any) -> Result<u64> {
    Ok(allowance_of(reply)?.tokens)
}

fn read_worker(worker: &Any) -> Result<Worker> {
    field("worker", worker).read("a string that is not empty, or an integer", |node| {
        match node.view() {
            View::Int(number) => Some(Worker::Number(number)),
            View::Str(name) if !name.is_empty() => Some(Worker::Name(name.into())),
            _ => None,
        }
    })
}

fn read_models(models: &Any) -> PyResult<BTreeSet<String>> {
    let name = "hides_reasoning";
    let listed = models.try_iter().ok().filter(|_| !models.is_instance_of::<PyString>());
    let listed = listed.ok_or_else(|| Error::field(name, "must be a list of models' names"))?;
    listed.map(|model| Ok(field(name, &model?).text()?.into_owned())).collect()
}

/// Flags workers whose reports, taken together, are over `threshold` times their text's allowance.
#[pyclass(frozen, module = "vorq_fast.metering")]
pub struct Auditor(Mutex<metering::Auditor>);

impl Auditor {
    /// No Python code runs under the lock, so no other thread and no fork ever finds it taken.
    fn lock(&self) -> MutexGuard<'_, metering::Auditor> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn listed(py: Python<'_>, tallies: Vec<(Worker, metering::Tally)>) -> PyResult<Vec<Py<Tally>>> {
    let made = |(worker, sums)| Py::new(py, value::new(Tally { worker, sums }));
    tallies.into_iter().map(made).collect()
}

#[pymethods]
impl Auditor {
    #[new]
    #[pyo3(signature = (threshold=None, min_replies=None, hides_reasoning=None))]
    #[pyo3(text_signature = "(threshold=1.5, min_replies=10, hides_reasoning=())")]
    fn new(threshold: Arg, min_replies: Arg, hides_reasoning: Arg) -> PyResult<Self> {
        let default = Settings::default();
        let settings = Settings {
            threshold: positive("threshold", threshold, default.threshold)?,
            min_replies: optional("min_replies", min_replies, |field| field.int(2..=u32::MAX))?
                .unwrap_or(default.min_replies),
            hides_reasoning: hides_reasoning.map(read_models).transpose()?.unwrap_or_default(),
        };
        Ok(Self(Mutex::new(metering::Auditor::new(settings))))
    }

    #[getter]
    fn threshold(&self) -> f64 {
        self.lock().settings.threshold
    }

    #[getter]
    fn min_replies(&self) -> u32 {
        self.lock().settings.min_replies
    }

    #[getter]
    fn hides_reasoning(&self) -> Vec<String> {
        self.lock().settings.hides_reasoning.iter().cloned().collect()
    }

    /// Adds a reply. `reasoning_tokens` is the part of `reported` that the worker calls reasoning.
    #[pyo3(signature = (worker, reply, reported, reasoning_tokens=None, model=None))]
    fn record(
        &self,
        worker: &Any,
        reply: &Any,
        reported: Arg,
        reasoning_tokens: Arg,
        model: Arg,
    ) -> Result<()> {
        let worker = read_worker(worker)?;
        let model = optional("model", model, |field| field.text().map(String::from))?;
        let allowance = allowance_of(reply)?;
        let (report, reasoning) = (usable(reported), usable(reasoning_tokens));
        self.lock().record(worker, allowance, report, reasoning, model.as_deref());
        Ok(())
    }

    /// Adds all that another auditor has recorded, and returns this one.
    fn merge<'py>(this: &Bound<'py, Self>, other: &Bound<'py, Self>) -> Result<Bound<'py, Self>> {
        let theirs = other.get().lock().clone();
        let mut ours = this.get().lock();
        if this.is(other) || ours.settings != theirs.settings {
            return Err(Error::field("other", "must be another auditor with the same settings"));
        }
        theirs.tallies().into_iter().for_each(|(worker, tally)| ours.add(worker, tally));
        Ok(this.clone())
    }

    /// The workers to review, the highest ratio first.
    fn flagged(&self, py: Python<'_>) -> PyResult<Vec<Py<Tally>>> {
        let flagged = self.lock().flagged();
        listed(py, flagged)
    }

    /// Every worker's tally.
    fn tallies(&self, py: Python<'_>) -> PyResult<Vec<Py<Tally>>> {
        let tallies = self.lock().tallies();
        listed(py, tallies)
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<Any<'py>> {
        let (py, auditor) = (this.py(), this.get());
        let settings = (auditor.threshold(), auditor.min_replies(), auditor.hides_reasoning());
        (this.get_type(), settings, auditor.tallies(py)?).into_bound_py_any(py)
    }

    fn __setstate__(&self, tallies: Vec<Py<Tally>>) {
        for tally in tallies.iter().map(Py::get) {
            self.lock().add(tally.worker.clone(), tally.sums);
        }
    }

    fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
        value::show(this, &["threshold", "min_replies", "hides_reasoning"])
    }
}

/// One worker's sums. As a flag, it is the evidence.
#[pyclass(extends = Value, frozen, module = "vorq_fast.metering")]
pub struct Tally {
    worker: Worker,
    sums: metering::Tally,
}

#[pymethods]
impl Tally {
    #[classattr]
    #[pyo3(name = "__match_args__")]
    const FIELDS: (&str, &str, &str, &str, &str, &str, &str, &str) =
        ("worker", "replies", "unreported", "reported", "allowance", "hidden", "excused", "worst");

    #[new]
    #[expect(clippy::too_many_arguments, reason = "one for each field")]
    fn new(
        worker: &Any,
        replies: u64,
        unreported: u64,
        reported: u64,
        allowance: u64,
        hidden: u64,
        excused: u64,
        worst: Option<(u64, u64)>,
    ) -> Result<New<Self>> {
        let sums =
            metering::Tally { replies, unreported, reported, allowance, hidden, excused, worst };
        Ok(value::new(Self { worker: read_worker(worker)?, sums }))
    }

    #[getter]
    fn worker<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        match &self.worker {
            Worker::Number(number) => number.into_bound_py_any(py),
            Worker::Name(name) => name.into_bound_py_any(py),
        }
    }

    /// The replies with a usable report. Only they are in the sums.
    #[getter]
    fn replies(&self) -> u64 {
        self.sums.replies
    }

    #[getter]
    fn unreported(&self) -> u64 {
        self.sums.unreported
    }

    #[getter]
    fn reported(&self) -> u64 {
        self.sums.reported
    }

    #[getter]
    fn allowance(&self) -> u64 {
        self.sums.allowance
    }

    /// Reported reasoning tokens that were not returned, and so cannot be checked.
    #[getter]
    fn hidden(&self) -> u64 {
        self.sums.hidden
    }

    /// The part of `hidden` from models that hide their reasoning.
    #[getter]
    fn excused(&self) -> u64 {
        self.sums.excused
    }

    /// The unexcused report and the allowance of the one reply that `ratio` leaves out.
    #[getter]
    fn worst(&self) -> Option<(u64, u64)> {
        self.sums.worst
    }

    #[getter]
    fn ratio(&self) -> f64 {
        self.sums.ratio()
    }

    /// The tally as a sentence.
    #[getter]
    fn evidence(&self) -> String {
        let metering::Tally { replies, reported, allowance, hidden, excused, .. } = self.sums;
        let reasoning = match hidden {
            0 => String::new(),
            _ => format!(" ({hidden} of them reasoning that was not returned, {excused} excused)"),
        };
        format!(
            "reported {reported} tokens{reasoning} in {replies} replies whose text explains \
             {allowance}: a ratio of {:.2} without its worst reply",
            self.sums.ratio()
        )
    }
}
