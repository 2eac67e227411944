//! A finished order, the other forms of its body, and settling it.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyBytes;

use super::args::{self, Any, Arg, Json, Ours, field, read_json};
use super::builder::SignedOrder;
use super::call::guarded;
use super::money::{Fees, Settlement};
use super::network::{Network, Terms};
use super::node::Object;
use super::value::{self, Atomic, New, Value, exports, hex, methods};
use crate::error::Result;
use crate::json::field::Field;
use crate::json::{Document, Framed, Node, decode_base64};
use crate::lines::Route;
use crate::money;
use crate::network;
use crate::order::{self, Paid, Received};

exports!(settle_row; Order);

/// `Order.settle`, for a caller that has kept only the order's terms.
#[pyfunction]
fn settle_row<'py>(
    terms: Ours<Terms>,
    job_id: &Any<'py>,
    network: Ours<Network>,
    fees: Ours<Fees>,
    job: &Any<'py>,
) -> PyResult<Bound<'py, Settlement>> {
    let (job_id, fees) = (args::fixed("job_id", job_id)?, fees.atomic(network.0.decimals)?);
    settle(&terms.0, &job_id, &network.0, &fees, job)
}

fn settle<'py>(
    terms: &network::Terms,
    job_id: &[u8; 32],
    network: &network::Network,
    fees: &money::Fees,
    job: &Any<'py>,
) -> PyResult<Bound<'py, Settlement>> {
    let outcome = read_json!(Json::document(job)?, |row| order::outcome_of(row, job_id, network))?;
    Settlement::of(job.py(), terms.settle(fees, network.rules, outcome))
}

/// An order and its body, before Python has them.
pub struct Written {
    paid: Paid,
    body: Framed,
    container_size: usize,
}

impl Written {
    pub fn new(order::Order { paid, container }: order::Order, network: &network::Network) -> Self {
        let container_size = container.len();
        Self { body: paid.body(network, container, None), paid, container_size }
    }

    pub fn deliver(
        self,
        py: Python<'_>,
        network: &Arc<network::Network>,
        fees: money::Fees,
    ) -> PyResult<New<Order>> {
        let Self { paid, body, container_size } = self;
        let (body, network) = (body.into_pyobject(py)?.unbind(), Arc::clone(network));
        Ok(value::new(Order { paid, body, container_size, network, fees }))
    }
}

/// An order that is sealed, signed and paid. Its amounts are atomic.
#[pyclass(extends = Value, frozen, module = "vorq_fast")]
pub struct Order {
    paid: Paid,
    /// The JSON to send to `POST /v1/jobs`. It holds the only copy of the container.
    #[pyo3(get)]
    body: Py<PyBytes>,
    container_size: usize,
    pub network: Arc<network::Network>,
    fees: money::Fees,
}

impl Order {
    /// The core's order, with its container taken back out of the body.
    pub fn unpacked(&self, py: Python<'_>) -> Result<order::Order> {
        let container = guarded(|| {
            let document = Document::parse(self.body.as_bytes(py))?;
            decode_base64(&Field::new("container", document.root().get("container")))
        });
        Ok(order::Order { paid: self.paid.clone(), container: container? })
    }
}

methods!(
    impl Order {
        getters! { |self, py|
            job_id: String = hex(self.paid.job_id);
            owner: &str = &self.paid.owner.checksummed;
            terms: PyResult<Bound<'py, Terms>> = value::bound(py, Terms(self.paid.terms));
            signature: String = hex(self.paid.signature.bytes());
            /// The payment's signature, where the network's rules have one.
            auth_sig: Option<String> = self.paid.auth_sig.map(hex);
            /// The most that the job can be charged, before fees.
            cap: Atomic = Atomic(self.paid.terms.cap());
            fee: Atomic = Atomic(self.fees.quote(self.paid.terms.cap()).fee);
            gas_fee: u128 = self.fees.gas_fee;
            /// What the order locks: cap + fee + gas_fee.
            amount: Atomic = Atomic(self.paid.amount);
            network: PyResult<Bound<'py, Network>> =
                value::bound(py, Network(Arc::clone(&self.network)));
            /// Those that the order was priced with.
            fees: PyResult<Bound<'py, Fees>> =
                value::bound(py, Fees::from_atomic(&self.fees, self.network.decimals));
            /// The raw container, for an upload.
            container: PyResult<Bound<'py, PyBytes>> = value::bytes(py, &self.unpacked(py)?.container);
            /// Whether the container is too large for a single job's body. Then use `body_with_cid`.
            needs_upload: bool = order::Order::needs_upload(self.container_size);
            /// The signed terms alone, which ask the coordinator for a quote.
            quote_body: Vec<u8> = self.paid.head().quote_body(&self.network);
            /// The order without its payment, to pay again under other fees.
            signed: Result<SignedOrder> =
                guarded(|| order::SignedOrder::of(self.unpacked(py)?, &self.network)).map(SignedOrder);
        }

        /// Restores an order from a stored body, to settle or re-price it. It verifies nothing.
        #[new]
        #[pyo3(signature = (body, network, fees, *, container=None))]
        fn new(
            body: &Any,
            network: Ours<Network>,
            fees: Ours<Fees>,
            container: Arg,
        ) -> PyResult<New<Self>> {
            let uploaded = container.map(|bytes| args::bytes("container", bytes)).transpose()?;
            let (network, fees) = (&network.0, fees.atomic(network.0.decimals)?);
            let json = Json::document(body)?;
            let received = read_json!(json, |node| Received::read(node, network, uploaded.as_deref()));
            let order = order::Order::restore(received?, &fees)?;
            Written::new(order, network).deliver(body.py(), network, fees)
        }

        /// The body that names the uploaded container.
        fn body_with_cid(&self, cid: &Any) -> Result<Vec<u8>> {
            Ok(self.paid.body_with_cid(&self.network, &order::short_name(&field("cid", cid))?))
        }

        /// The order as a line of a batch file, without the line's end.
        #[pyo3(signature = (url=None), text_signature = "($self, url='/v1/responses')")]
        fn batch_line<'py>(&self, py: Python<'py>, url: Arg) -> PyResult<Bound<'py, PyBytes>> {
            let (_, route) = Route::read(&Field::new("url", url.cloned().map(Object)))?;
            let body = self.body.as_bytes(py);
            value::bytes(py, &guarded(|| Ok(self.paid.line_of(&self.network, body, route.endpoint())))?)
        }

        /// What the wallet paid, from the coordinator's row for the job.
        fn settle<'py>(&self, job: &Any<'py>) -> PyResult<Bound<'py, Settlement>> {
            settle(&self.paid.terms, &self.paid.job_id, &self.network, &self.fees, job)
        }

        fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<(Any<'py>, Any<'py>)> {
            let (py, order) = (this.py(), this.get());
            value::remade_by(this, "__class__", (&order.body, order.network(py)?, order.fees(py)?))
        }

        fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
            value::show(this, &["job_id", "owner", "cap", "amount"])
        }
    }
);
