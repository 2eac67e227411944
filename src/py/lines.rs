//! Reads, quotes and signs the lines of a batch file, which are parsed on all cores.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBytes, PyDict, PyList};

use super::args::{self, Any, Arg, Json, Ours, Pending, field};
use super::batch::{Batch, one_by_one};
use super::builder::{OrderBuilder, finish_standing};
use super::call::clock;
use super::money::Fees;
use super::network::{Ask, Network};
use super::node::Still;
use super::value::{self, Atomic, exports, hex, methods};
use crate::error::Result;
use crate::json::{Document, Node};
use crate::lines::{self, Asks, Line};
use crate::money::Quote;
use crate::order::{self, Options};
use crate::request::Reading;

exports!(parse_lines, quote_lines, sign_lines; BatchLine);

/// A line of a batch file, read with no market. Any call that takes a request takes it too.
#[pyclass(frozen, module = "vorq_fast")]
pub struct BatchLine {
    pub line: Line,
    /// The canonical JSON of the body, less what steers the order. It is not yet respelled.
    #[pyo3(get)]
    pub request: Py<PyBytes>,
    /// The same JSON, in the caller's order if it may hold a schema. Orders are built from this.
    #[pyo3(get)]
    pub ordered: Py<PyBytes>,
}

methods!(
    impl BatchLine {
        getters! { |self, py|
            custom_id: Option<&str> = self.line.custom_id.as_deref();
            model: &str = &self.line.model;
            /// As it was written.
            url: Option<&str> = self.line.url;
            /// The URL in OpenAI's spelling, which says what form the answer takes.
            route: &str = self.line.route.url();
            /// The URL that the order goes out under.
            endpoint: &str = self.line.route.endpoint();
            max_rate_in: Option<&str> = self.line.max_rate_in.as_deref();
            max_rate_out: Option<&str> = self.line.max_rate_out.as_deref();
            provider: Option<u32> = self.line.provider;
            units_out: Option<u32> = self.line.hints.units_out;
            expect: Option<&str> = self.line.hints.expect.map(|shape| shape.name());
        }

        /// Refuses an ask that does not meet the line's ceilings, provider or URL.
        fn check(&self, ask: Ours<Ask>) -> Result<()> {
            self.line.check(&ask.0)
        }

        fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
            value::show(this, &["custom_id", "route", "model"])
        }
    }
);

/// Reads batch lines, each JSON text or a dict. A bad line's place holds its error.
#[pyfunction]
#[pyo3(signature = (lines, threads=None))]
fn parse_lines<'py>(lines: &Any<'py>, threads: Arg<'_, 'py>) -> PyResult<Bound<'py, PyList>> {
    let py = lines.py();
    Batch::new("lines", lines, threads, true)?.run(
        |_, line| {
            let read = |node: &Still| lines::read_and_write(node);
            Pending::new(Json::document(line)?, read, |(_, request)| request.canonical.len())
        },
        one_by_one(|line: &mut Pending<_>| {
            line.take(|text| lines::read_and_write(&Document::parse(text)?.root()))
        }),
        |_, (line, written)| {
            let request = value::bytes(py, &written.canonical)?.unbind();
            let ordered = match written.ordered {
                Some(ordered) => value::bytes(py, &ordered)?.unbind(),
                None => request.clone_ref(py),
            };
            BatchLine { line, request, ordered }.into_bound_py_any(py)
        },
    )
}

fn asks_of(asks: &Bound<'_, PyDict>) -> PyResult<Asks> {
    let read = |(model, ask): (Any, Any)| {
        let model =
            field("asks", &model).read("keyed by names", |name| name.text().map(String::from))?;
        Ok((model, args::ours::<Ask>("asks", &ask)?.0))
    };
    asks.iter().map(read).collect()
}

fn text_of(_: usize, line: &Any) -> Result<(PyBackedBytes, usize)> {
    let line = args::bytes("line", line)?;
    let size = line.len();
    Ok((line, size))
}

fn options(line: &Line, respell: bool) -> Options {
    let reading = Reading { verbatim: !respell, ..Reading::default() };
    line.fill(Options { reading, ..Options::default() })
}

/// `custom_id`, endpoint, model, `sla_secs`, `units_in`, `units_out`, cap, fee and amount.
type Row = (Option<String>, &'static str, String, u32, u32, u32, Atomic, Atomic, Atomic);

fn row(line: Line, sla_secs: u32, (units_in, units_out): (u32, u32), quote: Quote) -> Row {
    let [cap, fee, amount] = [quote.cap, quote.fee, quote.amount()].map(Atomic);
    let Line { custom_id, route, model, .. } = line;
    (custom_id, route.endpoint(), model, sla_secs, units_in, units_out, cap, fee, amount)
}

/// For each line an error, or `(custom_id, endpoint, model, sla_secs, units_in, units_out, cap,
/// fee, amount)`.
#[pyfunction]
#[pyo3(signature = (lines, asks, network, fees, threads=None, respell=true))]
fn quote_lines<'py>(
    lines: &Any<'py>,
    asks: &Bound<'py, PyDict>,
    network: Ours<Network>,
    fees: Ours<Fees>,
    threads: Arg<'_, 'py>,
    respell: bool,
) -> PyResult<Bound<'py, PyList>> {
    let (asks, network) = (asks_of(asks)?, &network.0);
    let fees = fees.atomic(network.decimals)?;
    let work = one_by_one(|text: &mut PyBackedBytes| {
        let document = Document::parse(text)?;
        let (line, request) = lines::read(&document.root())?;
        let (ask, reading) = (line.ask(&asks)?, options(&line, respell).reading);
        let (units, quote) =
            order::quote(&request, ask, network, &fees, reading).map_err(lines::in_body)?;
        Ok(row(line, ask.sla_secs, (units.units_in, units.units_out), quote))
    });
    Batch::new("lines", lines, threads, true)?
        .run(text_of, work, |_, row| row.into_bound_py_any(lines.py()))
}

/// For each line an error, or the row of `quote_lines`, the job id and the signed line.
#[pyfunction]
#[pyo3(signature = (lines, asks, builder, threads=None, respell=true))]
fn sign_lines<'py>(
    lines: &Any<'py>,
    asks: &Bound<'py, PyDict>,
    builder: Ours<OrderBuilder>,
    threads: Arg<'_, 'py>,
    respell: bool,
) -> PyResult<Bound<'py, PyList>> {
    let (asks, builder) = (asks_of(asks)?, &builder.0);
    let signed = |(order::Order { paid, container }, line): (order::Order, Line)| {
        let body = paid.body(builder.network(), container, Some(line.route.endpoint()));
        let (terms, quote) = (&paid.terms, builder.fees().quote(paid.terms.cap()));
        let row = row(line, terms.sla_secs, (terms.units_in, terms.units_out), quote);
        (row, hex(paid.job_id), body)
    };
    let work = |chunk: &mut [PyBackedBytes]| {
        let mut good = Vec::with_capacity(chunk.len());
        let drafts = chunk.iter().map(|text| {
            let document = Document::parse(text)?;
            let (line, request) = lines::read(&document.root())?;
            let (ask, options) = (line.ask(&asks)?, options(&line, respell));
            let draft = builder.sealer.draft(&request, ask, &options, clock());
            draft.inspect(|_| good.push(line)).map_err(lines::in_body)
        });
        finish_standing(drafts.collect(), |drafts| {
            Ok(builder.finish(drafts)?.into_iter().zip(good).map(signed).collect())
        })
    };
    Batch::new("lines", lines, threads, true)?
        .run(text_of, work, |_, row| row.into_bound_py_any(lines.py()))
}
