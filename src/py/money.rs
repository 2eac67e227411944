//! USD text, rates, fees, quotes and settlements.

use pyo3::prelude::*;
use pyo3::types::{PyInt, PyString};

use super::args::{self, Any, Arg, Ours, field, optional};
use super::json::Units;
use super::network::{Network, Terms};
use super::node::Object;
use super::value::{self, Atomic, New, Value, exports, methods};
use crate::error::Result;
use crate::json::field::Field;
use crate::money::{self, Amount, Outcome, Usage, UsdFees, usd};

exports!(parse_usd, format_usd, settle; Rates, Fees, Quote, Settlement);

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

methods!(impl Rates {
        getters! { |self, py|
            rate_in: u128 = self.atomic.rate_in;
            rate_out: u128 = self.atomic.rate_out;
        }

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

    /// The most that these units can be charged, before fees.
    fn cap(&self, units: Ours<Units>) -> Atomic {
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
        let [rate_in, rate_out] = [self.atomic.rate_in, self.atomic.rate_out]
            .map(|rate| usd::format(Amount::from(rate), self.decimals));
        format!("Rates('{rate_in}', '{rate_out}', decimals={})", self.decimals)
    }
});

pub fn atomic_rates(rate_in: &Any, rate_out: &Any) -> Result<money::Rates> {
    let rate_in = field("rate_in", rate_in).u128()?;
    Ok(money::Rates { rate_in, rate_out: field("rate_out", rate_out).u128()? })
}

/// The coordinator's fees: basis points of the price, and a flat gas fee in USD.
#[pyclass(extends = Value, frozen, module = "vorq_fast")]
pub struct Fees(UsdFees);

impl Fees {
    /// In the atomic units of a network's token.
    pub fn atomic(&self, decimals: u8) -> Result<money::Fees> {
        self.0.atomic(decimals)
    }

    pub fn from_atomic(fees: &money::Fees, decimals: u8) -> Self {
        Self(UsdFees::of(fees, decimals))
    }
}

methods!(
    impl Fees {
        fields! { fee_bps gas_fee }
        getters! { |self, py|
            fee_bps: u16 = self.0.fee_bps;
            gas_fee: &str = &self.0.gas_fee;
        }

        #[new]
        fn new(fee_bps: &Any, gas_fee: &Any) -> PyResult<New<Self>> {
            let gas_fee = args::usd_text("gas_fee", gas_fee);
            Ok(value::new(Self(UsdFees::read(&field("fee_bps", fee_bps), gas_fee)?)))
        }
    }
);

/// The worst case of a request, with nothing signed.
#[pyclass(extends = Value, frozen, module = "vorq_fast")]
pub struct Quote(crate::units::Units, money::Quote);

impl Quote {
    pub fn of(
        py: Python<'_>,
        (units, quote): (crate::units::Units, money::Quote),
    ) -> PyResult<Bound<'_, Self>> {
        value::bound(py, Self(units, quote))
    }
}

methods!(
    impl Quote {
        fields! { units cap fee gas_fee }
        getters! { |self, py|
            units: PyResult<Bound<'py, Units>> = value::bound(py, Units(self.0));
            cap: Atomic = Atomic(self.1.cap);
            fee: Atomic = Atomic(self.1.fee);
            gas_fee: Atomic = Atomic(self.1.gas_fee);
            /// What the order would lock: cap + fee + gas_fee.
            amount: Atomic = Atomic(self.1.amount());
        }

        #[new]
        fn new(units: Ours<Units>, cap: Atomic, fee: Atomic, gas_fee: Atomic) -> New<Self> {
            value::new(Self(units.0, money::Quote { cap: cap.0, fee: fee.0, gas_fee: gas_fee.0 }))
        }
    }
);

/// What the wallet paid for a job, and what is left of the order's amount.
#[pyclass(extends = Value, frozen, module = "vorq_fast")]
pub struct Settlement(money::Settlement);

impl Settlement {
    pub fn of(py: Python<'_>, paid: money::Settlement) -> PyResult<Bound<'_, Self>> {
        value::bound(py, Self(paid))
    }
}

methods!(
    impl Settlement {
        fields! { charge fee gas_fee refund }
        getters! { |self, py|
            charge: Atomic = Atomic(self.0.charge);
            fee: Atomic = Atomic(self.0.fee);
            gas_fee: Atomic = Atomic(self.0.gas_fee);
            /// The order's amount less `total`, or 0 where fees rose past the amount.
            refund: Atomic = Atomic(self.0.refund);
            /// What left the wallet: charge + fee + gas_fee.
            total: Atomic = Atomic(self.0.total());
        }

        #[new]
        fn new(charge: Atomic, fee: Atomic, gas_fee: Atomic, refund: Atomic) -> New<Self> {
            let [charge, fee, gas_fee, refund] = [charge, fee, gas_fee, refund].map(|one| one.0);
            value::new(Self(money::Settlement { charge, fee, gas_fee, refund }))
        }
    }
);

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
    terms: Ours<Terms>,
    fees: Ours<Fees>,
    completion: Arg,
    prompt: Arg,
    cached: Arg,
    rate_in_cached: Arg,
    network: Ours<Network>,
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
