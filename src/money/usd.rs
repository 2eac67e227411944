//! USD as decimal text. Nothing is ever rounded.

use super::Amount;
use crate::error::{Code, Error, Result};

/// The most fraction digits that a payment token may have.
pub const MAX_DECIMALS: u8 = 36;

/// The whole and fraction digits of `(0|[1-9][0-9]*)(\.[0-9]+)?`.
fn split(text: &str) -> Result<(&str, &str)> {
    let digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let (whole, fraction) = text.split_once('.').unzip();
    let whole = whole.unwrap_or(text);
    if digits(whole) && (whole == "0" || !whole.starts_with('0')) && fraction.is_none_or(digits) {
        return Ok((whole, fraction.unwrap_or("")));
    }
    Err(not_usd())
}

pub fn not_usd() -> Error {
    Error::new(Code::InvalidUsd, r#"USD is a string or Decimal in plain notation, such as "0.05""#)
}

/// The same USD without trailing zeros.
pub fn trim(text: &str) -> Result<&str> {
    let (_, fraction) = split(text)?;
    Ok(if fraction.is_empty() { text } else { text.trim_end_matches('0').trim_end_matches('.') })
}

/// The atomic amount, which must fit 128 bits.
pub fn parse(text: &str, decimals: u8) -> Result<u128> {
    let (whole, fraction) = split(text)?;
    let padding = usize::from(decimals).checked_sub(fraction.len()).ok_or_else(|| {
        Error::new(Code::InvalidUsd, format!("the token has only {decimals} fraction digits"))
    })?;
    let mut digits =
        whole.bytes().chain(fraction.bytes()).chain(std::iter::repeat_n(b'0', padding));
    digits
        .try_fold(0_u128, |sum, digit| sum.checked_mul(10)?.checked_add((digit - b'0').into()))
        .ok_or_else(|| Error::new(Code::InvalidUsd, "the atomic amount does not fit 128 bits"))
}

/// Appends `amount` ÷ 10^`decimals`, with no exponent and no trailing zeros.
pub fn write(out: &mut Vec<u8>, amount: Amount, decimals: u8) {
    match u64::try_from(amount) {
        Ok(small) => place_point(out, itoa::Buffer::new().format(small), decimals.into()),
        Err(_) => place_point(out, &amount.to_string(), decimals.into()),
    }
}

pub fn format(amount: Amount, decimals: u8) -> String {
    let mut text = Vec::new();
    write(&mut text, amount, decimals);
    text.into_iter().map(char::from).collect()
}

fn place_point(out: &mut Vec<u8>, digits: &str, decimals: usize) {
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(decimals));
    out.extend_from_slice(if whole.is_empty() { b"0" } else { whole.as_bytes() });
    let significant = fraction.trim_end_matches('0');
    if !significant.is_empty() {
        out.push(b'.');
        out.resize(out.len() + decimals - fraction.len(), b'0');
        out.extend_from_slice(significant.as_bytes());
    }
}
