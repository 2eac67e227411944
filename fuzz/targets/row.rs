//! A coordinator's row about a job, in any of its forms, to the bill.
#![no_main]

use vorq_fast::json::Document;
use vorq_fast::order::outcome_of;
use vorq_fast_fuzz::opening::terms;
use vorq_fast_fuzz::{CLIENTS, FEES, RULES, accepted};

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let Some(document) = accepted(Document::parse(text)) else { return };
    for rules in RULES {
        let mut network = (*CLIENTS[0].network).clone();
        network.rules = rules;
        let outcome = outcome_of(&document.root(), &[0xab; 32], &network);
        let Some(outcome) = accepted(outcome) else { continue };
        let terms = terms(500, 300);
        let (paid, amount) =
            (terms.settle(&FEES, rules, outcome), FEES.quote(terms.cap()).amount());
        assert!(paid.charge <= terms.cap());
        assert_eq!(paid.total() + paid.refund, amount.max(paid.total()));
    }
});
