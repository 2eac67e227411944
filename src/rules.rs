//! The exchange's rule sets, and the limits that hold under each.

use crate::error::{Error, Result};

/// The longest window, and the furthest that an expiry may lie ahead.
pub const DAY: u32 = 86_400;

/// The windows that the exchange offers, in seconds.
pub const WINDOWS: [u32; 2] = [3600, DAY];

pub const RESPONSES: &str = "/v1/responses";
pub const EMBEDDINGS: &str = "/v1/embeddings";

/// The URLs that the coordinator takes a batch under.
pub const ENDPOINTS: [&str; 2] = [RESPONSES, EMBEDDINGS];

/// A version of the exchange's rules for counting and charging.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rules {
    V020,
    V031,
}

impl Rules {
    pub fn parse(name: &str) -> Result<Self> {
        let known = [Self::V020, Self::V031].into_iter().find(|rules| rules.name() == name);
        known.ok_or_else(|| Error::field("rules", r#"must be "0.2.0" or "0.3.1""#))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::V020 => "0.2.0",
            Self::V031 => "0.3.1",
        }
    }
}
