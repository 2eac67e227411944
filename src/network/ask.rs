//! A provider's offer for one model in one window of time.

use crate::crypto::x25519::PublicKey;
use crate::error::Result;
use crate::json::Node;
use crate::json::field::Field;
use crate::money::Rates;
use crate::rules::DAY;
use crate::units::Shape;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ask {
    pub model_id: u32,
    pub provider_id: u32,
    pub box_key: PublicKey,
    pub rates: Rates,
    /// The fraction digits of the token that `rates` are in.
    pub decimals: u8,
    pub sla_secs: u32,
    /// What the model makes, where that is known.
    pub shape: Option<Shape>,
}

impl Ask {
    /// An hour past the window, and a minute inside the coordinator's limit, for a fast clock.
    pub fn default_expiry(&self, now: u64) -> u64 {
        now.saturating_add((self.sla_secs + 3600).min(DAY - 60).into())
    }
}

/// A window's length, from its name, a duration such as `2h`, or whole seconds. By default a day.
pub fn sla_seconds(sla: &Field<'_, impl Node>) -> Result<u32> {
    if sla.given().is_none() {
        return Ok(DAY);
    }
    let what = r#""async", "batch", or a window of 1 to 86400 seconds such as 900, "15m" or "2h""#;
    sla.read(what, |value| {
        let seconds = value.natural().or_else(|| parse_window(&value.text()?))?;
        u32::try_from(seconds).ok().filter(|seconds| (1..=DAY).contains(seconds))
    })
}

fn parse_window(text: &str) -> Option<u128> {
    let text = text.to_ascii_lowercase();
    let (digits, unit) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    let unit = match (digits, unit) {
        ("", "async") => return Some(3600),
        ("", "batch") => return Some(DAY.into()),
        (_, "h") => 3600,
        (_, "m") => 60,
        (_, "s" | "") => 1,
        _ => return None,
    };
    digits.parse::<u128>().ok()?.checked_mul(unit)
}
