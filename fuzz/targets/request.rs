//! Respelling for the exchange. The first byte picks the shape that is expected.
#![no_main]

use vorq_fast::json::{Document, Node};
use vorq_fast::request::{self, Reading};
use vorq_fast::units::{self, Hints, Shape};
use vorq_fast_fuzz::{CLIENTS, SHAPES, accepted};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((&choice, text)) = data.split_first() else { return };
    let Some(document) = accepted(Document::parse(text)) else { return };
    let hints = Hints { expect: SHAPES.get(usize::from(choice % 4)).copied(), units_out: None };
    let (network, reading) = (&CLIENTS[0].network, Reading { hints, verbatim: false });
    let measured = request::measure(&document.root(), network, reading);
    let respelled = request::respell(&document.root(), network, reading);
    assert_eq!(measured.as_ref().err(), respelled.as_ref().err());
    let Some(respelled) = accepted(respelled) else { return };

    let again = Document::parse(&respelled).unwrap();
    let (sent, measured) = (again.root(), measured.unwrap());
    assert_eq!(units::count(&sent, network.rules, hints), Ok(measured));
    assert_eq!(request::respell(&sent, network, reading).as_ref(), Ok(&respelled));
    let dropped: &[&str] = match measured.shape {
        Shape::Text => &["user", "metadata", "instructions", "system", "functions"],
        _ => &["user", "metadata", "size", "seconds"],
    };
    assert!(dropped.iter().all(|name| sent.get(name).is_none()));
});
