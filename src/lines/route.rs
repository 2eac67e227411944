//! The URL of a batch line: the form that its answer takes, and the endpoint that it goes out under.

use crate::error::Result;
use crate::json::Node;
use crate::json::field::Field;
use crate::rules::{EMBEDDINGS, RESPONSES};
use crate::units::{Hints, Shape};

const CHAT: &str = "/v1/chat/completions";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    Chat,
    Responses,
    Embeddings,
}

impl Route {
    /// The URL as it is written, and its route. Azure writes each without `/v1`.
    pub fn read(url: &Field<'_, impl Node>) -> Result<(Option<&'static str>, Self)> {
        if url.given().is_none() {
            return Ok((None, Self::Responses));
        }
        url.read(format_args!("{RESPONSES}, {CHAT} or {EMBEDDINGS}"), |value| {
            let text = value.text()?;
            [Self::Chat, Self::Responses, Self::Embeddings].into_iter().find_map(|route| {
                let spellings = [route.url(), route.url().trim_start_matches("/v1")];
                spellings.into_iter().find(|url| *url == text).map(|url| (Some(url), route))
            })
        })
    }

    pub fn url(self) -> &'static str {
        match self {
            Self::Chat => CHAT,
            Self::Responses => RESPONSES,
            Self::Embeddings => EMBEDDINGS,
        }
    }

    /// The coordinator has no chat endpoint, and providers read `messages` under the other.
    pub fn endpoint(self) -> &'static str {
        if self == Self::Embeddings { EMBEDDINGS } else { RESPONSES }
    }

    pub(super) fn hints(self) -> Hints {
        Hints {
            units_out: (self == Self::Embeddings).then_some(0),
            expect: (self != Self::Responses).then_some(Shape::Text),
        }
    }
}
