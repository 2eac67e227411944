//! Reads rates, amounts and USD text from a field.

use super::{Amount, usd};
use crate::error::Result;
use crate::json::field::Field;
use crate::json::{Node, View};

impl<N: Node> Field<'_, N> {
    pub fn u128(&self) -> Result<u128> {
        self.read("an integer from 0 to 2^128 - 1", |value| wide(value)?.try_into().ok())
    }

    pub fn amount(&self) -> Result<Amount> {
        self.read("an integer from 0 to 2^256 - 1", wide)
    }

    /// USD text, as an atomic amount.
    pub fn usd(&self, decimals: u8) -> Result<u128> {
        let text = self.value.as_ref().and_then(Node::text).ok_or_else(usd::not_usd);
        text.and_then(|text| usd::parse(&text, decimals)).map_err(|error| error.at(self.name))
    }
}

fn wide(value: &impl Node) -> Option<Amount> {
    match value.view() {
        View::BigInt(digits) => Amount::from_str_radix(&digits, 10).ok(),
        _ => value.natural().map(Amount::from),
    }
}
