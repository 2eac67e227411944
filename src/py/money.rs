//! USD text, rates, fees, quotes and settlements.

use pyo3::prelude::*;
use pyo3::types::{PyInt, PyString};

use super::args::{self, Any, Arg, field, optional};
use super::json::Units;
use super::network::{Network, Terms};
use super::node::Object;
use super::value::{self, Atomic, New, Value};
use crate::error::Result;
use crate::json::field::Field;
use crate::money::{self, Amount, MAX_FEE_BPS, Outcome, Usage, usd};

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(parse_usd, module)?)?;
    module.add_function(wrap_pyfunction!(format_usd, module)?)?;
    module.add_function(wrap_pyfunction!(settle, module)?)?;
    module.add_class::<Rates>()?;
    module.add_class::<Fees>()?;
    module.add_class::<Quote>()?;
    module.add_class::<Settlement>()
}

/// The atomic amount of USD given as a `str` or `Decimal`. It is never rounded.
#[pyfunction]
#[pyo3(signature = (usd, decimals=None), text_signature = "(usd, decimals=6)")]
fn parse_usd(usd: &Any, decimals: Arg) -> PyResult<u128> {
    Ok(args::usd("usd", usd, args::decimals(decimals)?)?)
}

/// An atomic amount as USD text, with no exponent and no trailing zeros.
#[pyfunction]
#[pyo3(signature = (amount, decimals=None), text_signature = "(amount, decimals=6)")]
fn format_usd(amount: Atomic, decimals: Arg) -> PyResult<String> {
    Ok(usd::format(amount.0, args::decimals(decimals)?))
}

/// The prices of a million input and output units. They are given in USD and held as atomic.
#[pyclass(extends = Value, frozen, module = "vorq_fast")]
#[derive(Clone, Copy)]
pub struct Rates {
    pub atomic: money::Rates,
    #[pyo3(get)]
    pub decimals: u8,
}

#[pymethods]
impl Rates {
    #[new]
    #[pyo3(signature = (rate_in, rate_out, decimals=None))]
    #[pyo3(text_signature = "(rate_in, rate_out, decimals=6)")]
    fn new(rate_in: &Any, rate_out: &Any, decimals: Arg) -> PyResult<New<Self>> {
        let decimals = args::decimals(decimals)?;
        let rate_in = args::usd("rate_in", rate_in, decimals)?;
        let rate_out = args::usd("rate_out", rate_out, decimals)?;
        Ok(value::new(Self { atomic: money::Rates { rate_in, rate_out }, decimals }))
    }

    #[staticmethod]
    #[pyo3(signature = (rate_in, rate_out, decimals=None))]
    #[pyo3(text_signature = "(rate_in, rate_out, decimals=6)")]
    fn from_atomic<'py>(
        rate_in: &Any<'py>,
        rate_out: &Any,
        decimals: Arg,
    ) -> PyResult<Bound<'py, Self>> {
        let atomic = atomic_rates(rate_in, rate_out)?;
        value::bound(rate_in.py(), Self { atomic, decimals: args::decimals(decimals)? })
    }

    #[getter]
    fn rate_in(&self) -> u128 {
        self.atomic.rate_in
    }

    #[getter]
    fn rate_out(&self) -> u128 {
        self.atomic.rate_out
    }

    /// The most that these units can be charged, before fees.
    fn cap(&self, units: &Units) -> Atomic {
        Atomic(self.atomic.cap(units.0.units_in, units.0.units_out))
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<(Any<'py>, Any<'py>)> {
        let Self { atomic, decimals } = this.get();
        value::remade_by(
            &this.get_type(),
            "from_atomic",
            (atomic.rate_in, atomic.rate_out, decimals),
        )
    }

    fn __repr__(&self) -> String {
        let [rate_in, rate_out] = [self.rate_in(), self.rate_out()]
            .map(|rate| usd::format(Amount::from(rate), self.decimals));
        format!("Rates('{rate_in}', '{rate_out}', decimals={})", self.decimals)
    }
}

pub fn atomic_rates(rate_in: &Any, rate_out: &Any) -> Result<money::Rates> {
    let rate_in = field("rate_in", rate_in).u128()?;
    Ok(money::Rates { rate_in, rate_out: field("rate_out", rate_out).u128()? })
}

/// The coordinator's fees: basis points of the price, and a flat gas fee in USD.
#[pyclass(extends = Value, frozen, get_all, module = "vorq_fast")]
pub struct Fees {
    fee_bps: u16,
    gas_fee: String,
}

impl Fees {
    /// In the atomic units of a network's token.
    pub fn atomic(&self, decimals: u8) -> Result<money::Fees> {
        let gas_fee = usd::parse(&self.gas_fee, decimals).map_err(|error| error.at("gas_fee"))?;
        Ok(money::Fees { fee_bps: self.fee_bps, gas_fee })
    }

    pub fn from_atomic(fees: &money::Fees, decimals: u8) -> Self {
        Self { fee_bps: fees.fee_bps, gas_fee: usd::format(Amount::from(fees.gas_fee), decimals) }
    }
}

#[pymethods]
impl Fees {
    #[classattr]
    #[pyo3(name = "__match_args__")]
    const FIELDS: (&str, &str) = ("fee_bps", "gas_fee");

    #[new]
    fn new(fee_bps: &Any, gas_fee: &Any) -> PyResult<New<Self>> {
        let fee_bps = field("fee_bps", fee_bps).int(0..=MAX_FEE_BPS)?;
        let text = args::usd_text("gas_fee", gas_fee)?;
        let gas_fee = usd::trim(&text).map_err(|error| error.at("gas_fee"))?.to_owned();
        Ok(value::new(Self { fee_bps, gas_fee }))
    }
}

/// The worst case of a request, with nothing signed.
#[pyclass(extends = Value, frozen, get_all, module = "vorq_fast")]
pub struct Quote {
    units: Py<Units>,
    cap: Atomic,
    fee: Atomic,
    gas_fee: Atomic,
}

impl Quote {
    pub fn of(
        py: Python<'_>,
        (units, quote): (crate::units::Units, money::Quote),
    ) -> PyResult<Bound<'_, Self>> {
        let units = value::bound(py, Units(units))?.unbind();
        Bound::new(
            py,
            Self::new(units, Atomic(quote.cap), Atomic(quote.fee), Atomic(quote.gas_fee)),
        )
    }
}

#[pymethods]
impl Quote {
    #[classattr]
    #[pyo3(name = "__match_args__")]
    const FIELDS: (&str, &str, &str, &str) = ("units", "cap", "fee", "gas_fee");

    #[new]
    fn new(units: Py<Units>, cap: Atomic, fee: Atomic, gas_fee: Atomic) -> New<Self> {
        value::new(Self { units, cap, fee, gas_fee })
    }

    /// What the order would lock: cap + fee + gas_fee.
    #[getter]
    fn amount(&self) -> Atomic {
        Atomic(self.cap.0 + self.fee.0 + self.gas_fee.0)
    }
}

/// How a job's locked amount is split when it ends.
#[pyclass(extends = Value, frozen, get_all, module = "vorq_fast")]
pub struct Settlement {
    charge: Atomic,
    fee: Atomic,
    gas_fee: Atomic,
    refund: Atomic,
}

impl Settlement {
    pub fn of(py: Python<'_>, paid: money::Settlement) -> PyResult<Bound<'_, Self>> {
        let [charge, fee, gas_fee, refund] =
            [paid.charge, paid.fee, paid.gas_fee, paid.refund].map(Atomic);
        Bound::new(py, Self::new(charge, fee, gas_fee, refund))
    }
}

#[pymethods]
impl Settlement {
    #[classattr]
    #[pyo3(name = "__match_args__")]
    const FIELDS: (&str, &str, &str, &str) = ("charge", "fee", "gas_fee", "refund");

    #[new]
    fn new(charge: Atomic, fee: Atomic, gas_fee: Atomic, refund: Atomic) -> New<Self> {
        value::new(Self { charge, fee, gas_fee, refund })
    }

    /// What left the wallet: charge + fee + gas_fee.
    #[getter]
    fn total(&self) -> Atomic {
        Atomic(self.charge.0 + self.fee.0 + self.gas_fee.0)
    }
}

/// Tells a `status` of `None`, as from a row that lacks one, from none given.
fn given<'py>(status: &Any<'py>) -> PyResult<Option<Any<'py>>> {
    Ok(Some(status.clone()))
}

/// Splits an order's amount, given the counts from whoever settled the job.
#[pyfunction]
#[pyo3(signature = (terms, fees, completion=None, prompt=None, cached=None, rate_in_cached=None, *, network, status=None))]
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
    #[pyo3(from_py_with = given)] status: Option<Any<'py>>,
) -> PyResult<Bound<'py, Settlement>> {
    let decimals = network.0.decimals;
    let fees = fees.atomic(decimals)?;
    let rate = |rate: &Any| match rate.is_instance_of::<PyInt>() {
        true => field("rate_in_cached", rate).u128(),
        false => args::usd("rate_in_cached", rate, decimals),
    };
    let status = status.unwrap_or_else(|| PyString::new(py, "completed").into_any());
    let outcome = Outcome::named(&field("status", &status), || {
        Ok(Usage {
            completion: Field::new("completion", completion.cloned().map(Object)).count()?,
            prompt: optional("prompt", prompt, Field::count)?,
            cached: optional("cached", cached, Field::count)?.unwrap_or_default(),
            rate_in_cached: rate_in_cached.map(rate).transpose()?,
        })
    })?;
    Settlement::of(py, terms.0.settle(&fees, network.0.rules, outcome))
}
