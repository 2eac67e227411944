//! What an order is made for and of: a network, a provider's ask, and the signed terms.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyTuple};

use super::args::{self, Any, Arg, Json, field, optional, with_node};
use super::keys::box_public_key;
use super::money::{Rates, atomic_rates};
use super::value::{self, New, Value};
use crate::network::{self, Address, Venue};
use crate::rules::Rules;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Network>()?;
    module.add_class::<Ask>()?;
    module.add_class::<Terms>()
}

/// The public exchange on one chain, or a gateway's private network.
#[pyclass(extends = Value, frozen, module = "vorq_fast")]
pub struct Network(pub Arc<network::Network>);

#[pymethods]
impl Network {
    /// From the body of `GET /evm/chain`. `rules` serves a registry that is not known here.
    #[staticmethod]
    #[pyo3(signature = (body, rules=None))]
    fn from_wire<'py>(body: &Any<'py>, rules: Arg) -> PyResult<Bound<'py, Self>> {
        let rules = args::rules(rules)?;
        let network =
            with_node!(Json::document(body)?, |node| network::Network::from_wire(node, rules))?;
        value::bound(body.py(), Self(Arc::new(network)))
    }

    /// A network whose orders are signed with Ed25519, and are valid under this name alone.
    #[staticmethod]
    #[pyo3(signature = (name, rules=None, decimals=None))]
    #[pyo3(text_signature = "(name, rules='0.2.0', decimals=6)")]
    fn private<'py>(name: &Any<'py>, rules: Arg, decimals: Arg) -> PyResult<Bound<'py, Self>> {
        let network = network::Network {
            venue: Venue::Private(field("name", name).text()?.into_owned()),
            rules: args::rules(rules)?.unwrap_or(Rules::V020),
            decimals: args::decimals(decimals)?,
        };
        value::bound(name.py(), Self(Arc::new(network)))
    }

    #[getter]
    fn rules(&self) -> &'static str {
        self.0.rules.name()
    }

    #[getter]
    fn decimals(&self) -> u8 {
        self.0.decimals
    }

    /// A private network's name.
    #[getter]
    fn name(&self) -> Option<&str> {
        self.0.audience().ok()
    }

    #[getter]
    fn chain_id(&self) -> Option<u64> {
        self.0.chain().ok().map(|chain| chain.id)
    }

    #[getter]
    fn job_registry(&self) -> Option<String> {
        self.0.chain().ok().map(|chain| chain.job_registry().checksummed())
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<(Any<'py>, Any<'py>)> {
        let (class, network) = (this.get_type(), &this.get().0);
        let (rules, decimals) = (network.rules.name(), network.decimals);
        match &network.venue {
            Venue::Chain(chain) => {
                value::remade_by(&class, "from_wire", (chain.to_wire(decimals), rules))
            }
            Venue::Private(name) => value::remade_by(&class, "private", (name, rules, decimals)),
        }
    }

    fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
        match this.get().0.venue {
            Venue::Chain(_) => {
                value::show(this, &["chain_id", "job_registry", "rules", "decimals"])
            }
            Venue::Private(_) => value::show(this, &["name", "rules", "decimals"]),
        }
    }
}

/// A provider's offer for one model in one window of time.
#[pyclass(extends = Value, frozen, module = "vorq_fast")]
pub struct Ask(pub network::Ask);

#[pymethods]
impl Ask {
    #[classattr]
    #[pyo3(name = "__match_args__")]
    const FIELDS: (&str, &str, &str, &str, &str) =
        ("model_id", "provider_id", "box_key", "rates", "sla_secs");

    #[new]
    #[pyo3(signature = (model_id, provider_id, box_key, rates, sla=None))]
    #[pyo3(text_signature = "(model_id, provider_id, box_key, rates, sla='batch')")]
    fn new(
        model_id: &Any,
        provider_id: &Any,
        box_key: &Any,
        rates: &Rates,
        sla: Arg,
    ) -> PyResult<New<Self>> {
        Ok(value::new(Self(network::Ask {
            model_id: field("model_id", model_id).u32()?,
            provider_id: field("provider_id", provider_id).u32()?,
            box_key: box_public_key("box_key", box_key)?,
            rates: rates.atomic,
            decimals: rates.decimals,
            sla_secs: optional("sla", sla, network::sla_seconds)?.unwrap_or(crate::rules::DAY),
        })))
    }

    #[getter]
    fn model_id(&self) -> u32 {
        self.0.model_id
    }

    #[getter]
    fn provider_id(&self) -> u32 {
        self.0.provider_id
    }

    #[getter]
    fn box_key(&self) -> String {
        const_hex::encode(self.0.box_key.bytes())
    }

    #[getter]
    fn rates<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, Rates>> {
        value::bound(py, Rates { atomic: self.0.rates, decimals: self.0.decimals })
    }

    #[getter]
    fn sla_secs(&self) -> u32 {
        self.0.sla_secs
    }
}

/// What an order's signature covers. The rates are atomic.
#[pyclass(extends = Value, frozen, module = "vorq_fast")]
pub struct Terms(pub network::Terms);

#[pymethods]
impl Terms {
    #[classattr]
    fn __match_args__(py: Python<'_>) -> PyResult<Bound<'_, PyTuple>> {
        let names = "c model_id sla_secs rate_in rate_out units_in units_out designated expires_at";
        PyTuple::new(py, names.split(' ').collect::<Vec<_>>())
    }

    #[new]
    #[expect(clippy::too_many_arguments, reason = "one for each signed field")]
    fn new(
        c: &Any,
        model_id: &Any,
        sla_secs: &Any,
        rate_in: &Any,
        rate_out: &Any,
        units_in: &Any,
        units_out: &Any,
        designated: &Any,
        expires_at: &Any,
    ) -> PyResult<New<Self>> {
        Ok(value::new(Self(network::Terms {
            c: args::fixed("c", c)?,
            model_id: field("model_id", model_id).u32()?,
            sla_secs: field("sla_secs", sla_secs).u32()?,
            rates: atomic_rates(rate_in, rate_out)?,
            units_in: field("units_in", units_in).u32()?,
            units_out: field("units_out", units_out).u32()?,
            designated: field("designated", designated).u32()?,
            expires_at: field("expires_at", expires_at).u64()?,
        })))
    }

    /// The id of the job that `owner` orders with these terms.
    fn job_id(&self, owner: &Any) -> PyResult<String> {
        Ok(value::hex(self.0.job_id(&Address(args::fixed("owner", owner)?))))
    }

    #[getter]
    fn c<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        PyBytes::new(py, &self.0.c)
    }

    #[getter]
    fn model_id(&self) -> u32 {
        self.0.model_id
    }

    #[getter]
    fn sla_secs(&self) -> u32 {
        self.0.sla_secs
    }

    #[getter]
    fn rate_in(&self) -> u128 {
        self.0.rates.rate_in
    }

    #[getter]
    fn rate_out(&self) -> u128 {
        self.0.rates.rate_out
    }

    #[getter]
    fn units_in(&self) -> u32 {
        self.0.units_in
    }

    #[getter]
    fn units_out(&self) -> u32 {
        self.0.units_out
    }

    #[getter]
    fn designated(&self) -> u32 {
        self.0.designated
    }

    #[getter]
    fn expires_at(&self) -> u64 {
        self.0.expires_at
    }
}
