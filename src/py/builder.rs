//! `OrderBuilder`, and the sealer under it for callers that sign elsewhere.

use std::sync::Arc;

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyList;

use super::args::{self, Any, Arg, Json, Pending, optional, with_node};
use super::batch::{Batch, Each};
use super::call::{self, clock};
use super::keys::box_public_key;
use super::money::{Fees, Quote};
use super::network::{Ask, Network, Terms};
use super::node::Still;
use super::order::{Order, Written};
use super::signer::Signer;
use super::value;
use crate::error::{Error, Result};
use crate::json::Document;
use crate::network::{Account, Address};
use crate::order::{self, Draft, Entropy, Options};

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(quote, module)?)?;
    module.add_function(wrap_pyfunction!(build_with, module)?)?;
    module.add_class::<OrderBuilder>()?;
    module.add_class::<Sealer>()
}

/// `units_out`, `custom_id`, `expires_at` and `expect`.
type Keywords<'a, 'py> = [Arg<'a, 'py>; 4];

fn options([units_out, custom_id, expires_at, expect]: Keywords) -> Result<Options> {
    Ok(Options {
        hints: args::hints(units_out, expect)?,
        custom_id: optional("custom_id", custom_id, order::custom_id)?.flatten(),
        expires_at: optional("expires_at", expires_at, order::expiry)?,
    })
}

/// One request of a batch.
struct Job {
    draft: Pending<Draft>,
    ask: crate::network::Ask,
    options: Options,
}

/// A batch's requests, each with its own ask and keywords.
struct Requests<'py> {
    batch: Batch<'py>,
    asks: Each<'py>,
    keywords: Vec<Each<'py>>,
}

impl<'py> Requests<'py> {
    fn new(batch: Batch<'py>, ask: &Any<'py>, keywords: Keywords<'_, 'py>) -> PyResult<Self> {
        let named = ["units_out", "custom_id", "expires_at", "expect"].into_iter().zip(keywords);
        let keywords =
            named.map(|(name, value)| batch.each(name, value)).collect::<PyResult<_>>()?;
        Ok(Self { asks: batch.each("ask", Some(ask))?, keywords, batch })
    }

    /// Drafts each request, and gives the drafts that stand to `finish` a chunk at a time.
    fn run<Done: Send>(
        &self,
        sealer: &order::Sealer,
        finish: impl Fn(&mut [&mut Draft]) -> Result<Vec<Done>> + Sync,
        deliver: impl Fn(Done) -> PyResult<Any<'py>>,
    ) -> PyResult<Bound<'py, PyList>> {
        let read = |index, request: &Any<'py>| {
            let ask = self.asks.instance::<Ask>(index, "ask")?.get().0;
            let options = options(std::array::from_fn(|i| self.keywords[i].at(index)))?;
            let draft = |node: &Still| sealer.draft(node, &ask, &options, clock());
            let (draft, size) =
                Pending::new(Json::request(request)?, draft, |draft| draft.container.len())?;
            Ok((Job { draft, ask, options }, size))
        };
        let work = |chunk: &mut [Job]| {
            let drafts = chunk.iter_mut().map(|Job { draft, ask, options }| {
                draft.take(|text| {
                    sealer.draft(&Document::parse(text)?.root(), ask, options, clock())
                })
            });
            finish_standing(drafts.collect(), &finish)
        };
        self.batch.run(read, work, |_, done| deliver(done))
    }
}

/// Finishes the drafts that were not refused, and keeps each refusal in its place.
pub fn finish_standing<Done>(
    mut drafts: Vec<Result<Draft>>,
    finish: impl FnOnce(&mut [&mut Draft]) -> Result<Vec<Done>>,
) -> Result<Vec<Result<Done>>> {
    let mut done = finish(&mut drafts.iter_mut().flatten().collect::<Vec<_>>())?.into_iter();
    Ok(drafts.into_iter().filter_map(|draft| draft.map(|_| done.next()).transpose()).collect())
}

/// Builds orders for one signer on one network. Threads may share it, and a process may fork with it.
#[pyclass(frozen, module = "vorq_fast")]
pub struct OrderBuilder(pub order::Builder);

impl OrderBuilder {
    fn write(&self, orders: Vec<order::Order>) -> Vec<Written> {
        orders.into_iter().map(|order| Written::new(order, self.0.network())).collect()
    }

    fn deliver<'py>(&self, py: Python<'py>, written: Written) -> PyResult<Bound<'py, Order>> {
        Bound::new(py, written.deliver(py, self.0.network(), *self.0.fees())?)
    }
}

#[pymethods]
impl OrderBuilder {
    #[new]
    #[pyo3(signature = (signer, network, fees, max_amount=None, result_key=None))]
    fn new(
        signer: &Signer,
        network: &Network,
        fees: &Fees,
        max_amount: Arg,
        result_key: Arg,
    ) -> Result<Self> {
        let decimals = network.0.decimals;
        let budget = order::Budget {
            fees: fees.atomic(decimals)?,
            max_amount: max_amount
                .map(|most| args::usd("max_amount", most, decimals))
                .transpose()?,
        };
        let result_key = result_key.map(|key| box_public_key("result_key", key)).transpose()?;
        order::Builder::new(signer.0.clone(), Arc::clone(&network.0), budget, result_key).map(Self)
    }

    #[getter]
    fn owner(&self) -> &str {
        &self.0.sealer.owner.checksummed
    }

    #[getter]
    fn network<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, Network>> {
        value::bound(py, Network(Arc::clone(self.0.network())))
    }

    #[getter]
    fn fees<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, Fees>> {
        value::bound(py, Fees::from_atomic(self.0.fees(), self.0.network().decimals))
    }

    /// The worst case of a request, with nothing signed. `max_amount` does not limit a quote.
    #[pyo3(signature = (request, ask, units_out=None, expect=None))]
    fn quote<'py>(
        &self,
        request: &Any<'py>,
        ask: &Ask,
        units_out: Arg,
        expect: Arg,
    ) -> PyResult<Bound<'py, Quote>> {
        let (hints, network, fees) =
            (args::hints(units_out, expect)?, self.0.network(), self.0.fees());
        let quoted = with_node!(Json::request(request)?, |node| order::quote(
            node, &ask.0, network, fees, hints
        ))?;
        Quote::of(request.py(), quoted)
    }

    /// Counts, prices, seals and signs one request.
    #[pyo3(signature = (request, ask, units_out=None, custom_id=None, expires_at=None, expect=None))]
    fn build<'py>(
        &self,
        request: &Any<'py>,
        ask: &Ask,
        units_out: Arg,
        custom_id: Arg,
        expires_at: Arg,
        expect: Arg,
    ) -> PyResult<Bound<'py, Order>> {
        let (py, options) = (request.py(), options([units_out, custom_id, expires_at, expect])?);
        let mut draft = with_node!(Json::request(request)?, |node| self.0.sealer.draft(
            node,
            &ask.0,
            &options,
            clock()
        ))?;
        let size = draft.container.len();
        let mut written =
            call::run(py, size, || Ok(self.write(self.0.finish(&mut [&mut draft])?)))?;
        self.deliver(py, written.swap_remove(0))
    }

    /// `build` for many requests, on all cores. `ask` and each of its keywords may be a list.
    #[pyo3(signature = (requests, ask, threads=None, return_exceptions=false, *, units_out=None, custom_id=None, expires_at=None, expect=None))]
    #[expect(clippy::too_many_arguments, reason = "Python keywords")]
    fn build_many<'py>(
        &self,
        requests: &Any<'py>,
        ask: &Any<'py>,
        threads: Arg<'_, 'py>,
        return_exceptions: bool,
        units_out: Arg<'_, 'py>,
        custom_id: Arg<'_, 'py>,
        expires_at: Arg<'_, 'py>,
        expect: Arg<'_, 'py>,
    ) -> PyResult<Bound<'py, PyList>> {
        let batch = Batch::new("requests", requests, threads, return_exceptions)?;
        Requests::new(batch, ask, [units_out, custom_id, expires_at, expect])?.run(
            &self.0.sealer,
            |drafts| Ok(self.write(self.0.finish(drafts)?)),
            |written| Ok(self.deliver(requests.py(), written)?.into_any()),
        )
    }

    /// The same job under new fees, by default this builder's. Nothing is sealed again.
    #[pyo3(signature = (order, fees=None))]
    fn reprice<'py>(
        &self,
        py: Python<'py>,
        order: &Order,
        fees: Option<&Fees>,
    ) -> PyResult<Bound<'py, Order>> {
        let network = &order.network;
        let fees = fees.map_or(Ok(*self.0.fees()), |fees| fees.atomic(network.decimals))?;
        let signed = self.0.reprice(&order.signed, network, fees)?;
        let written =
            Written::new(order::Order { signed, container: order.container(py)? }, network);
        Bound::new(py, written.deliver(py, network, fees)?)
    }

    fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
        value::show(this, &["owner", "network", "fees"])
    }
}

/// `OrderBuilder.quote` for a caller that has no key.
#[pyfunction]
#[pyo3(signature = (request, ask, network, fees, units_out=None, expect=None))]
fn quote<'py>(
    request: &Any<'py>,
    ask: &Ask,
    network: &Network,
    fees: &Fees,
    units_out: Arg,
    expect: Arg,
) -> PyResult<Bound<'py, Quote>> {
    let (fees, hints) = (fees.atomic(network.0.decimals)?, args::hints(units_out, expect)?);
    let quoted = with_node!(Json::request(request)?, |node| order::quote(
        node, &ask.0, &network.0, &fees, hints
    ))?;
    Quote::of(request.py(), quoted)
}

/// For tests alone: builds with 96 given bytes of entropy for each request, at a given time.
#[pyfunction]
#[pyo3(signature = (builder, requests, ask, entropy, now, units_out=None, custom_id=None, expires_at=None, expect=None))]
#[expect(clippy::too_many_arguments, reason = "Python keywords")]
fn build_with<'py>(
    builder: &OrderBuilder,
    requests: Vec<Any<'py>>,
    ask: &Bound<'py, Ask>,
    entropy: &[u8],
    now: u64,
    units_out: Arg,
    custom_id: Arg,
    expires_at: Arg,
    expect: Arg,
) -> PyResult<Vec<Bound<'py, Order>>> {
    if entropy.len() != requests.len() * size_of::<Entropy>() {
        return Err(Error::field("entropy", "must be 96 bytes for each request").into());
    }
    let (options, sealer) =
        (options([units_out, custom_id, expires_at, expect])?, &builder.0.sealer);
    let draft = |request| {
        with_node!(Json::request(request)?, |node| sealer.draft(node, &ask.get().0, &options, now))
    };
    let mut drafts = requests.iter().map(draft).collect::<Result<Vec<_>>>()?;
    let entropy = entropy.as_chunks().0.as_chunks().0;
    let orders = builder.0.finish_with(&mut drafts.iter_mut().collect::<Vec<_>>(), entropy)?;
    builder.write(orders).into_iter().map(|written| builder.deliver(ask.py(), written)).collect()
}

/// Counts and seals for an owner whose key is elsewhere, such as in a key service.
#[pyclass(frozen, module = "vorq_fast._core")]
struct Sealer(order::Sealer);

#[pymethods]
impl Sealer {
    #[new]
    fn new(owner: &Any, result_key: &Any, network: &Network) -> Result<Self> {
        let owner = Arc::new(Account::new(Address(args::fixed("owner", owner)?), None));
        let result_key = box_public_key("result_key", result_key)?;
        Ok(Self(order::Sealer::new(
            Arc::clone(&network.0),
            owner,
            &result_key,
            order::Budget::default(),
        )))
    }

    /// The terms and the container of each request. The arguments are those of `build_many`.
    #[pyo3(signature = (requests, ask, threads=None, *, units_out=None, custom_id=None, expires_at=None, expect=None))]
    #[expect(clippy::too_many_arguments, reason = "Python keywords")]
    fn seal_many<'py>(
        &self,
        requests: &Any<'py>,
        ask: &Any<'py>,
        threads: Arg<'_, 'py>,
        units_out: Arg<'_, 'py>,
        custom_id: Arg<'_, 'py>,
        expires_at: Arg<'_, 'py>,
        expect: Arg<'_, 'py>,
    ) -> PyResult<Bound<'py, PyList>> {
        let (py, batch) = (requests.py(), Batch::new("requests", requests, threads, false)?);
        Requests::new(batch, ask, [units_out, custom_id, expires_at, expect])?.run(
            &self.0,
            |drafts| {
                self.0.seal(drafts, &order::fresh_entropy(drafts.len())?)?;
                Ok(drafts
                    .iter_mut()
                    .map(|draft| (draft.terms, std::mem::take(&mut draft.container)))
                    .collect())
            },
            |(terms, container)| (value::bound(py, Terms(terms))?, container).into_bound_py_any(py),
        )
    }
}
