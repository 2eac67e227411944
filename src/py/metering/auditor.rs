//! The auditor and its tallies, under `vorq_fast.metering`.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};
use pyo3::{IntoPyObjectExt, PyTraverseError, PyVisit};

use super::{counts, number, usable};
use crate::error::{Error, Result};
use crate::json::Node;
use crate::metering::{self, Allowance, Settings, Subject, Worker, Yardstick};
use crate::py::args::{self, Any, Arg, field, optional};
use crate::py::node;
use crate::py::value::{self, New, Value, methods};

/// How many tokens a reply's text can explain: the auditor's yardstick.
#[pyfunction]
pub fn allowance(reply: &Any) -> Result<u64> {
    Ok(node::read(reply, |reply| Allowance::of(reply))?.tokens)
}

fn read_models(models: &Any) -> PyResult<BTreeSet<String>> {
    let name = "hides_reasoning";
    let listed = models.try_iter().ok().filter(|_| !models.is_instance_of::<PyString>());
    let listed = listed.ok_or_else(|| Error::field(name, "must be a list of models' names"))?;
    listed.map(|model| Ok(field(name, &model?).text()?.into_owned())).collect()
}

/// Flags workers whose reports, taken together, are too far over what their text explains.
#[pyclass(frozen, module = "vorq_fast.metering")]
pub struct Auditor {
    tallies: Mutex<metering::Auditor>,
    /// Each recounted model's function. Nothing else holds this dict, so it never changes.
    counts: Py<PyDict>,
}

impl Auditor {
    /// No Python code runs under the lock, so no other thread and no fork ever finds it taken.
    fn with<T>(&self, work: impl FnOnce(&mut metering::Auditor) -> T) -> T {
        work(&mut self.tallies.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn explained(&self, reply: &Any, model: Option<&str>) -> PyResult<Allowance> {
        let counts = self.counts.bind(reply.py());
        match model.map(|model| counts.get_item(model)).transpose()?.flatten() {
            None => Ok(node::read(reply, |reply| Allowance::of(reply))?),
            Some(lost) if lost.is_none() => {
                let reason = "has no function for this model, as after pickling one that cannot \
                              be: merge this auditor into one that has it";
                Err(Error::field("counts", reason).into())
            }
            Some(count) => counts::recount(reply, "counts", &count),
        }
    }
}

fn listed(py: Python<'_>, tallies: Vec<(Subject, metering::Tally)>) -> PyResult<Vec<Py<Tally>>> {
    let made =
        |((worker, yardstick), sums)| Py::new(py, value::new(Tally { worker, yardstick, sums }));
    tallies.into_iter().map(made).collect()
}

methods!(
    impl Auditor {
        getters! { |self, py|
            threshold: f64 = self.with(|it| it.settings.threshold);
            recount_threshold: f64 = self.with(|it| it.settings.recount_threshold);
            recounted: Vec<String> = self.with(|it| Vec::from_iter(it.settings.recounted.clone()));
            min_replies: u32 = self.with(|it| it.settings.min_replies);
            hides_reasoning: Vec<String> = self.with(|it| Vec::from_iter(it.settings.hides_reasoning.clone()));
        }

        #[new]
        #[pyo3(signature = (threshold=None, min_replies=None, hides_reasoning=None, counts=None, recount_threshold=None))]
        #[pyo3(text_signature = "(threshold=1.5, min_replies=10, hides_reasoning=(), counts=None, recount_threshold=1.02)")]
        fn new<'py>(
            py: Python<'py>,
            threshold: Arg<'_, 'py>,
            min_replies: Arg<'_, 'py>,
            hides_reasoning: Arg,
            counts: Arg<'_, 'py>,
            recount_threshold: Arg<'_, 'py>,
        ) -> PyResult<Self> {
            let settings = Settings::read(
                &number("threshold", threshold),
                &number("min_replies", min_replies),
                &number("recount_threshold", recount_threshold),
            )?;
            let hides_reasoning = hides_reasoning.map(read_models).transpose()?.unwrap_or_default();
            let counts = counts.map_or_else(|| Ok(PyDict::new(py)), counts::by_model)?;
            let recounted = read_models(&counts.keys())?;
            let auditor = metering::Auditor::new(Settings { hides_reasoning, recounted, ..settings });
            Ok(Self { tallies: Mutex::new(auditor), counts: counts.unbind() })
        }

        /// Adds a reply. `reasoning_tokens` is the part of `reported` that was reasoning.
        #[pyo3(signature = (worker, reply, reported, reasoning_tokens=None, model=None))]
        fn record<'py>(
            &self,
            worker: &Any,
            reply: &Any,
            reported: Arg<'_, 'py>,
            reasoning_tokens: Arg<'_, 'py>,
            model: Arg,
        ) -> PyResult<()> {
            let worker = Worker::read(&number("worker", Some(worker)))?;
            let model = optional("model", model, |field| field.text().map(String::from))?;
            let allowance = self.explained(reply, model.as_deref())?;
            let [report, reasoning] = [reported, reasoning_tokens].map(|n| usable(&number("", n)));
            self.with(|it| it.record(worker, allowance, report, reasoning, model.as_deref()));
            Ok(())
        }

        /// Adds all that another auditor has recorded, and returns this one.
        fn merge<'py>(this: &Bound<'py, Self>, other: &Any<'py>) -> PyResult<Bound<'py, Self>> {
            let theirs = args::ours::<Self>("other", other)?.with(|it| it.clone());
            this.get().with(|it| it.merge(Some(theirs).filter(|_| !this.is(other))))?;
            Ok(this.clone())
        }

        /// The workers to review, the highest ratio first.
        fn flagged(&self, py: Python<'_>) -> PyResult<Vec<Py<Tally>>> {
            listed(py, self.with(|it| it.flagged()))
        }

        /// Every worker's tally.
        fn tallies(&self, py: Python<'_>) -> PyResult<Vec<Py<Tally>>> {
            listed(py, self.with(|it| it.tallies()))
        }

        fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<Any<'py>> {
            let (py, it) = (this.py(), this.get());
            let counts = counts::picklable(it.counts.bind(py))?;
            let (threshold, least) = (it.threshold(py), it.min_replies(py));
            let settings = (threshold, least, it.hides_reasoning(py), counts, it.recount_threshold(py));
            (this.get_type(), settings, it.tallies(py)?).into_bound_py_any(py)
        }

        fn __setstate__(&self, tallies: Vec<Py<Tally>>) {
            for tally in tallies.iter().map(Py::get) {
                self.with(|it| it.add((tally.worker.clone(), tally.yardstick), tally.sums));
            }
        }

        fn __traverse__(&self, visit: PyVisit<'_>) -> std::result::Result<(), PyTraverseError> {
            visit.call(&self.counts)
        }

        fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
            value::show(this, &["threshold", "min_replies", "hides_reasoning", "recounted"])
        }
    }
);

/// One worker's sums against one yardstick. As a flag, it is the evidence.
#[pyclass(extends = Value, frozen, module = "vorq_fast.metering")]
pub struct Tally {
    worker: Worker,
    yardstick: Yardstick,
    sums: metering::Tally,
}

methods!(
    impl Tally {
        fields! { worker replies unreported reported allowance hidden excused worst yardstick }
        getters! { |self, py|
            worker: PyResult<Any<'py>> = match &self.worker {
                Worker::Number(number) => number.into_bound_py_any(py),
                Worker::Name(name) => name.into_bound_py_any(py),
            };
            /// The replies with a usable report. Only they are in the sums.
            replies: u64 = self.sums.replies;
            unreported: u64 = self.sums.unreported;
            reported: u64 = self.sums.reported;
            allowance: u64 = self.sums.allowance;
            /// Reported reasoning tokens that were not returned, and so cannot be checked.
            hidden: u64 = self.sums.hidden;
            /// The part of `hidden` from models that hide their reasoning.
            excused: u64 = self.sums.excused;
            /// The unexcused report and the allowance of the one reply that `ratio` leaves out.
            worst: Option<(u64, u64)> = self.sums.worst;
            yardstick: &'static str = self.yardstick.name();
            ratio: f64 = self.sums.ratio();
            /// The tally as a sentence.
            evidence: String = self.sums.evidence(self.yardstick);
        }

        #[new]
        #[pyo3(signature = (worker, replies, unreported, reported, allowance, hidden, excused, worst, yardstick=None))]
        #[pyo3(text_signature = "(worker, replies, unreported, reported, allowance, hidden, excused, worst, yardstick='allowance')")]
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
            yardstick: Arg,
        ) -> Result<New<Self>> {
            let sums = metering::Tally {
                replies,
                unreported,
                reported,
                allowance,
                hidden,
                excused,
                worst,
            };
            let yardstick = optional("yardstick", yardstick, |field| {
                field.read(r#""allowance" or "recount""#, |name| {
                    let all = [Yardstick::Allowance, Yardstick::Recount];
                    all.into_iter().find(|yardstick| name.is_text(yardstick.name()))
                })
            })?;
            let worker = Worker::read(&field("worker", worker))?;
            let yardstick = yardstick.unwrap_or(Yardstick::Allowance);
            Ok(value::new(Self { worker, yardstick, sums }))
        }
    }
);
