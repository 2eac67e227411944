//! What verifying and opening an order return.

use pyo3::prelude::*;

use super::args::{Any, Ours};
use super::call::guarded;
use super::network::Terms;
use super::node;
use super::results;
use super::value::{self, Atomic, New, Value, methods};
use crate::json::{Document, Framed};
use crate::order::{Opened, Verified};

/// An order that passed every check.
#[pyclass(extends = Value, subclass, frozen, module = "vorq_fast")]
pub struct VerifiedOrder {
    #[pyo3(get)]
    owner: String,
    #[pyo3(get)]
    job_id: String,
    terms: crate::network::Terms,
    #[pyo3(get)]
    cap: Atomic,
    /// What the order locks, if its payment signs that or `fees` were given.
    #[pyo3(get)]
    amount: Option<Atomic>,
    /// The endpoint that the body names, if it is a line of a batch file.
    #[pyo3(get)]
    url: Option<String>,
}

impl VerifiedOrder {
    fn of(Verified { order, url, cap, amount }: Verified) -> New<Self> {
        value::new(Self {
            owner: order.signed.owner.checksummed.clone(),
            job_id: value::hex(order.signed.job_id),
            terms: order.signed.terms,
            cap: Atomic(cap),
            amount: amount.map(Atomic),
            url: url.map(String::from),
        })
    }

    pub fn deliver(py: Python<'_>, verified: Verified) -> PyResult<Any<'_>> {
        Ok(Bound::new(py, Self::of(verified))?.into_any())
    }
}

methods!(
    impl VerifiedOrder {
        fields! { owner job_id terms cap amount url }
        getters! { |self, py|
            terms: PyResult<Bound<'py, Terms>> = value::bound(py, Terms(self.terms));
        }

        #[new]
        #[pyo3(signature = (owner, job_id, terms, cap, amount, url=None))]
        fn new(
            owner: String,
            job_id: String,
            terms: Ours<Terms>,
            cap: Atomic,
            amount: Option<Atomic>,
            url: Option<String>,
        ) -> New<Self> {
            value::new(Self { owner, job_id, terms: terms.0, cap, amount, url })
        }
    }
);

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
            input: node::load(py, &guarded(|| Document::parse(&opened.input))?)?.unbind(),
            result_key: const_hex::encode(opened.result_key.bytes()),
            custom_id: opened.custom_id,
            counted_in: opened.recount.units_in,
            counted_out: opened.recount.units_out,
        };
        Ok(Bound::new(py, VerifiedOrder::of(opened.verified).add_subclass(this))?.into_any())
    }
}

methods!(
    impl OpenedOrder {
        fields! { owner job_id terms cap amount input result_key custom_id counted_in counted_out url }

        #[new]
        #[pyo3(signature = (owner, job_id, terms, cap, amount, input, result_key, custom_id, counted_in, counted_out, url=None))]
        #[expect(clippy::too_many_arguments, reason = "one for each field")]
        fn new(
            owner: String,
            job_id: String,
            terms: Ours<Terms>,
            cap: Atomic,
            amount: Option<Atomic>,
            input: Py<PyAny>,
            result_key: String,
            custom_id: Option<String>,
            counted_in: u32,
            counted_out: Option<u32>,
            url: Option<String>,
        ) -> New<Self> {
            let this = Self { input, result_key, custom_id, counted_in, counted_out };
            VerifiedOrder::new(owner, job_id, terms, cap, amount, url).add_subclass(this)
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
);
