//! Charges and kudos, under `vorq_fast.metering`.

mod auditor;

use pyo3::prelude::*;

use super::args::{Any, Arg, field, optional};
use super::call::guarded;
use super::money::Rates;
use super::node::Object;
use super::value::{self, Atomic, New, Value};
use crate::error::Result;
use crate::json::field::Field;
use crate::json::{Node, View};
use crate::metering::{self, Basis, Bounds};

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(charge, module)?)?;
    module.add_function(wrap_pyfunction!(kudos, module)?)?;
    module.add_class::<Charge>()?;
    auditor::register(module)
}

fn count(name: &str, value: Arg, default: u32) -> Result<u32> {
    Ok(optional(name, value, Field::u32)?.unwrap_or(default))
}

fn positive(name: &str, value: Arg, default: f64) -> Result<f64> {
    let number = |node: &Object| match node.view() {
        View::Int(number) => Some(number as f64),
        View::Float(number) => Some(number),
        _ => None,
    };
    let Some(value) = value else { return Ok(default) };
    field(name, value).read("a number above 0, and at most 1000000", |node| {
        number(node).filter(|&number| number > 0.0 && number <= 1e6)
    })
}

fn read_basis(value: &Any) -> Result<Basis> {
    field("basis", value).read(r#""estimate" or "reported""#, |node| Basis::parse(&node.text()?))
}

fn usable(report: Arg) -> Option<u32> {
    metering::usable(&Object(report?.clone()))
}

/// The report as it came, if it is a number at all.
fn raw(report: Arg) -> Option<Py<PyAny>> {
    let report = Object(report?.clone());
    let number = match report.view() {
        View::Float(number) => number.is_finite(),
        other => matches!(other, View::Int(_) | View::BigInt(_) | View::Bool(_)),
    };
    number.then(|| report.0.unbind())
}

/// The tokens that a reply is charged: at least `floor`, and never more than `requested`.
#[pyfunction]
#[pyo3(signature = (reply, requested=None, reported=None, basis=None, floor=None))]
#[pyo3(text_signature = "(reply, requested=4096, reported=None, basis='estimate', floor=20)")]
fn charge<'py>(
    reply: &Any<'py>,
    requested: Arg,
    reported: Arg,
    basis: Arg,
    floor: Arg,
) -> PyResult<Bound<'py, Charge>> {
    let requested = count("requested", requested, 4096)?;
    let basis = basis.map_or(Ok(Basis::Estimate), read_basis)?;
    let bounds = Bounds { requested, floor: count("floor", floor, 20)? };
    let node = Object(reply.clone());
    let counts = guarded(|| metering::Charge::new(&node, bounds, basis, usable(reported)))?;
    value::bound(reply.py(), Charge { counts, reported: raw(reported) })
}

/// The price of output tokens in the AI Horde's kudos. `size` is in billions of parameters.
#[pyfunction]
#[pyo3(signature = (tokens, size=None, context_tokens=None))]
#[pyo3(text_signature = "(tokens, size=13, context_tokens=1024)")]
fn kudos(tokens: &Any, size: Arg, context_tokens: Arg) -> Result<f64> {
    in_kudos(field("tokens", tokens).u32()?, size, context_tokens)
}

fn in_kudos(tokens: u32, size: Arg, context_tokens: Arg) -> Result<f64> {
    let size = positive("size", size, 13.0)?;
    Ok(metering::kudos(tokens, size, count("context_tokens", context_tokens, 1024)?))
}

/// One count, for both the requester's bill and the worker's reward.
#[pyclass(extends = Value, frozen, module = "vorq_fast.metering")]
pub struct Charge {
    counts: metering::Charge,
    /// The worker's report, neither judged nor bounded. `None` if it was not a number.
    #[pyo3(get)]
    reported: Option<Py<PyAny>>,
}

#[pymethods]
impl Charge {
    #[classattr]
    #[pyo3(name = "__match_args__")]
    const FIELDS: (&str, &str, &str, &str) = ("tokens", "basis", "estimate", "reported");

    #[new]
    #[pyo3(signature = (tokens, basis, estimate, reported=None))]
    fn new(tokens: &Any, basis: &Any, estimate: &Any, reported: Arg) -> Result<New<Self>> {
        let counts = metering::Charge {
            tokens: field("tokens", tokens).u32()?,
            basis: read_basis(basis)?,
            estimate: field("estimate", estimate).u32()?,
        };
        Ok(value::new(Self { counts, reported: raw(reported) }))
    }

    #[getter]
    fn tokens(&self) -> u32 {
        self.counts.tokens
    }

    /// The basis that was used: `"estimate"` where there was no usable report.
    #[getter]
    fn basis(&self) -> &'static str {
        self.counts.basis.name()
    }

    #[getter]
    fn estimate(&self) -> u32 {
        self.counts.estimate
    }

    /// The atomic price of the prompt and these tokens: the `charge` of `vorq_fast.settle`.
    fn price(&self, rates: &Rates, units_in: &Any) -> Result<Atomic> {
        Ok(Atomic(rates.atomic.cap(field("units_in", units_in).u32()?, self.counts.tokens)))
    }

    /// The price of these tokens in kudos.
    #[pyo3(signature = (size=None, context_tokens=None))]
    #[pyo3(text_signature = "($self, size=13, context_tokens=1024)")]
    fn kudos(&self, size: Arg, context_tokens: Arg) -> Result<f64> {
        in_kudos(self.counts.tokens, size, context_tokens)
    }
}
