//! What an order is made for and of: a network, a provider's ask, and the signed terms.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyBytes;

use super::args::{self, Any, Arg, Json, Ours, field, read_json};
use super::keys::box_public_key;
use super::money::{Rates, atomic_rates};
use super::node::Object;
use super::value::{self, New, Value, exports, methods};
use crate::error::Result;
use crate::json::field::Field;
use crate::network::{self, Address, Venue};

exports!(; Network, Ask, Terms);

/// The public exchange on one chain, or a gateway's private network.
#[pyclass(extends = Value, frozen, module = "vorq_fast")]
pub struct Network(pub Arc<network::Network>);

methods!(
    impl Network {
        getters! { |self, py|
            rules: &str = self.0.rules.name();
            decimals: u8 = self.0.decimals;
            /// A private network's name.
            name: Option<&str> = self.0.audience().ok();
            chain_id: Option<u64> = self.0.chain().ok().map(|chain| chain.id);
            job_registry: Option<String> =
                self.0.chain().ok().map(|chain| chain.job_registry().checksummed());
        }

        /// From the body of `GET /evm/chain`. `rules` serves a registry that is not known here.
        #[staticmethod]
        #[pyo3(signature = (body, rules=None))]
        fn from_wire<'py>(body: &Any<'py>, rules: Arg) -> PyResult<Bound<'py, Self>> {
            let (rules, json) = (args::rules(rules)?, Json::document(body)?);
            let network = read_json!(json, |node| network::Network::from_wire(node, rules))?;
            value::bound(body.py(), Self(Arc::new(network)))
        }

        /// A network whose orders are signed with Ed25519, and are valid under this name alone.
        #[staticmethod]
        #[pyo3(signature = (name, rules=None, decimals=None))]
        #[pyo3(text_signature = "(name, rules='0.2.0', decimals=6)")]
        fn private<'py>(name: &Any<'py>, rules: Arg, decimals: Arg) -> PyResult<Bound<'py, Self>> {
            let (py, name) = (name.py(), field("name", name).text()?.into_owned());
            let (rules, decimals) = (args::rules(rules)?, args::decimals(decimals)?);
            value::bound(py, Self(Arc::new(network::Network::private(name, rules, decimals))))
        }

        /// A chain as the JSON that `from_wire` reads.
        fn to_wire(&self) -> Result<Vec<u8>> {
            Ok(self.0.chain()?.to_wire(self.0.decimals))
        }

        /// The seconds of a window such as `"batch"` or `"1h"`, if this network offers it.
        fn window(&self, sla: &Any) -> Result<u32> {
            let seconds = network::sla_seconds(&field("sla", sla))?;
            self.0.check_window(seconds).map(|()| seconds)
        }

        fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<(Any<'py>, Any<'py>)> {
            let (class, network) = (this.get_type(), &this.get().0);
            let (rules, decimals) = (network.rules.name(), network.decimals);
            match &network.venue {
                Venue::Chain(_) => value::remade_by(&class, "from_wire", (this.get().to_wire()?, rules)),
                Venue::Private(name) => value::remade_by(&class, "private", (name, rules, decimals)),
            }
        }

        fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
            match this.get().0.venue {
                Venue::Chain(_) => value::show(this, &["chain_id", "job_registry", "rules", "decimals"]),
                Venue::Private(_) => value::show(this, &["name", "rules", "decimals"]),
            }
        }
    }
);

/// A provider's offer for one model in one window of time.
#[pyclass(extends = Value, frozen, module = "vorq_fast")]
pub struct Ask(pub network::Ask);

methods!(
    impl Ask {
        fields! { model_id provider_id box_key rates sla_secs shape }
        getters! { |self, py|
            model_id: u32 = self.0.model_id;
            provider_id: u32 = self.0.provider_id;
            box_key: String = const_hex::encode(self.0.box_key.bytes());
            rates: PyResult<Bound<'py, Rates>> =
                value::bound(py, Rates { atomic: self.0.rates, decimals: self.0.decimals });
            sla_secs: u32 = self.0.sla_secs;
            /// What the model makes, if that is known. It is the default for `expect=`.
            shape: Option<&str> = self.0.shape.map(|shape| shape.name());
        }

        #[new]
        #[pyo3(signature = (model_id, provider_id, box_key, rates, sla=None, shape=None))]
        #[pyo3(text_signature = "(model_id, provider_id, box_key, rates, sla='batch', shape=None)")]
        fn new(
            model_id: &Any,
            provider_id: &Any,
            box_key: &Any,
            rates: Ours<Rates>,
            sla: Arg,
            shape: Arg,
        ) -> PyResult<New<Self>> {
            Ok(value::new(Self(network::Ask {
                model_id: field("model_id", model_id).u32()?,
                provider_id: field("provider_id", provider_id).u32()?,
                box_key: box_public_key("box_key", box_key)?,
                rates: rates.atomic,
                decimals: rates.decimals,
                sla_secs: network::sla_seconds(&Field::new("sla", sla.cloned().map(Object)))?,
                shape: shape.map(|shape| args::shape("shape", shape)).transpose()?,
            })))
        }
    }
);

/// What an order's signature covers. The rates are atomic.
#[pyclass(extends = Value, frozen, module = "vorq_fast")]
pub struct Terms(pub network::Terms);

methods!(
    impl Terms {
        fields! { c model_id sla_secs rate_in rate_out units_in units_out designated expires_at }
        getters! { |self, py|
            c: Bound<'py, PyBytes> = PyBytes::new(py, &self.0.c);
            model_id: u32 = self.0.model_id;
            sla_secs: u32 = self.0.sla_secs;
            rate_in: u128 = self.0.rates.rate_in;
            rate_out: u128 = self.0.rates.rate_out;
            units_in: u32 = self.0.units_in;
            units_out: u32 = self.0.units_out;
            designated: u32 = self.0.designated;
            expires_at: u64 = self.0.expires_at;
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
        fn job_id(&self, owner: &Any) -> Result<String> {
            Ok(value::hex(self.0.job_id(&Address(args::fixed("owner", owner)?))))
        }
    }
);
