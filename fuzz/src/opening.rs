//! Seals any envelope, and opens it as if its order had been verified.

use std::sync::LazyLock;

use vorq_fast::crypto::secretbox::{self, Boxing, NONCE, TAG};
use vorq_fast::crypto::{kdf, sealed_box};
use vorq_fast::money::Amount;
use vorq_fast::network::Terms;
use vorq_fast::order::{self, Opened, Paid, Received, Signature, Verified};
use vorq_fast::results::sealed::seal_box;
use vorq_fast::rules::Rules;
use vorq_fast::units::Shape;

use crate::{CLIENTS, PROVIDER, RATES, Result};

const SEED: [u8; 32] = [7; 32];

pub static WRAP: LazyLock<Vec<u8>> = LazyLock::new(|| {
    seal_box([&[0; sealed_box::OVERHEAD][..], &SEED].concat(), *PROVIDER.public()).unwrap()
});

pub fn seal(envelope: &[u8]) -> Vec<u8> {
    let key = kdf::derive(&SEED, &[b"vorq-dek", &CLIENTS[0].signer.account().address.0]);
    let (nonce, mut tagged) = ([9; NONCE], [&[0; TAG], envelope].concat());
    secretbox::seal_many(&mut [Boxing { key: &key, nonce: &nonce, tagged: &mut tagged }]);
    [&[1], &WRAP[..], &nonce, &tagged].concat()
}

pub fn terms(units_in: u32, units_out: u32) -> Terms {
    Terms {
        c: [0; 32],
        model_id: 3,
        sla_secs: 3600,
        rates: RATES,
        units_in,
        units_out,
        designated: 7,
        expires_at: 0,
    }
}

/// An order around a container, with no valid signature and with room for any output.
pub fn unchecked(container: Vec<u8>, units_in: u32) -> Verified {
    let signed = Paid {
        terms: terms(units_in, u32::MAX),
        owner: CLIENTS[0].signer.account().clone(),
        job_id: [0; 32],
        signature: Signature::Wallet([0; 65]),
        amount: Amount::ONE,
        auth_sig: None,
    };
    Verified { order: Received { signed, container }, url: None, cap: Amount::ONE, amount: None }
}

pub fn open(order: Verified, rules: Rules, shape: Shape) -> Result<Opened> {
    order::open_many(vec![Ok(order)], rules, &PROVIDER, shape).unwrap().swap_remove(0)
}
