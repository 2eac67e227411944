//! The caller's functions from text to a number of tokens.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyMapping};

use super::number;
use crate::error::{Error, Result};
use crate::metering::{Allowance, Generated};
use crate::py::args::{Any, field};
use crate::py::node;

const WHAT: &str = "a function from text to a number of tokens";

pub fn require_callable(name: &str, count: Option<&Any>) -> Result<()> {
    match count {
        Some(count) if count.is_callable() => Ok(()),
        _ => Err(Error::field(name, format!("must be {WHAT}"))),
    }
}

/// `count` is called after the reply has been read, since no Python code may run during that.
pub fn recount(reply: &Any, name: &str, count: &Any) -> PyResult<Allowance> {
    node::read(reply, |reply| Generated::of(reply))?.count(|text| {
        let tokens = count.call1((text,))?;
        let whole = super::usable(&number(name, Some(&tokens)));
        Ok(whole.ok_or_else(|| Error::field(name, "must return a whole number of at least 0"))?)
    })
}

/// A copy of a mapping from models' names to such functions, or to `None` for one that was lost.
pub fn by_model<'py>(counts: &Any<'py>) -> PyResult<Bound<'py, PyDict>> {
    let refusal = || Error::field("counts", format!("must give each model's name {WHAT}"));
    let copy = PyDict::new(counts.py());
    for pair in counts.cast::<PyMapping>().map_err(|_| refusal())?.items()? {
        let (model, count): (Any, Any) = pair.extract()?;
        if !count.is_callable() && !count.is_none() {
            return Err(refusal().into());
        }
        copy.set_item(&*field("counts", &model).text()?, count)?;
    }
    Ok(copy)
}

/// Leaves `None` for each function that cannot be pickled, so that tallies can always be merged.
pub fn picklable<'py>(counts: &Bound<'py, PyDict>) -> PyResult<Bound<'py, PyDict>> {
    let (dumps, copy) = (counts.py().import("pickle")?.getattr("dumps")?, counts.copy()?);
    for (model, count) in counts {
        if dumps.call1((count,)).is_err() {
            copy.set_item(model, counts.py().None())?;
        }
    }
    Ok(copy)
}
