//! What verifying and opening an order return.

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyTuple};

use super::args::{self, Any};
use super::network::Terms;
use super::results;
use super::value::{self, Atomic, New, Value};
use crate::json::Framed;
use crate::order::{Opened, Verified};

/// An order that passed every check.
#[pyclass(extends = Value, subclass, frozen, get_all, module = "vorq_fast")]
pub struct VerifiedOrder {
    owner: String,
    job_id: String,
    terms: Py<Terms>,
    cap: Atomic,
    /// What the order locks, if its payment signs that or `fees` were given.
    amount: Option<Atomic>,
}

impl VerifiedOrder {
    fn of(py: Python<'_>, Verified { order, cap, amount }: &Verified) -> PyResult<New<Self>> {
        let signed = &order.signed;
        let (owner, job_id) = (signed.owner.checksummed.clone(), value::hex(signed.job_id));
        let terms = value::bound(py, Terms(signed.terms))?.unbind();
        Ok(Self::new(owner, job_id, terms, Atomic(*cap), amount.map(Atomic)))
    }

    pub fn deliver<'py>(py: Python<'py>, verified: &Verified) -> PyResult<Any<'py>> {
        Ok(Bound::new(py, Self::of(py, verified)?)?.into_any())
    }
}

#[pymethods]
impl VerifiedOrder {
    #[classattr]
    fn __match_args__(py: Python<'_>) -> PyResult<Bound<'_, PyTuple>> {
        PyTuple::new(py, ["owner", "job_id", "terms", "cap", "amount"])
    }

    #[new]
    fn new(
        owner: String,
        job_id: String,
        terms: Py<Terms>,
        cap: Atomic,
        amount: Option<Atomic>,
    ) -> New<Self> {
        value::new(Self { owner, job_id, terms, cap, amount })
    }
}

/// A verified order with its request in the clear. Its `repr` leaves the request out.
#[pyclass(extends = VerifiedOrder, frozen, get_all, module = "vorq_fast")]
pub struct OpenedOrder {
    input: Py<PyAny>,
    result_key: String,
    custom_id: Option<String>,
    /// The provider's own input count, beside the declared `terms.units_in`.
    counted_in: u32,
    /// The output that the request's own fields ask for. Only `terms.units_out` is paid for.
    counted_out: Option<u32>,
}

impl OpenedOrder {
    pub fn deliver(py: Python<'_>, opened: Opened) -> PyResult<Any<'_>> {
        let this = Self {
            input: args::loads(&PyBytes::new(py, &opened.input))?.unbind(),
            result_key: const_hex::encode(opened.result_key.bytes()),
            custom_id: opened.custom_id,
            counted_in: opened.recount.units_in,
            counted_out: opened.recount.units_out,
        };
        Ok(Bound::new(py, VerifiedOrder::of(py, &opened.verified)?.add_subclass(this))?.into_any())
    }
}

#[pymethods]
impl OpenedOrder {
    #[classattr]
    fn __match_args__(py: Python<'_>) -> PyResult<Bound<'_, PyTuple>> {
        let names =
            "owner job_id terms cap amount input result_key custom_id counted_in counted_out";
        PyTuple::new(py, names.split(' ').collect::<Vec<_>>())
    }

    #[new]
    #[expect(clippy::too_many_arguments, reason = "one for each field")]
    fn new(
        owner: String,
        job_id: String,
        terms: Py<Terms>,
        cap: Atomic,
        amount: Option<Atomic>,
        input: Py<PyAny>,
        result_key: String,
        custom_id: Option<String>,
        counted_in: u32,
        counted_out: Option<u32>,
    ) -> New<Self> {
        let this = Self { input, result_key, custom_id, counted_in, counted_out };
        VerifiedOrder::new(owner, job_id, terms, cap, amount).add_subclass(this)
    }

    /// Stamps a result with this job's ids, and seals it to the client's result key.
    fn seal_result(this: &Bound<'_, Self>, output: &Any) -> PyResult<Framed> {
        let [result_key, job_id, custom_id] =
            ["result_key", "job_id", "custom_id"].map(|name| this.getattr(name));
        results::seal_result(output, &result_key?, &job_id?, Some(&custom_id?))
    }

    fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
        value::show(this, &["owner", "job_id", "custom_id", "counted_in", "counted_out"])
    }
}
