//! Reads one line of an OpenAI-style batch file: the request, and what steers its order.

use std::collections::HashMap;

use crate::error::{Code, Error, Result};
use crate::json::field::{Field, members};
use crate::json::{Node, Without};
use crate::network::Ask;
use crate::order::{Options, custom_id};
use crate::units::{Hints, Shape};

const RESPONSES: &str = "/v1/responses";
const EMBEDDINGS: &str = "/v1/embeddings";

/// The members of `body` that steer the order, and are no part of the request.
const STEERING: [&str; 5] = ["model", "max_rate_in", "max_rate_out", "provider", "units_out"];

/// Each model's ask, by the model's name.
pub type Asks = HashMap<String, Ask>;

/// What a line says about its order.
pub struct Steering<'m> {
    /// The endpoint that the order goes out under.
    pub url: &'static str,
    pub model: &'m str,
    pub ask: &'m Ask,
    pub options: Options,
}

/// Reads a line, and hands its request to `work`. An error's path starts at the line.
pub fn read<'m, N: Node, T>(
    line: &N,
    asks: &'m Asks,
    work: impl FnOnce(&Without<N>, &Steering<'m>) -> Result<T>,
) -> Result<(Steering<'m>, T)> {
    line.require_object("a batch line")?;
    let [id, method, url, body] = members(line, ["custom_id", "method", "url", "body"]);
    // Passed over, one of these would change the price or the provider in silence.
    let strays = members(line, ["max_rate_in", "max_rate_out", "provider", "units_out"]);
    if let Some(stray) = strays.iter().find_map(Field::given) {
        return Err(Error::field(stray.name, "belongs inside body"));
    }
    let custom_id = custom_id(&id)?;
    if method.given().is_some() {
        method
            .read("POST", |value| value.text().filter(|text| text.eq_ignore_ascii_case("POST")))?;
    }
    let (url, mut hints) = endpoint(&url)?;
    let request = body.object()?;
    let inside = || {
        let [model, max_in, max_out, provider, units_out] = members(request, STEERING);
        let unknown =
            || Error::new(Code::UnknownModel, "the market has no ask for it").at(model.name);
        let (model, ask) = asks.get_key_value(&*model.text()?).ok_or_else(unknown)?;
        check_ceiling(&max_in, ask.rates.rate_in, ask.decimals)?;
        check_ceiling(&max_out, ask.rates.rate_out, ask.decimals)?;
        if provider.given().is_some() && provider.u32()? != ask.provider_id {
            let reason = format!("the market's ask is from provider {}", ask.provider_id);
            return Err(Error::new(Code::AskMismatch, reason).at(provider.name));
        }
        hints.units_out = units_out.given().map(Field::u32).transpose()?.or(hints.units_out);
        let options = Options { hints, custom_id, expires_at: None };
        let steering = Steering { url, model, ask, options };
        work(&Without(request.clone(), &STEERING), &steering).map(|done| (steering, done))
    };
    inside().map_err(|error| error.at(body.name))
}

/// Providers read `messages`, so chat lines go out as they are under the responses endpoint.
fn endpoint(url: &Field<'_, impl Node>) -> Result<(&'static str, Hints)> {
    let expect = Some(Shape::Text);
    match url.given().map(Field::text).transpose()?.as_deref() {
        None | Some(RESPONSES) => Ok((RESPONSES, Hints::default())),
        Some("/v1/chat/completions") => Ok((RESPONSES, Hints { units_out: None, expect })),
        Some(EMBEDDINGS) => Ok((EMBEDDINGS, Hints { units_out: Some(0), expect })),
        Some(_) => {
            Err(url.refuse(format_args!("{RESPONSES}, /v1/chat/completions or {EMBEDDINGS}")))
        }
    }
}

fn check_ceiling(ceiling: &Field<'_, impl Node>, rate: u128, decimals: u8) -> Result<()> {
    if ceiling.given().is_some() && ceiling.usd(decimals)? < rate {
        return Err(Error::new(Code::AskMismatch, "is below the market's ask").at(ceiling.name));
    }
    Ok(())
}
