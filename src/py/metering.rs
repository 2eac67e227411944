//! Charges and kudos, under `vorq_fast.metering`.

mod auditor;
mod counts;

use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt};

use self::auditor::{Auditor, Tally, allowance};
use super::args::{Any, Arg, Ours, field};
use super::money::Rates;
use super::node::{self, Object};
use super::value::{self, Atomic, New, Value, exports, methods};
use crate::error::Result;
use crate::json::field::Field;
use crate::metering::{self, Basis, Bounds};

exports!(charge, kudos, allowance; Charge, Auditor, Tally);

/// A numeric argument. NumPy's numbers, a `Decimal` and a `Fraction` read as an `int` or a `float`.
fn number<'n, 'py>(name: &'n str, value: Arg<'_, 'py>) -> Field<'n, Object<'py>> {
    let foreign =
        |value: &&Any| !value.is_instance_of::<PyInt>() && !value.is_instance_of::<PyFloat>();
    let plain = value.filter(foreign).and_then(|value| match value.hasattr("__index__").ok()? {
        true => value.call_method0("__index__").ok(),
        false => {
            value.getattr("as_integer_ratio").and_then(|_| value.call_method0("__float__")).ok()
        }
    });
    Field::new(name, plain.or(value.cloned()).map(Object))
}

fn usable(report: &Field<'_, Object<'_>>) -> Option<u32> {
    metering::usable(report.value.as_ref()?)
}

/// The report as it came, if it is a number at all.
fn raw(report: Field<'_, Object<'_>>) -> Option<Py<PyAny>> {
    report.value.filter(metering::is_number).map(|report| report.0.unbind())
}

/// The tokens that a reply is charged: at least `floor`, and never more than `requested`.
#[pyfunction]
#[pyo3(signature = (reply, requested=None, reported=None, basis=None, floor=None, *, count=None))]
#[pyo3(
    text_signature = "(reply, requested=None, reported=None, basis='estimate', floor=20, *, count=None)"
)]
fn charge<'py>(
    reply: &Any<'py>,
    requested: Arg<'_, 'py>,
    reported: Arg,
    basis: Arg,
    floor: Arg<'_, 'py>,
    count: Arg,
) -> PyResult<Bound<'py, Charge>> {
    let bounds = Bounds::read(&number("requested", requested), &number("floor", floor))?;
    let basis = Basis::read(&Field::new("basis", basis.cloned().map(Object)))?;
    let reported = number("reported", reported);
    if basis == Basis::Recount || count.is_some() {
        counts::require_callable("count", count)?;
    }
    let tokens = match count.filter(|_| basis == Basis::Recount) {
        Some(count) => {
            Some(counts::recount(reply, "count", count)?.tokens.try_into().unwrap_or(u32::MAX))
        }
        None => usable(&reported),
    };
    let counts = node::read(reply, |reply| metering::Charge::new(reply, bounds, basis, tokens))?;
    value::bound(reply.py(), Charge { counts, reported: raw(reported) })
}

/// The price of output tokens in the AI Horde's kudos. `size` is in billions of parameters.
#[pyfunction]
#[pyo3(signature = (tokens, size=None, context_tokens=None))]
#[pyo3(text_signature = "(tokens, size=13, context_tokens=1024)")]
fn kudos<'py>(tokens: &Any, size: Arg<'_, 'py>, context_tokens: Arg<'_, 'py>) -> Result<f64> {
    let tokens = number("tokens", Some(tokens)).u32()?;
    metering::kudos(tokens, &number("size", size), &number("context_tokens", context_tokens))
}

/// One count, for both the requester's bill and the worker's reward.
#[pyclass(extends = Value, frozen, module = "vorq_fast.metering")]
pub struct Charge {
    counts: metering::Charge,
    /// The worker's report, neither judged nor bounded. `None` if it was not a number.
    #[pyo3(get)]
    reported: Option<Py<PyAny>>,
}

methods!(
    impl Charge {
        fields! { tokens basis estimate reported }
        getters! { |self, py|
            tokens: u32 = self.counts.tokens;
            /// The basis that was used: `"estimate"` where there was no usable report.
            basis: &'static str = self.counts.basis.name();
            estimate: u32 = self.counts.estimate;
        }

        #[new]
        #[pyo3(signature = (tokens, basis, estimate, reported=None))]
        fn new(tokens: &Any, basis: &Any, estimate: &Any, reported: Arg) -> Result<New<Self>> {
            let counts = metering::Charge {
                tokens: field("tokens", tokens).u32()?,
                basis: Basis::read(&field("basis", basis))?,
                estimate: field("estimate", estimate).u32()?,
            };
            Ok(value::new(Self { counts, reported: raw(number("reported", reported)) }))
        }

        /// The atomic price of the prompt and these tokens: the `charge` of `vorq_fast.settle`.
        fn price(&self, rates: Ours<Rates>, units_in: &Any) -> Result<Atomic> {
            let units_in = number("units_in", Some(units_in)).u32()?;
            Ok(Atomic(rates.atomic.cap(units_in, self.counts.tokens)))
        }

        /// The price of these tokens in kudos.
        #[pyo3(signature = (size=None, context_tokens=None))]
        #[pyo3(text_signature = "($self, size=13, context_tokens=1024)")]
        fn kudos<'py>(&self, size: Arg<'_, 'py>, context_tokens: Arg<'_, 'py>) -> Result<f64> {
            let (size, context) = (number("size", size), number("context_tokens", context_tokens));
            metering::kudos(self.counts.tokens, &size, &context)
        }
    }
);
