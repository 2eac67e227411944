//! Verifying and opening orders, singly and in batches.

use std::collections::HashSet;

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyFrozenSet, PyList, PySet, PyString};

use super::args::{self, Any, Arg, Json, Pending, field, optional, with_node};
use super::batch::Batch;
use super::call::{self, clock};
use super::keys::BoxKey;
use super::money::Fees;
use super::network::{Ask, Network};
use super::node::{Object, Still};
use super::verified::{OpenedOrder, VerifiedOrder};
use crate::error::{Error, Result};
use crate::json::{Document, Node, View};
use crate::network::{Account, Address};
use crate::order::{self, Checks, Received, Verified};
use crate::units::Shape;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(verify_order, module)?)?;
    module.add_function(wrap_pyfunction!(verify_orders, module)?)?;
    module.add_function(wrap_pyfunction!(open_order, module)?)?;
    module.add_function(wrap_pyfunction!(open_orders, module)?)?;
    module.add_class::<VerifiedOrder>()?;
    module.add_class::<OpenedOrder>()
}

/// The keywords that all four calls share.
struct Policy<'a, 'py> {
    network: &'a Network,
    owners: Arg<'a, 'py>,
    fees: Option<&'a Fees>,
    ask: Option<&'a Ask>,
    now: Arg<'a, 'py>,
}

impl<'py> Policy<'_, 'py> {
    /// `owner` is given when only one order is to be checked.
    fn checks(&self, owner: Option<&Account>) -> PyResult<Checks> {
        let seconds = |time: &Object| match time.view() {
            View::Float(seconds) if seconds >= 0.0 => Some(seconds as u64),
            _ => time.natural()?.try_into().ok(),
        };
        let now = optional("now", self.now, |now| now.read("seconds since 1970", seconds))?;
        let checks = Checks {
            now: now.unwrap_or_else(clock),
            owners: self.owners.map(|owners| addresses(owners, owner)).transpose()?,
            fees: self.fees.map(|fees| fees.atomic(self.network.0.decimals)).transpose()?,
            ask: self.ask.map(|ask| ask.0),
        };
        checks.suit(&self.network.0)?;
        Ok(checks)
    }

    fn one<Done: Send>(
        &self,
        body: &Any<'py>,
        container: Arg,
        then: impl FnOnce(Verified) -> Result<Done> + Send,
    ) -> PyResult<Done> {
        let uploaded = container.map(|bytes| args::bytes("container", bytes)).transpose()?;
        let network = &self.network.0;
        let order = with_node!(Json::document(body)?, |node| Received::read(
            node,
            network,
            uploaded.as_deref()
        ))?;
        let checks = self.checks(Some(&order.signed.owner))?;
        Ok(call::run(body.py(), order.container.len(), || {
            then(order::verify_many(vec![Ok(order)], network, &checks)?.swap_remove(0)?)
        })?)
    }

    fn many<Done: Send>(
        &self,
        batch: &Batch<'py>,
        then: impl Fn(Verified) -> Result<Done> + Sync,
        deliver: impl Fn(Done) -> PyResult<Any<'py>>,
    ) -> PyResult<Bound<'py, PyList>> {
        let (network, checks) = (&self.network.0, self.checks(None)?);
        batch.run(
            |_, body| {
                let read = |node: &Still| Received::read(node, network, None);
                Pending::new(Json::document(body)?, read, |order| order.container.len())
            },
            |chunk| {
                let parse =
                    |text: &[u8]| Received::read(&Document::parse(text)?.root(), network, None);
                let orders = chunk.iter_mut().map(|job| job.take(parse)).collect();
                let outcomes = order::verify_many(orders, network, &checks)?;
                Ok(outcomes.into_iter().map(|verified| then(verified?)).collect())
            },
            |_, done| deliver(done),
        )
    }
}

/// Those who may order. A set or dict that holds `owner` is not read any further.
fn addresses(owners: &Any, owner: Option<&Account>) -> PyResult<HashSet<Address>> {
    let hashed = owners.is_instance_of::<PySet>()
        || owners.is_instance_of::<PyFrozenSet>()
        || owners.is_instance_of::<PyDict>();
    if let Some(owner) = owner.filter(|_| hashed)
        && (owners.contains(&owner.checksummed)?
            || owners.contains(owner.checksummed.to_lowercase())?)
    {
        return Ok(HashSet::from([owner.address]));
    }
    let single = owners.is_instance_of::<PyString>() || owners.is_instance_of::<PyBytes>();
    let members = owners.try_iter().ok().filter(|_| !single);
    let members =
        members.ok_or_else(|| Error::field("owners", "must be a collection of addresses"))?;
    members.map(|member| Ok(Address(field("owners", &member?).hex()?))).collect()
}

fn shape(expect: Arg) -> Result<Shape> {
    expect.map_or(Ok(Shape::Text), |expect| args::shape("expect", expect))
}

/// Checks an order as the coordinator does, and raises if anything is wrong.
#[pyfunction]
#[pyo3(signature = (body, network, owners=None, fees=None, ask=None, now=None, *, container=None))]
fn verify_order<'py>(
    body: &Any<'py>,
    network: &Network,
    owners: Arg<'_, 'py>,
    fees: Option<&Fees>,
    ask: Option<&Ask>,
    now: Arg<'_, 'py>,
    container: Arg,
) -> PyResult<Any<'py>> {
    let policy = Policy { network, owners, fees, ask, now };
    let verified = policy.one(body, container, Ok)?;
    VerifiedOrder::deliver(body.py(), &verified)
}

/// `verify_order` for many bodies, on all cores.
#[pyfunction]
#[pyo3(signature = (bodies, network, owners=None, fees=None, ask=None, now=None, *, threads=None, return_exceptions=false))]
#[expect(clippy::too_many_arguments, reason = "Python keywords")]
fn verify_orders<'py>(
    bodies: &Any<'py>,
    network: &Network,
    owners: Arg<'_, 'py>,
    fees: Option<&Fees>,
    ask: Option<&Ask>,
    now: Arg<'_, 'py>,
    threads: Arg<'_, 'py>,
    return_exceptions: bool,
) -> PyResult<Bound<'py, PyList>> {
    Policy { network, owners, fees, ask, now }.many(
        &Batch::new("bodies", bodies, threads, return_exceptions)?,
        Ok,
        |verified| VerifiedOrder::deliver(bodies.py(), &verified),
    )
}

/// Verifies an order, decrypts it, and counts its units again under the model's shape, `expect`.
#[pyfunction]
#[pyo3(signature = (body, network, key, expect=None, *, owners=None, fees=None, ask=None, now=None, container=None))]
#[pyo3(
    text_signature = "(body, network, key, expect='text', *, owners=None, fees=None, ask=None, now=None, container=None)"
)]
#[expect(clippy::too_many_arguments, reason = "Python keywords")]
fn open_order<'py>(
    body: &Any<'py>,
    network: &Network,
    key: &BoxKey,
    expect: Arg,
    owners: Arg<'_, 'py>,
    fees: Option<&Fees>,
    ask: Option<&Ask>,
    now: Arg<'_, 'py>,
    container: Arg,
) -> PyResult<Any<'py>> {
    let (shape, policy) = (shape(expect)?, Policy { network, owners, fees, ask, now });
    let opened = policy
        .one(body, container, |verified| order::open(verified, network.0.rules, &key.0, shape))?;
    OpenedOrder::deliver(body.py(), opened)
}

/// `open_order` for many bodies, on all cores.
#[pyfunction]
#[pyo3(signature = (bodies, network, key, expect=None, *, owners=None, fees=None, ask=None, now=None, threads=None, return_exceptions=false))]
#[pyo3(
    text_signature = "(bodies, network, key, expect='text', *, owners=None, fees=None, ask=None, now=None, threads=None, return_exceptions=False)"
)]
#[expect(clippy::too_many_arguments, reason = "Python keywords")]
fn open_orders<'py>(
    bodies: &Any<'py>,
    network: &Network,
    key: &BoxKey,
    expect: Arg,
    owners: Arg<'_, 'py>,
    fees: Option<&Fees>,
    ask: Option<&Ask>,
    now: Arg<'_, 'py>,
    threads: Arg<'_, 'py>,
    return_exceptions: bool,
) -> PyResult<Bound<'py, PyList>> {
    let shape = shape(expect)?;
    Policy { network, owners, fees, ask, now }.many(
        &Batch::new("bodies", bodies, threads, return_exceptions)?,
        |verified| order::open(verified, network.0.rules, &key.0, shape),
        |opened| OpenedOrder::deliver(bodies.py(), opened),
    )
}
