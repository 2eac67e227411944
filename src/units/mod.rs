//! Unit counting: the buyer's own figures for a request, which set how much money is locked.

mod assets;
mod media;
mod shape;
mod text;

pub use assets::{KEYS as REFERENCE_KEYS, Kind as ReferenceKind};
pub use media::{DEFAULT_SECONDS, DEFAULT_SIDE, is_frame, seconds_of};
pub use shape::{Shape, media_key};
pub use text::CEILINGS;

use crate::error::{Code, Error, Result};
use crate::json::{self, KeyOrder, Length, Node, Sink};
use crate::rules::Rules;
use shape::Request;

/// The members of a request that can hold a JSON schema, in any of the spellings in use.
pub const SCHEMA_KEYS: [&str; 6] =
    ["response_format", "tools", "text", "functions", "guided_json", "structured_outputs"];

/// A model writes a schema's properties in the order in which it reads them, so sorting them would
/// change its answer.
pub const SCHEMAS_AS_GIVEN: KeyOrder = KeyOrder::GivenUnder(&SCHEMA_KEYS);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Units {
    pub shape: Shape,
    pub units_in: u32,
    pub units_out: u32,
}

/// What the caller may say about a request.
#[derive(Clone, Copy, Debug, Default)]
pub struct Hints {
    /// Replaces the output count.
    pub units_out: Option<u32>,
    /// Refuses every other shape.
    pub expect: Option<Shape>,
}

/// Counts a request, and checks only the fields that the count reads.
pub fn count(node: &impl Node, rules: Rules, hints: Hints) -> Result<Units> {
    let request = Request::read(node, hints.expect)?;
    request.units(hints, || text::units_in(&mut Length::default(), node, rules, KeyOrder::Sorted))
}

/// Counts a request and appends its JSON, so both come from one snapshot.
pub fn count_and_write(
    sink: &mut impl Sink,
    node: &impl Node,
    rules: Rules,
    hints: Hints,
    order: KeyOrder,
) -> Result<Units> {
    let request = Request::read(node, hints.expect)?;
    let units = request.units(hints, || text::units_in(sink, node, rules, order))?;
    if units.shape != Shape::Text {
        json::write_in(sink, node, order)?;
    }
    Ok(units)
}

/// A provider's own count of a request that it has opened.
#[derive(Clone, Copy, Debug)]
pub struct Recount {
    pub units_in: u32,
    /// The fewest input units that an honest client declares.
    pub least_in: u32,
    /// `None` where the request's own fields give no count: the client may have overridden them.
    pub units_out: Option<u32>,
}

/// Counts an opened request under its model's shape, and appends its JSON.
pub fn recount(
    sink: &mut impl Sink,
    node: &impl Node,
    rules: Rules,
    shape: Shape,
) -> Result<Recount> {
    let request = Request::read(node, Some(shape))?;
    if shape == Shape::Text {
        let units_in = text::units_in(sink, node, rules, SCHEMAS_AS_GIVEN)?;
        let least_in = units_in.saturating_sub(text::float_slack(rules));
        return Ok(Recount { units_in, least_in, units_out: text::ceiling(&request).ok() });
    }
    let references = assets::measure(&request)?;
    json::write_in(sink, node, SCHEMAS_AS_GIVEN)?;
    let (units_in, units_out) = (references.units, media::units_out(&request, &references).ok());
    Ok(Recount { units_in, least_in: units_in, units_out })
}

impl<N: Node> Request<N> {
    fn units(&self, hints: Hints, text_in: impl FnOnce() -> Result<u32>) -> Result<Units> {
        let shape = self.shape;
        if shape == Shape::Text {
            let units_out = hints.units_out.map_or_else(|| text::ceiling(self), Ok)?;
            text::check_reasoning(self, units_out)?;
            return Ok(Units { shape, units_in: text_in()?, units_out });
        }
        let references = assets::measure(self)?;
        let units_out = hints.units_out.map_or_else(|| media::units_out(self, &references), Ok)?;
        Ok(Units { shape, units_in: references.units, units_out })
    }

    /// A field that multiplies the price: null, or a whole number of at least 1.
    fn factor(&self, name: &str) -> Result<Option<u32>> {
        let Some(value) = self.value(name) else { return Ok(None) };
        let number = value.count().filter(|&number| number >= 1);
        let number =
            number.ok_or_else(|| Error::field(name, "must be a whole number of at least 1"));
        fit(number?, name).map(Some)
    }
}

fn fit(units: u128, name: &str) -> Result<u32> {
    units.try_into().map_err(|_| Error::new(Code::UnitsOverflow, "does not fit 32 bits").at(name))
}
