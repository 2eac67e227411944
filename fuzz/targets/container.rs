//! What is inside a container. The input is sealed as its envelope, so that it decrypts.
#![no_main]

use vorq_fast::error::Code;
use vorq_fast::json::{Document, Node};
use vorq_fast::rules::Rules;
use vorq_fast::units::Shape;
use vorq_fast_fuzz::opening::{WRAP, open, seal, unchecked};
use vorq_fast_fuzz::{CLIENTS, RULES, SHAPES, accepted, canonical};

const DECLARED: u32 = 100;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((&choice, envelope)) = data.split_first() else { return };
    let choice = usize::from(choice);
    let (rules, shape) = (RULES[choice % 2], SHAPES[choice / 2 % 3]);
    let mut container = seal(envelope);
    let Some(opened) = accepted(open(unchecked(container.clone(), DECLARED), rules, shape)) else {
        return;
    };

    let envelope = Document::parse(envelope).unwrap();
    let member = |name| envelope.root().get(name).unwrap();
    assert_eq!(opened.input, canonical(&member("input")).unwrap());
    let owner = &CLIENTS[0].signer.account().checksummed;
    assert!(member("owner").text().unwrap().eq_ignore_ascii_case(owner));
    let slack = match (shape, rules) {
        (Shape::Text, Rules::V020) => 160,
        (Shape::Text, Rules::V031) => 640,
        _ => 0,
    };
    assert!(opened.recount.units_in <= DECLARED + slack);

    // With one bit changed after the version, it does not open.
    let at = 1 + choice * (container.len() - 2) / 255;
    container[at] ^= 1;
    let code = open(unchecked(container, DECLARED), rules, shape).err().unwrap().code();
    assert_eq!(code, if at <= WRAP.len() { Code::UnwrapFailed } else { Code::DecryptFailed });
});
