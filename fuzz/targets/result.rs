//! Results, in the clear and sealed.
#![no_main]

use vorq_fast::json::{Document, Node};
use vorq_fast::money::Rates;
use vorq_fast::results::sealed::{self, Stamped};
use vorq_fast::results::{Cost, Reading, content};
use vorq_fast_fuzz::{PROVIDER, RATES, accepted, bytes_of};

const JOB_ID: [u8; 32] = [0xab; 32];

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let Some(document) = accepted(Document::parse(text)) else { return };
    let output = document.root();
    if let Some(Some(boxed)) = accepted(sealed::ciphertext(&output)) {
        accepted(sealed::open(boxed, Some(&PROVIDER)));
    }

    // A paid answer stays readable, whatever its counts are.
    let reading = accepted(Reading::new(&output, None));
    assert!(reading.is_some() || output.get("choices").is_none_or(|all| !all.is_array()));
    let Some(reading) = reading else { return };
    reading.cost(&Rates { rate_in: u128::MAX, rate_out: u128::MAX }).as_ref().map(Cost::atomic);
    if let Some(stamped) = reading.job_id {
        assert_eq!(Reading::new(&output, Some(&JOB_ID)).is_ok(), stamped == JOB_ID);
    }

    // A worker's seal changes nothing but the stamp.
    let before = summary(&output);
    let Some(stamped) = accepted(Stamped::new(&output, &JOB_ID, Some("id"))) else { return };
    let wire = bytes_of(stamped.seal(*PROVIDER.public()).unwrap());
    let boxed = sealed::ciphertext(&Document::parse(&wire).unwrap().root()).unwrap().unwrap();
    let opened = sealed::open(boxed, Some(&PROVIDER)).unwrap();
    let opened = Document::parse(&opened).unwrap();
    assert_eq!(summary(&opened.root()), before);
    let stamp = Reading::new(&opened.root(), None).unwrap();
    assert_eq!((stamp.job_id, stamp.custom_id.as_deref()), (Some(JOB_ID), Some("id")));
});

fn summary(output: &impl Node) -> String {
    let reading = Reading::new(output, None).unwrap();
    let cost = reading.cost(&RATES).as_ref().map(Cost::atomic);
    let texts = content::texts(output);
    let texts: Vec<_> = texts.iter().map(Node::view).collect();
    let lists = (content::frames(output).len(), content::embeddings(output).len());
    format!("{:?} {cost:?} {texts:?} {lists:?}", reading.kind)
}
