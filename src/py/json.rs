//! Canonical JSON and unit counting.

use pyo3::prelude::*;
use pyo3::types::PyBytes;

use super::args::{self, Any, Arg, Json, field, read_json};
use super::value::{self, New, Value, exports, methods};
use super::{call, node};
use crate::json::{self, Document, KeyOrder};
use crate::rules::Rules;
use crate::units;

exports!(canonical_json, canonicalize, ordered_json, require_loadable, count_units; Units);

/// The canonical JSON of a Python value: sorted keys, no spaces, UTF-8.
#[pyfunction]
fn canonical_json<'py>(value: Any<'py>) -> PyResult<Bound<'py, PyBytes>> {
    Ok(node::read(&value, |node| {
        json::with_scratch(|out| {
            let gaps = json::write_outline(out, node)?;
            if let Some(whole) = node::filled(value.py(), out, &gaps) {
                return Ok(whole);
            }
            out.clear();
            json::write(out, node)?;
            Ok(node::filled(value.py(), out, &[]).expect("there is no gap to fail"))
        })
    })?)
}

/// The canonical form of JSON text, with no Python objects in between.
#[pyfunction]
fn canonicalize<'py>(text: &Any<'py>) -> PyResult<Bound<'py, PyBytes>> {
    let (py, text) = match Json::document(text)? {
        Json::Text(bytes) => (text.py(), bytes),
        Json::Value(_) => return Err(field("text", text).refuse("JSON text in UTF-8").into()),
    };
    json::with_scratch(|out| {
        call::run(py, text.len(), || json::write(out, &Document::parse(&text)?.root()))?;
        value::bytes(py, out)
    })
}

/// As `canonical_json`, with all keys in the order in which they were given.
#[pyfunction]
fn ordered_json<'py>(value: Any<'py>) -> PyResult<Bound<'py, PyBytes>> {
    let written = node::read(&value, |node| {
        json::with_scratch(|out| {
            json::write_in(out, node, KeyOrder::Given).map(|_| json::keep(out))
        })
    })?;
    value::bytes(value.py(), &written)
}

/// Refuses text that `json.loads` cannot safely take. Once a package has lifted the recursion limit,
/// as the SDK does, deep text overflows the stack there.
#[pyfunction]
fn require_loadable(py: Python<'_>, text: &[u8]) -> PyResult<()> {
    Ok(call::run(py, text.len(), || Document::parse(text)?.require_loadable())?)
}

/// The shape of a request, and the units that an order for it declares.
#[pyfunction]
#[pyo3(signature = (request, units_out=None, rules=None, expect=None))]
#[pyo3(text_signature = "(request, units_out=None, rules='0.2.0', expect=None)")]
fn count_units<'py>(
    request: &Any<'py>,
    units_out: Arg,
    rules: Arg,
    expect: Arg,
) -> PyResult<Bound<'py, Units>> {
    let (hints, rules) =
        (args::hints(units_out, expect)?, args::rules(rules)?.unwrap_or(Rules::V020));
    let units = read_json!(Json::request(request)?, |node| units::count(node, rules, hints))?;
    value::bound(request.py(), Units(units))
}

/// The buyer's count of a request.
#[pyclass(extends = Value, frozen, module = "vorq_fast")]
pub struct Units(pub units::Units);

methods!(
    impl Units {
        fields! { shape units_in units_out }
        getters! { |self, py|
            shape: &str = self.0.shape.name();
            units_in: u32 = self.0.units_in;
            units_out: u32 = self.0.units_out;
        }

        #[new]
        fn new(shape: &Any, units_in: &Any, units_out: &Any) -> PyResult<New<Self>> {
            Ok(value::new(Self(units::Units {
                shape: args::shape("shape", shape)?,
                units_in: field("units_in", units_in).u32()?,
                units_out: field("units_out", units_out).u32()?,
            })))
        }
    }
);
