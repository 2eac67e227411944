//! The one reader of OpenAI-style batch lines. A line is read with no market, then held to an ask.

mod route;

use std::collections::HashMap;

pub use route::Route;

use crate::error::{Code, Error, Result};
use crate::json::field::{Field, members};
use crate::json::{self, KeyOrder, Node, Without, room};
use crate::money::usd;
use crate::network::Ask;
use crate::order::{Options, custom_id};
use crate::rules::RESPONSES;
use crate::units::{Hints, SCHEMA_KEYS};

/// The members of `body` that steer the order, and are no part of the request.
const STEERING: [&str; 5] = ["model", "max_rate_in", "max_rate_out", "provider", "units_out"];

/// Members of a body that set a job's price or its meaning. Beside the body they would do nothing.
#[rustfmt::skip]
const OF_THE_BODY: [&str; 36] = [
    "model", "max_rate_in", "max_rate_out", "provider", "units_out", "vorq", "extra_body",
    "max_tokens", "max_output_tokens", "max_completion_tokens", "reasoning_max_tokens",
    "messages", "input", "instructions", "system", "tools", "tool_choice", "response_format",
    "reasoning", "reasoning_effort", "temperature", "top_p", "stop", "seed", "n", "dimensions",
    "encoding_format", "size", "width", "height", "resolution", "aspect_ratio", "num_images",
    "seconds", "duration", "duration_secs",
];

/// Each model's ask, by the model's name.
pub type Asks = HashMap<String, Ask>;

/// What a line says about its order.
#[derive(Clone, Debug)]
pub struct Line {
    pub custom_id: Option<String>,
    /// As it was written.
    pub url: Option<&'static str>,
    pub route: Route,
    pub model: String,
    /// In USD, since only an ask says how many decimals its token has.
    pub max_rate_in: Option<String>,
    pub max_rate_out: Option<String>,
    pub provider: Option<u32>,
    pub hints: Hints,
}

/// Reads a line, and gives its request too. An error's path starts at the line.
pub fn read<N: Node>(line: &N) -> Result<(Line, Without<N>)> {
    line.require_object("a batch line")?;
    let [id, method, url, body] = members(line, ["custom_id", "method", "url", "body"]);
    refuse_strays(line, &body)?;
    let custom_id = custom_id(&id)?;
    if method.given().is_some() {
        method
            .read("POST", |value| value.text().filter(|text| text.eq_ignore_ascii_case("POST")))?;
    }
    let (url, route) = Route::read(&url)?;
    let request = body.object()?;
    let steering = || {
        let [model, max_in, max_out, provider, units_out] = members(request, STEERING);
        let mut line = Line {
            custom_id,
            url,
            route,
            model: room::string(&model.text()?),
            max_rate_in: ceiling(&max_in)?,
            max_rate_out: ceiling(&max_out)?,
            provider: provider.given().map(Field::u32).transpose()?,
            hints: route.hints(),
        };
        if units_out.given().is_some() {
            line.hints.units_out = Some(units_out.u32()?);
        }
        Ok(line)
    };
    Ok((steering().map_err(in_body)?, Without(request.clone(), &STEERING)))
}

/// A line's request as JSON text.
pub struct Written {
    pub canonical: Vec<u8>,
    /// With its keys in the caller's order, if it may hold a schema.
    pub ordered: Option<Vec<u8>>,
}

/// As `read`, with the request as JSON text.
pub fn read_and_write(line: &impl Node) -> Result<(Line, Written)> {
    let (line, request) = read(line)?;
    let write = |order| {
        json::with_scratch(|out| {
            json::write_in(out, &request, order).map(|_| json::keep(out)).map_err(in_body)
        })
    };
    let canonical = write(KeyOrder::Sorted)?;
    let ordered = may_hold_a_schema(&request).then(|| write(KeyOrder::Given)).transpose()?;
    Ok((line, Written { canonical, ordered }))
}

/// Tools can also stand in an item of the conversation, from where respelling lifts them.
fn may_hold_a_schema<N: Node>(request: &N) -> bool {
    let has_tools = |prompt: &N| prompt.items().any(|item| item.get("tools").is_some());
    request.fields(SCHEMA_KEYS).iter().flatten().any(|value| !value.is_null())
        || request.fields(["messages", "input"]).iter().flatten().any(has_tools)
}

/// Places a refusal of a line's request in that line.
pub fn in_body(error: Error) -> Error {
    error.at("body")
}

/// A member of the body may stand beside it only as a copy.
fn refuse_strays<N: Node>(line: &N, body: &Field<'_, N>) -> Result<()> {
    let canonical = |value: &N| {
        let mut text = Vec::new();
        json::write(&mut text, value).ok().map(|_| text)
    };
    for stray in members(line, OF_THE_BODY) {
        let Some(beside) = &stray.value else { continue };
        let inside = body.value.as_ref().and_then(|body| canonical(&body.get(stray.name)?));
        if inside.is_none() || inside != canonical(beside) {
            return Err(Error::field(stray.name, "belongs inside body"));
        }
    }
    Ok(())
}

fn ceiling(field: &Field<'_, impl Node>) -> Result<Option<String>> {
    let Some(value) = &field.value else { return Ok(None) };
    let text = value.text().ok_or_else(usd::not_usd);
    let checked = text.and_then(|text| usd::trim(&text).map(room::string));
    checked.map(Some).map_err(|error| error.at(field.name))
}

impl Line {
    /// The market's ask for the line's model, if it meets the line's demands.
    pub fn ask<'m>(&self, asks: &'m Asks) -> Result<&'m Ask> {
        let unknown = || Error::new(Code::UnknownModel, "the market has no ask for it").at("model");
        let ask = asks.get(&self.model).ok_or_else(|| in_body(unknown()))?;
        self.check(ask).map(|()| ask)
    }

    /// Refuses an ask that is dearer than the line allows, or from another provider or kind of model.
    pub fn check(&self, ask: &Ask) -> Result<()> {
        let mismatch = |name, reason| Err(in_body(Error::new(Code::AskMismatch, reason).at(name)));
        for (name, most, rate) in [
            ("max_rate_in", &self.max_rate_in, ask.rates.rate_in),
            ("max_rate_out", &self.max_rate_out, ask.rates.rate_out),
        ] {
            let Some(most) = most else { continue };
            if usd::parse(most, ask.decimals).map_err(|error| in_body(error.at(name)))? < rate {
                return mismatch(name, "is below the market's ask".into());
            }
        }
        if self.provider.is_some_and(|provider| provider != ask.provider_id) {
            let reason = format!("the market's ask is from provider {}", ask.provider_id);
            return mismatch("provider", reason);
        }
        match (self.hints.expect, ask.shape) {
            (Some(expected), Some(shape)) if expected != shape => {
                let reason =
                    format!("is for text, and the model makes {}s: use {RESPONSES}", shape.name());
                Err(Error::new(Code::WrongShape, reason).at("url"))
            }
            _ => Ok(()),
        }
    }

    /// The caller's options, with the line's where the caller gave none.
    pub fn fill(&self, mut options: Options) -> Options {
        let hints = &mut options.reading.hints;
        hints.units_out = hints.units_out.or(self.hints.units_out);
        hints.expect = hints.expect.or(self.hints.expect);
        options.custom_id = options.custom_id.or_else(|| self.custom_id.clone());
        options
    }
}
