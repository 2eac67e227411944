//! Reads the requests of a quoting or sealing call, one or many, each with its ask and keywords.

use pyo3::prelude::*;
use pyo3::types::PyList;

use crate::error::{Error, Result};
use crate::json::Document;
use crate::lines;
use crate::network;
use crate::order::{self, Draft, Options, Sealer};
use crate::py::args::{self, Any, Arg, Json, Pending, optional, read_json};
use crate::py::batch::Batch;
use crate::py::call::clock;
use crate::py::lines::BatchLine;
use crate::py::network::Ask;
use crate::py::node::Still;
use crate::request::Reading;

const NAMES: [&str; 4] = ["units_out", "custom_id", "expires_at", "expect"];

/// The keywords `NAMES`, and `respell`.
#[derive(Clone, Copy)]
pub struct Keywords<'a, 'py>(pub [Arg<'a, 'py>; 4], pub bool);

impl<'a, 'py> Keywords<'a, 'py> {
    /// Those of a call that only counts.
    pub fn counting(units_out: Arg<'a, 'py>, expect: Arg<'a, 'py>, respell: bool) -> Self {
        Self([units_out, None, None, expect], respell)
    }

    fn read(self) -> Result<Options> {
        let Self([units_out, custom_id, expires_at, expect], respell) = self;
        Ok(Options {
            reading: Reading { hints: args::hints(units_out, expect)?, verbatim: !respell },
            custom_id: optional("custom_id", custom_id, order::short_name)?,
            expires_at: optional("expires_at", expires_at, order::expiry)?,
        })
    }
}

/// A request's JSON and options. It may have come as a `BatchLine`.
pub struct Request<'py> {
    pub json: Json<'py>,
    pub options: Options,
    /// Makes the path of a refusal start at what the caller gave.
    pub place: fn(Error) -> Error,
}

impl<'py> Request<'py> {
    pub fn read(value: &Any<'py>, ask: Option<&network::Ask>, keywords: Keywords) -> Result<Self> {
        let options = keywords.read()?;
        let Ok(given) = value.cast_exact::<BatchLine>() else {
            return Ok(Self { json: Json::request(value)?, options, place: |error| error });
        };
        let BatchLine { line, ordered, .. } = given.get();
        ask.map_or(Ok(()), |ask| line.check(ask))?;
        let json = Json::request(ordered.bind(value.py()))?;
        Ok(Self { json, options: line.fill(options), place: lines::in_body })
    }
}

pub fn draft(
    sealer: &Sealer,
    request: &Any,
    ask: &network::Ask,
    keywords: Keywords,
    now: u64,
) -> Result<Draft> {
    let Request { json, options, place } = Request::read(request, Some(ask), keywords)?;
    read_json!(json, |node| sealer.draft(node, ask, &options, now)).map_err(place)
}

/// One request of a batch.
struct Job {
    draft: Pending<Draft>,
    ask: network::Ask,
    options: Options,
    place: fn(Error) -> Error,
}

/// Drafts each request, and gives the drafts that stand to `finish` a chunk at a time.
pub fn draft_many<'py, Done: Send>(
    sealer: &Sealer,
    batch: Batch<'py>,
    ask: &Any<'py>,
    Keywords(keywords, respell): Keywords<'_, 'py>,
    finish: impl Fn(&mut [&mut Draft]) -> Result<Vec<Done>> + Sync,
    deliver: impl Fn(Done) -> PyResult<Any<'py>>,
) -> PyResult<Bound<'py, PyList>> {
    let named = NAMES.into_iter().zip(keywords).map(|(name, value)| batch.each(name, value));
    let (keywords, asks) = (named.collect::<PyResult<Vec<_>>>()?, batch.each("ask", Some(ask))?);
    let read = |index, request: &Any<'py>| {
        let ask = asks.instance::<Ask>(index, "ask")?.get().0;
        let keywords = Keywords(std::array::from_fn(|i| keywords[i].at(index)), respell);
        let Request { json, options, place } = Request::read(request, Some(&ask), keywords)?;
        let draft = |node: &Still| sealer.draft(node, &ask, &options, clock());
        let (draft, size) = Pending::new(json, draft, |draft| draft.container.len())?;
        Ok((Job { draft, ask, options, place }, size))
    };
    let work = |chunk: &mut [Job]| {
        let drafts = chunk.iter_mut().map(|Job { draft, ask, options, place }| {
            let read =
                |text: &[u8]| sealer.draft(&Document::parse(text)?.root(), ask, options, clock());
            draft.take(read).map_err(*place)
        });
        finish_standing(drafts.collect(), &finish)
    };
    batch.run(read, work, |_, done| deliver(done))
}

/// Finishes the drafts that were not refused, and keeps each refusal in its place.
pub fn finish_standing<Done>(
    mut drafts: Vec<Result<Draft>>,
    finish: impl FnOnce(&mut [&mut Draft]) -> Result<Vec<Done>>,
) -> Result<Vec<Result<Done>>> {
    let mut done = finish(&mut drafts.iter_mut().flatten().collect::<Vec<_>>())?.into_iter();
    Ok(drafts.into_iter().filter_map(|draft| draft.map(|_| done.next()).transpose()).collect())
}
