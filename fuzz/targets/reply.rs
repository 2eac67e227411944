//! A worker's reply, in any server's form, to its charge and its allowance.
#![no_main]

use vorq_fast::json::field::members;
use vorq_fast::json::{Document, Node};
use vorq_fast::metering::{Allowance, Basis, Bounds, Charge};
use vorq_fast_fuzz::accepted;

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let Some(document) = accepted(Document::parse(text)) else { return };
    let limits = Document::parse(br#"{"requested": 1000000, "floor": 0}"#).unwrap();
    let [requested, floor] = members(&limits.root(), ["requested", "floor"]);
    let (reply, bounds) = (document.root(), Bounds::read(&requested, &floor).unwrap());
    let charge = Charge::new(&reply, bounds, Basis::Estimate, None);
    assert_eq!(charge.as_ref().err(), Allowance::of(&reply).as_ref().err());
    let Some(charge) = accepted(charge) else { return };

    // Visible text is never charged as empty, nor as more than was sent.
    let visible = |text: &str| text.chars().filter(char::is_ascii_graphic).count();
    let content = reply.get("content").and_then(|content| Some(visible(&content.text()?)));
    assert!(4 * charge.tokens as usize >= content.unwrap_or(0));
    assert!(charge.tokens as usize <= 2 * text.len());
});
