//! JSON text to its canonical form and its units.
#![no_main]

use vorq_fast::json::{self, Document, Length};
use vorq_fast::rules::Rules;
use vorq_fast::units::{self, Hints, Shape};
use vorq_fast_fuzz::{RULES, accepted, canonical};

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let Some(document) = accepted(Document::parse(text)) else {
        return assert!(serde_json::from_slice::<serde_json::Value>(text).is_err());
    };
    let request = document.root();
    let counts = RULES.map(|rules| units::count(&request, rules, Hints::default()));
    let written = canonical(&request);
    let measured = json::write(&mut Length::default(), &request);
    assert_eq!(measured, written.clone().map(|bytes| bytes.len()));
    // The reader takes other paths where it has room to read ahead and behind.
    let padded =
        [&[b' '; 64], text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text), &[b' '; 64]];
    assert_eq!(canonical(&Document::parse(&padded.concat()).unwrap().root()), written);
    let Some(written) = accepted(written) else { return };

    let again = Document::parse(&written).unwrap();
    assert_eq!(canonical(&again.root()).unwrap(), written);
    for (rules, counted) in RULES.into_iter().zip(counts) {
        assert_eq!(units::count(&again.root(), rules, Hints::default()), counted);
        let Some(counted) = accepted(counted) else { continue };
        if counted.shape == Shape::Text && rules == Rules::V020 {
            assert_eq!(counted.units_in as usize, (written.len() / 4).max(1));
        }
        // A provider's count agrees with an honest client's.
        let recount = units::recount(&mut Length::default(), &request, rules, counted.shape);
        let recount = recount.unwrap();
        assert_eq!(recount.units_in, counted.units_in);
        assert_eq!(recount.units_out, Some(counted.units_out));
    }
});
