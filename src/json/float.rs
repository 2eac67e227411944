//! Floats as Python's `repr` writes them: zmij's shortest digits, in Python's layout.

use super::Sink;

/// `number` is finite.
pub fn write(sink: &mut impl Sink, number: f64) {
    let mut buffer = zmij::Buffer::new();
    if number == 0.0 || (1e-4..1e16).contains(&number.abs()) {
        // Both use plain notation here, with `.0` on whole numbers.
        return sink.raw(buffer.format_finite(number).as_bytes());
    }
    let text = buffer.format_finite(number.abs());
    let (mantissa, exponent) = match text.split_once('e') {
        Some((mantissa, exponent)) => (mantissa, exponent.parse().unwrap_or(0)),
        // zmij keeps to plain notation for one more power of ten.
        None => (text.trim_start_matches(['0', '.']), -5_i32),
    };
    let (first, rest) = mantissa.split_at(1);
    let rest = rest.trim_start_matches('.');
    let sign = if number < 0.0 { "-" } else { "" };
    let point = if rest.is_empty() { "" } else { "." };
    let marker = if exponent < 0 { "e-" } else { "e+" };
    let padding = if exponent.abs() < 10 { "0" } else { "" };
    let mut power = itoa::Buffer::new();
    for part in [sign, first, point, rest, marker, padding, power.format(exponent.abs())] {
        sink.raw(part.as_bytes());
    }
}
