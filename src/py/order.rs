//! A finished order, the other forms of its body, and settling it.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyInt};

use super::args::{self, Any, Arg, Json, field, optional, with_node};
use super::money::{Fees, Settlement};
use super::network::{Network, Terms};
use super::node::Object;
use super::value::{self, Atomic, New, Value};
use crate::error::{Error, Result};
use crate::json::field::Field;
use crate::json::{Document, Framed, Node};
use crate::money::{self, Outcome, Usage};
use crate::order::{self, INLINE_LIMIT, Received, Signed};

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(settle, module)?)?;
    module.add_class::<Order>()
}

/// An order and its body, before Python has them.
pub struct Written {
    signed: Signed,
    body: Framed,
    container_size: usize,
}

impl Written {
    pub fn new(order: order::Order, network: &crate::network::Network) -> Self {
        let order::Order { signed, container } = order;
        let container_size = container.len();
        Self { body: signed.body(network, container, None), signed, container_size }
    }

    pub fn deliver(
        self,
        py: Python<'_>,
        network: &Arc<crate::network::Network>,
        fees: money::Fees,
    ) -> PyResult<New<Order>> {
        let Self { signed, body, container_size } = self;
        let (body, network) = (body.into_pyobject(py)?.unbind(), Arc::clone(network));
        Ok(value::new(Order { signed, body, container_size, network, fees }))
    }
}

/// A sealed, counted, priced and signed order. Its amounts are atomic.
#[pyclass(extends = Value, frozen, module = "vorq_fast")]
pub struct Order {
    pub signed: Signed,
    /// The JSON to send to `POST /v1/jobs`. It holds the only copy of the container.
    #[pyo3(get)]
    body: Py<PyBytes>,
    container_size: usize,
    pub network: Arc<crate::network::Network>,
    fees: money::Fees,
}

impl Order {
    fn quote(&self) -> money::Quote {
        let terms = &self.signed.terms;
        self.fees.quote(terms.rates.cap(terms.units_in, terms.units_out))
    }
}

#[pymethods]
impl Order {
    /// Restores an order from a body that was stored, to settle or re-price it. It verifies nothing.
    #[new]
    #[pyo3(signature = (body, network, fees, *, container=None))]
    fn new(
        py: Python<'_>,
        body: &Any,
        network: &Network,
        fees: &Fees,
        container: Arg,
    ) -> PyResult<New<Self>> {
        let uploaded = container.map(|bytes| args::bytes("container", bytes)).transpose()?;
        let (network, fees) = (&network.0, fees.atomic(network.0.decimals)?);
        let Received { signed, container } =
            with_node!(Json::document(body)?, |node| Received::read(
                node,
                network,
                uploaded.as_deref()
            ))?;
        let terms = &signed.terms;
        if fees.quote(terms.rates.order_cap(terms.units_in, terms.units_out)?).amount()
            != signed.amount
        {
            return Err(Error::field("fees", "are not those that the order was priced with").into());
        }
        Written::new(order::Order { signed, container }, network).deliver(py, network, fees)
    }

    #[getter]
    fn job_id(&self) -> String {
        value::hex(self.signed.job_id)
    }

    #[getter]
    fn owner(&self) -> &str {
        &self.signed.owner.checksummed
    }

    #[getter]
    fn terms<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, Terms>> {
        value::bound(py, Terms(self.signed.terms))
    }

    #[getter]
    fn signature(&self) -> String {
        value::hex(self.signed.signature.bytes())
    }

    /// The payment's signature, where the network's rules have one.
    #[getter]
    fn auth_sig(&self) -> Option<String> {
        self.signed.auth_sig.map(value::hex)
    }

    /// The most that the job can be charged, before fees.
    #[getter]
    fn cap(&self) -> Atomic {
        Atomic(self.quote().cap)
    }

    #[getter]
    fn fee(&self) -> Atomic {
        Atomic(self.quote().fee)
    }

    #[getter]
    fn gas_fee(&self) -> u128 {
        self.fees.gas_fee
    }

    /// What the order locks: cap + fee + gas_fee.
    #[getter]
    fn amount(&self) -> Atomic {
        Atomic(self.signed.amount)
    }

    /// The raw container, for an upload.
    #[getter]
    pub fn container(&self, py: Python<'_>) -> Result<Vec<u8>> {
        let document = Document::parse(self.body.as_bytes(py))?;
        crate::json::decode_base64(&Field::new("container", document.root().get("container")))
    }

    /// Whether the container is too large for a single job's body. Then use `body_with_cid`.
    #[getter]
    fn needs_upload(&self) -> bool {
        self.container_size > INLINE_LIMIT
    }

    /// The signed terms alone, which ask the coordinator for a quote.
    #[getter]
    fn quote_body(&self) -> Vec<u8> {
        self.signed.short_body(&self.network, None)
    }

    /// The body that names the uploaded container.
    fn body_with_cid(&self, cid: &Any) -> Result<Vec<u8>> {
        Ok(self.signed.short_body(&self.network, Some(&field("cid", cid).text()?)))
    }

    /// The order as a line of a batch file, without the line's end.
    #[pyo3(signature = (url="/v1/responses"))]
    fn batch_line(&self, py: Python<'_>, url: &str) -> Result<Framed> {
        Ok(self.signed.body(&self.network, self.container(py)?, Some(url)))
    }

    /// What the wallet paid, from the coordinator's row for the job (`GET /v1/jobs/{id}`).
    fn settle<'py>(&self, job: &Any<'py>) -> PyResult<Bound<'py, Settlement>> {
        let (signed, network) = (&self.signed, &self.network);
        let outcome = with_node!(Json::document(job)?, |row| order::outcome_of(
            row,
            &signed.job_id,
            network
        ))?;
        Settlement::of(job.py(), signed.terms.settle(&self.fees, network.rules, outcome))
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<(Any<'py>, Any<'py>)> {
        let (py, order) = (this.py(), this.get());
        let network = value::bound(py, Network(Arc::clone(&order.network)))?;
        let fees = value::bound(py, Fees::from_atomic(&order.fees, order.network.decimals))?;
        value::remade_by(this, "__class__", (&order.body, network, fees))
    }

    fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
        value::show(this, &["job_id", "owner", "cap", "amount"])
    }
}

enum Status {
    Completed,
    Failed,
    Cancelled,
}

/// `None` is refused too: a status that is missing from a row must not bill as completed.
fn read_status(status: &Any) -> PyResult<Status> {
    let read = |status: &Object| match &*status.text()? {
        "completed" => Some(Status::Completed),
        "failed" => Some(Status::Failed),
        "cancelled" => Some(Status::Cancelled),
        _ => None,
    };
    Ok(field("status", status).read(r#""completed", "failed" or "cancelled""#, read)?)
}

/// Splits an order's amount, given the counts from whoever settled the job.
#[pyfunction]
#[pyo3(signature = (terms, fees, completion=None, prompt=None, cached=None, rate_in_cached=None, *, network, status=Status::Completed))]
#[pyo3(
    text_signature = "(terms, fees, completion=None, prompt=None, cached=0, rate_in_cached=None, *, network, status='completed')"
)]
#[expect(clippy::too_many_arguments, reason = "Python keywords")]
fn settle<'py>(
    py: Python<'py>,
    terms: &Terms,
    fees: &Fees,
    completion: Arg,
    prompt: Arg,
    cached: Arg,
    rate_in_cached: Arg,
    network: &Network,
    #[pyo3(from_py_with = read_status)] status: Status,
) -> PyResult<Bound<'py, Settlement>> {
    let decimals = network.0.decimals;
    let fees = fees.atomic(decimals)?;
    let rate = |rate: &Any| match rate.is_instance_of::<PyInt>() {
        true => field("rate_in_cached", rate).u128(),
        false => args::usd("rate_in_cached", rate, decimals),
    };
    let outcome = match status {
        Status::Completed => Outcome::Completed(Usage {
            completion: Field::new("completion", completion.cloned().map(Object)).count()?,
            prompt: optional("prompt", prompt, Field::count)?,
            cached: optional("cached", cached, Field::count)?.unwrap_or(0),
            rate_in_cached: rate_in_cached.map(rate).transpose()?,
        }),
        Status::Failed => Outcome::Failed,
        Status::Cancelled => Outcome::Unclaimed,
    };
    Settlement::of(py, terms.0.settle(&fees, network.0.rules, outcome))
}
