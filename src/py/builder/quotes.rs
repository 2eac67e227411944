//! What needs no key: respelling a request, counting it and quoting it.

use pyo3::prelude::*;
use pyo3::types::PyBytes;

use super::requests::{Keywords, Request};
use crate::money;
use crate::network;
use crate::order;
use crate::py::args::{Any, Arg, Ours, read_json};
use crate::py::json::Units;
use crate::py::money::{Fees, Quote};
use crate::py::network::{Ask, Network};
use crate::py::value::{self, exports};
use crate::request;

exports!(respell, measure, dropped_keys, quote;);

/// The JSON that an order for the request would seal.
#[pyfunction]
#[pyo3(signature = (request, network, units_out=None, expect=None))]
fn respell<'py>(
    request: &Any<'py>,
    network: Ours<Network>,
    units_out: Arg,
    expect: Arg,
) -> PyResult<Bound<'py, PyBytes>> {
    let Request { json, options, place } =
        Request::read(request, None, Keywords::counting(units_out, expect, true))?;
    let written = read_json!(json, |node| request::respell(node, &network.0, options.reading));
    value::bytes(request.py(), &written.map_err(place)?)
}

/// The units that an order for the request would declare. Unlike `count_units`, it respells.
#[pyfunction]
#[pyo3(signature = (request, network, units_out=None, expect=None, *, respell=true))]
fn measure<'py>(
    request: &Any<'py>,
    network: Ours<Network>,
    units_out: Arg,
    expect: Arg,
    respell: bool,
) -> PyResult<Bound<'py, Units>> {
    let Request { json, options, place } =
        Request::read(request, None, Keywords::counting(units_out, expect, respell))?;
    let units = read_json!(json, |node| request::measure(node, &network.0, options.reading));
    value::bound(request.py(), Units(units.map_err(place)?))
}

/// The keys that an order for the request would seal, and that a provider would drop.
#[pyfunction]
#[pyo3(signature = (request, network, units_out=None, expect=None, *, respell=true))]
fn dropped_keys(
    request: &Any<'_>,
    network: Ours<Network>,
    units_out: Arg,
    expect: Arg,
    respell: bool,
) -> PyResult<Vec<String>> {
    let Request { json, options, place } =
        Request::read(request, None, Keywords::counting(units_out, expect, respell))?;
    let keys = read_json!(json, |node| request::dropped_keys(node, &network.0, options.reading));
    Ok(keys.map_err(place)?)
}

/// `OrderBuilder.quote` for a caller that has no key.
#[pyfunction]
#[pyo3(signature = (request, ask, network, fees, units_out=None, expect=None, *, respell=true))]
fn quote<'py>(
    request: &Any<'py>,
    ask: Ours<Ask>,
    network: Ours<Network>,
    fees: Ours<Fees>,
    units_out: Arg,
    expect: Arg,
    respell: bool,
) -> PyResult<Bound<'py, Quote>> {
    let keywords = Keywords::counting(units_out, expect, respell);
    quote_one(request, &ask.0, &network.0, &fees.atomic(network.0.decimals)?, keywords)
}

pub fn quote_one<'py>(
    request: &Any<'py>,
    ask: &network::Ask,
    network: &network::Network,
    fees: &money::Fees,
    keywords: Keywords,
) -> PyResult<Bound<'py, Quote>> {
    let Request { json, options, place } = Request::read(request, Some(ask), keywords)?;
    let quoted = read_json!(json, |node| order::quote(node, ask, network, fees, options.reading));
    Quote::of(request.py(), quoted.map_err(place)?)
}
