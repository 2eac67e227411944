//! Verifying and opening orders, singly and in batches.

use std::collections::HashSet;

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyFrozenSet, PyList, PySet, PyString};

use super::args::{self, Any, Arg, Json, Ours, Pending, field, optional, read_json};
use super::batch::Batch;
use super::call::{self, clock};
use super::keys::BoxKey;
use super::money::Fees;
use super::network::{Ask, Network};
use super::node::Still;
use super::value::exports;
use super::verified::{OpenedOrder, VerifiedOrder};
use crate::error::{Error, Result};
use crate::json::Document;
use crate::network::{Account, Address};
use crate::order::{self, Checks, Submission, Verified};

exports!(verify_order, verify_orders, open_order, open_orders; VerifiedOrder, OpenedOrder);

type Outcomes<T> = Vec<Result<T>>;

/// The keywords that all four calls share.
struct Policy<'a, 'py> {
    network: Ours<'a, Network>,
    owners: Arg<'a, 'py>,
    fees: Option<Ours<'a, Fees>>,
    ask: Option<Ours<'a, Ask>>,
    now: Arg<'a, 'py>,
}

impl<'py> Policy<'_, 'py> {
    /// `owner` is given when only one order is to be checked.
    fn checks(&self, owner: Option<&Account>) -> PyResult<Checks> {
        let checks = Checks {
            now: optional("now", self.now, order::read_time)?.unwrap_or_else(clock),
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
        then: impl FnOnce(Outcomes<Verified>) -> Result<Outcomes<Done>> + Send,
    ) -> PyResult<Done> {
        let uploaded = container.map(|bytes| args::bytes("container", bytes)).transpose()?;
        let (network, uploaded) = (&self.network.0, uploaded.as_deref());
        let one = read_json!(Json::document(body)?, |it| Submission::read(it, network, uploaded))?;
        let checks = self.checks(Some(&one.order.signed.owner))?;
        Ok(call::run(body.py(), one.order.container.len(), || {
            then(order::verify_many(vec![Ok(one)], network, &checks)?)?.swap_remove(0)
        })?)
    }

    fn many<Done: Send>(
        &self,
        batch: &Batch<'py>,
        then: impl Fn(Outcomes<Verified>) -> Result<Outcomes<Done>> + Sync,
        deliver: impl Fn(Done) -> PyResult<Any<'py>>,
    ) -> PyResult<Bound<'py, PyList>> {
        let (network, checks) = (&self.network.0, self.checks(None)?);
        let read = |node: &Still| Submission::read(node, network, None);
        let parse = |text: &[u8]| Submission::read(&Document::parse(text)?.root(), network, None);
        batch.run(
            |_, body| Pending::new(Json::document(body)?, read, |one| one.order.container.len()),
            |chunk| {
                let submissions = chunk.iter_mut().map(|job| job.take(parse)).collect();
                then(order::verify_many(submissions, network, &checks)?)
            },
            |_, done| deliver(done),
        )
    }
}

/// Those who may order. A set or dict is only looked into, so a member of it that is no address
/// matches nobody. One in any other collection is refused.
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
    let address = |member: PyResult<Any>| match field("owners", &member?).hex() {
        Err(_) if hashed => Ok(None),
        address => Ok(Some(Address(address?))),
    };
    members.filter_map(|member| address(member).transpose()).collect()
}

/// The step after verifying, for a provider with this key.
fn opening<'a>(
    policy: &Policy<'a, '_>,
    key: Ours<'a, BoxKey>,
    expect: Arg,
) -> Result<impl Fn(Outcomes<Verified>) -> Result<Outcomes<order::Opened>> + Sync + Send + use<'a>>
{
    let expect = expect.map(|expect| args::shape("expect", expect)).transpose()?;
    let shape = order::model_shape(expect, policy.ask.map(|ask| ask.0).as_ref());
    let rules = policy.network.0.rules;
    Ok(move |verified| order::open_many(verified, rules, &key.0, shape))
}

/// Checks an order as the coordinator does, and raises if anything is wrong.
#[pyfunction]
#[pyo3(signature = (body, network, owners=None, fees=None, ask=None, now=None, *, container=None))]
fn verify_order<'a, 'py>(
    body: &Any<'py>,
    network: Ours<'a, Network>,
    owners: Arg<'a, 'py>,
    fees: Option<Ours<'a, Fees>>,
    ask: Option<Ours<'a, Ask>>,
    now: Arg<'a, 'py>,
    container: Arg,
) -> PyResult<Any<'py>> {
    let verified = Policy { network, owners, fees, ask, now }.one(body, container, Ok)?;
    VerifiedOrder::deliver(body.py(), verified)
}

/// `verify_order` for many bodies, on all cores.
#[pyfunction]
#[pyo3(signature = (bodies, network, owners=None, fees=None, ask=None, now=None, *, threads=None, return_exceptions=false))]
#[expect(clippy::too_many_arguments, reason = "Python keywords")]
fn verify_orders<'a, 'py>(
    bodies: &Any<'py>,
    network: Ours<'a, Network>,
    owners: Arg<'a, 'py>,
    fees: Option<Ours<'a, Fees>>,
    ask: Option<Ours<'a, Ask>>,
    now: Arg<'a, 'py>,
    threads: Arg<'_, 'py>,
    return_exceptions: bool,
) -> PyResult<Bound<'py, PyList>> {
    let batch = Batch::new("bodies", bodies, threads, return_exceptions)?;
    let deliver = |verified| VerifiedOrder::deliver(bodies.py(), verified);
    Policy { network, owners, fees, ask, now }.many(&batch, Ok, deliver)
}

/// Verifies an order, decrypts it, and counts its units again under the model's shape, `expect`.
#[pyfunction]
#[pyo3(signature = (body, network, key, expect=None, *, owners=None, fees=None, ask=None, now=None, container=None))]
#[expect(clippy::too_many_arguments, reason = "Python keywords")]
fn open_order<'a, 'py>(
    body: &Any<'py>,
    network: Ours<'a, Network>,
    key: Ours<'a, BoxKey>,
    expect: Arg,
    owners: Arg<'a, 'py>,
    fees: Option<Ours<'a, Fees>>,
    ask: Option<Ours<'a, Ask>>,
    now: Arg<'a, 'py>,
    container: Arg,
) -> PyResult<Any<'py>> {
    let policy = Policy { network, owners, fees, ask, now };
    OpenedOrder::deliver(body.py(), policy.one(body, container, opening(&policy, key, expect)?)?)
}

/// `open_order` for many bodies, on all cores.
#[pyfunction]
#[pyo3(signature = (bodies, network, key, expect=None, *, owners=None, fees=None, ask=None, now=None, threads=None, return_exceptions=false))]
#[expect(clippy::too_many_arguments, reason = "Python keywords")]
fn open_orders<'a, 'py>(
    bodies: &Any<'py>,
    network: Ours<'a, Network>,
    key: Ours<'a, BoxKey>,
    expect: Arg,
    owners: Arg<'a, 'py>,
    fees: Option<Ours<'a, Fees>>,
    ask: Option<Ours<'a, Ask>>,
    now: Arg<'a, 'py>,
    threads: Arg<'_, 'py>,
    return_exceptions: bool,
) -> PyResult<Bound<'py, PyList>> {
    let policy = Policy { network, owners, fees, ask, now };
    let open = opening(&policy, key, expect)?;
    let batch = Batch::new("bodies", bodies, threads, return_exceptions)?;
    policy.many(&batch, open, |opened| OpenedOrder::deliver(bodies.py(), opened))
}
