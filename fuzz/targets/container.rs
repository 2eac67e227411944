//! What is inside a container. The input is sealed as its envelope, so that it decrypts.
#![no_main]

use std::sync::LazyLock;

use vorq_fast::crypto::secretbox::{self, Boxing, NONCE, TAG};
use vorq_fast::crypto::{kdf, sealed_box};
use vorq_fast::error::Code;
use vorq_fast::json::{Document, Node};
use vorq_fast::money::Amount;
use vorq_fast::network::Terms;
use vorq_fast::order::{self, Opened, Received, Signature, Signed, Verified};
use vorq_fast::results::sealed::seal_box;
use vorq_fast::rules::Rules;
use vorq_fast::units::Shape;
use vorq_fast_fuzz::{CLIENTS, PROVIDER, RATES, RULES, Result, SHAPES, accepted, canonical};

const SEED: [u8; 32] = [7; 32];
const DECLARED: u32 = 100;

static WRAP: LazyLock<Vec<u8>> = LazyLock::new(|| {
    seal_box([&[0; sealed_box::OVERHEAD][..], &SEED].concat(), *PROVIDER.public()).unwrap()
});

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((&choice, envelope)) = data.split_first() else { return };
    let choice = usize::from(choice);
    let (rules, shape) = (RULES[choice % 2], SHAPES[choice / 2 % 3]);
    let mut container = seal(envelope);
    let Some(opened) = accepted(open(container.clone(), rules, shape)) else { return };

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
    let code = open(container, rules, shape).err().unwrap().code();
    assert_eq!(code, if at <= WRAP.len() { Code::UnwrapFailed } else { Code::DecryptFailed });
});

fn seal(envelope: &[u8]) -> Vec<u8> {
    let key = kdf::derive(&SEED, &[b"vorq-dek", &CLIENTS[0].signer.account().address.0]);
    let (nonce, mut tagged) = ([9; NONCE], [&[0; TAG], envelope].concat());
    secretbox::seal_many(&mut [Boxing { key: &key, nonce: &nonce, tagged: &mut tagged }]);
    [&[1], &WRAP[..], &nonce, &tagged].concat()
}

/// Opening reads the owner, the container and `units_in`, and takes the rest as verified.
fn open(container: Vec<u8>, rules: Rules, shape: Shape) -> Result<Opened> {
    let terms = Terms {
        c: [0; 32],
        model_id: 3,
        sla_secs: 3600,
        rates: RATES,
        units_in: DECLARED,
        units_out: 1,
        designated: 7,
        expires_at: 0,
    };
    let signed = Signed {
        terms,
        owner: CLIENTS[0].signer.account().clone(),
        job_id: [0; 32],
        signature: Signature::Wallet([0; 65]),
        amount: Amount::ONE,
        auth_sig: None,
    };
    let order = Received { signed, container };
    order::open(Verified { order, cap: Amount::ONE, amount: None }, rules, &PROVIDER, shape)
}
