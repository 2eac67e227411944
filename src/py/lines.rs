//! Quotes and signs the lines of a batch file, which are parsed on all cores.

use std::collections::HashMap;

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyList;

use super::args::{self, Any, Arg};
use super::batch::{Batch, one_by_one};
use super::builder::{OrderBuilder, finish_standing};
use super::call::clock;
use super::money::Fees;
use super::network::{Ask, Network};
use super::value::{Atomic, hex};
use crate::error::Result;
use crate::json::Document;
use crate::lines::{self, Asks, Steering};
use crate::order;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(quote_lines, module)?)?;
    module.add_function(wrap_pyfunction!(sign_lines, module)?)
}

fn market(asks: HashMap<String, Bound<'_, Ask>>) -> Asks {
    asks.into_iter().map(|(model, ask)| (model, ask.get().0)).collect()
}

fn read(_: usize, line: &Any) -> Result<(PyBackedBytes, usize)> {
    let line = args::bytes("line", line)?;
    let size = line.len();
    Ok((line, size))
}

/// For each line an error, or `(custom_id, url, model, units_in, units_out, amount)`.
#[pyfunction]
#[pyo3(signature = (lines, asks, network, fees, threads=None))]
fn quote_lines<'py>(
    lines: &Any<'py>,
    asks: HashMap<String, Bound<'py, Ask>>,
    network: &Network,
    fees: &Fees,
    threads: Arg<'_, 'py>,
) -> PyResult<Bound<'py, PyList>> {
    let (asks, fees) = (market(asks), fees.atomic(network.0.decimals)?);
    let work = one_by_one(|line: &mut PyBackedBytes| {
        let (steering, (units, quote)) =
            lines::read(&Document::parse(line)?.root(), &asks, |request, line| {
                order::quote(request, line.ask, &network.0, &fees, line.options.hints)
            })?;
        let Steering { url, model, options, .. } = steering;
        Ok((options.custom_id, url, model, units.units_in, units.units_out, Atomic(quote.amount())))
    });
    Batch::new("lines", lines, threads, true)?
        .run(read, work, |_, row| row.into_bound_py_any(lines.py()))
}

/// For each line an error, or the six values of `quote_lines`, the job id and the signed line.
#[pyfunction]
#[pyo3(signature = (lines, asks, builder, threads=None))]
fn sign_lines<'py>(
    lines: &Any<'py>,
    asks: HashMap<String, Bound<'py, Ask>>,
    builder: &OrderBuilder,
    threads: Arg<'_, 'py>,
) -> PyResult<Bound<'py, PyList>> {
    let (asks, builder) = (market(asks), &builder.0);
    let work = |chunk: &mut [PyBackedBytes]| {
        let mut steerings = Vec::with_capacity(chunk.len());
        let drafts = chunk.iter().map(|line| {
            let (steering, draft) =
                lines::read(&Document::parse(line)?.root(), &asks, |request, line| {
                    builder.sealer.draft(request, line.ask, &line.options, clock())
                })?;
            steerings.push(steering);
            Ok(draft)
        });
        finish_standing(drafts.collect(), |drafts| {
            let rows =
                builder.finish(drafts)?.into_iter().zip(steerings).map(|(order, steering)| {
                    let (Steering { url, model, options, .. }, signed) = (steering, order.signed);
                    let line = signed.body(builder.network(), order.container, Some(url));
                    let (terms, amount, job_id) =
                        (signed.terms, Atomic(signed.amount), hex(signed.job_id));
                    (
                        options.custom_id,
                        url,
                        model,
                        terms.units_in,
                        terms.units_out,
                        amount,
                        job_id,
                        line,
                    )
                });
            Ok(rows.collect())
        })
    };
    Batch::new("lines", lines, threads, true)?
        .run(read, work, |_, row| row.into_bound_py_any(lines.py()))
}
