//! `OrderBuilder`, which seals, signs and pays in one step.
#![expect(clippy::too_many_arguments, reason = "Python keywords")]

mod quotes;
mod requests;
mod stages;
mod store_key;

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyList;

pub use self::requests::finish_standing;
use self::requests::{Keywords, draft, draft_many};
pub use self::stages::SignedOrder;
use super::args::{self, Any, Arg, Ours};
use super::batch::Batch;
use super::call::{self, clock, guarded};
use super::keys::box_public_key;
use super::money::{Fees, Quote};
use super::network::{Ask, Network};
use super::order::{Order, Written};
use super::signer::Signer;
use super::value::{self, methods};
use crate::error::{Error, Result};
use crate::order::{self, Budget, Entropy};

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(build_with, module)?)?;
    module.add_class::<OrderBuilder>()?;
    module.add_class::<store_key::StoreKey>()?;
    quotes::register(module)?;
    stages::register(module)
}

fn budget(fees: Option<&Fees>, most: Arg, network: &crate::network::Network) -> Result<Budget> {
    Ok(Budget {
        fees: fees.map(|fees| fees.atomic(network.decimals)).transpose()?.unwrap_or_default(),
        max_amount: most.map(|most| args::usd("max_amount", most, network.decimals)).transpose()?,
    })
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

methods!(
    impl OrderBuilder {
        getters! { |self, py|
            owner: &str = &self.0.sealer.owner.checksummed;
            network: PyResult<Bound<'py, Network>> =
                value::bound(py, Network(Arc::clone(self.0.network())));
            fees: PyResult<Bound<'py, Fees>> =
                value::bound(py, Fees::from_atomic(self.0.fees(), self.0.network().decimals));
        }

        #[new]
        #[pyo3(signature = (signer, network, fees, max_amount=None, result_key=None))]
        fn new(
            signer: Ours<Signer>,
            network: Ours<Network>,
            fees: Ours<Fees>,
            max_amount: Arg,
            result_key: Arg,
        ) -> Result<Self> {
            let budget = budget(Some(&fees), max_amount, &network.0)?;
            let key = result_key.map(|key| box_public_key("result_key", key)).transpose()?;
            order::Builder::new(signer.0.clone(), Arc::clone(&network.0), budget, key).map(Self)
        }

        /// The worst case of a request, with nothing signed. `max_amount` does not limit a quote.
        #[pyo3(signature = (request, ask, units_out=None, expect=None, *, respell=true))]
        fn quote<'py>(
            &self,
            request: &Any<'py>,
            ask: Ours<Ask>,
            units_out: Arg,
            expect: Arg,
            respell: bool,
        ) -> PyResult<Bound<'py, Quote>> {
            let keywords = Keywords::counting(units_out, expect, respell);
            quotes::quote_one(request, &ask.0, self.0.network(), self.0.fees(), keywords)
        }

        /// Respells, counts, prices, seals and signs one request.
        #[pyo3(signature = (request, ask, units_out=None, custom_id=None, expires_at=None, expect=None, *, respell=true))]
        fn build<'py>(
            &self,
            request: &Any<'py>,
            ask: Ours<Ask>,
            units_out: Arg,
            custom_id: Arg,
            expires_at: Arg,
            expect: Arg,
            respell: bool,
        ) -> PyResult<Bound<'py, Order>> {
            let keywords = Keywords([units_out, custom_id, expires_at, expect], respell);
            let mut draft = draft(&self.0.sealer, request, &ask.0, keywords, clock())?;
            let (py, size) = (request.py(), draft.container.len());
            let written = call::run(py, size, || Ok(self.write(self.0.finish(&mut [&mut draft])?)));
            self.deliver(py, written?.swap_remove(0))
        }

        /// `build` for many requests, on all cores. `ask` and each of its keywords may be a list.
        #[pyo3(signature = (requests, ask, threads=None, return_exceptions=false, *, units_out=None, custom_id=None, expires_at=None, expect=None, respell=true))]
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
            respell: bool,
        ) -> PyResult<Bound<'py, PyList>> {
            draft_many(
                &self.0.sealer,
                Batch::new("requests", requests, threads, return_exceptions)?,
                ask,
                Keywords([units_out, custom_id, expires_at, expect], respell),
                |drafts| Ok(self.write(self.0.finish(drafts)?)),
                |written| Ok(self.deliver(requests.py(), written)?.into_any()),
            )
        }

        /// The same job under new fees, by default this builder's. Nothing is sealed again.
        #[pyo3(signature = (order, fees=None))]
        fn reprice<'py>(
            &self,
            py: Python<'py>,
            order: Ours<Order>,
            fees: Option<Ours<Fees>>,
        ) -> PyResult<Bound<'py, Order>> {
            let network = &order.network;
            let fees = fees.map_or(Ok(*self.0.fees()), |fees| fees.atomic(network.decimals))?;
            let repriced = guarded(|| self.0.reprice(order.unpacked(py)?, network, fees))?;
            Bound::new(py, Written::new(repriced, network).deliver(py, network, fees)?)
        }

        fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
            value::show(this, &["owner", "network", "fees"])
        }
    }
);

/// For tests alone: builds with 96 given bytes of entropy for each request, at a given time.
#[pyfunction]
#[pyo3(signature = (builder, requests, ask, entropy, now, units_out=None, custom_id=None, expires_at=None, expect=None, *, respell=true))]
fn build_with<'py>(
    builder: &Bound<'py, OrderBuilder>,
    requests: Vec<Any<'py>>,
    ask: Ours<Ask>,
    entropy: &[u8],
    now: u64,
    units_out: Arg,
    custom_id: Arg,
    expires_at: Arg,
    expect: Arg,
    respell: bool,
) -> PyResult<Vec<Bound<'py, Order>>> {
    if entropy.len() != requests.len() * size_of::<Entropy>() {
        return Err(Error::field("entropy", "must be 96 bytes for each request").into());
    }
    let (py, builder) = (builder.py(), builder.get());
    let keywords = Keywords([units_out, custom_id, expires_at, expect], respell);
    let drafts = requests.iter().map(|one| draft(&builder.0.sealer, one, &ask.0, keywords, now));
    let (mut drafts, entropy) = (drafts.collect::<Result<Vec<_>>>()?, entropy.as_chunks().0);
    let orders = builder.0.finish_with(&mut Vec::from_iter(&mut drafts), entropy.as_chunks().0)?;
    builder.write(orders).into_iter().map(|written| builder.deliver(py, written)).collect()
}
