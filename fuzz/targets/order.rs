//! Order bodies, as they arrive and again once their owner has signed whatever they say.
#![no_main]

use vorq_fast::crypto::keccak;
use vorq_fast::error::Code;
use vorq_fast::order::{Paid, Received, Signer};
use vorq_fast::rules::DAY;
use vorq_fast::units::Shape;
use vorq_fast_fuzz::opening::open;
use vorq_fast_fuzz::{CLIENTS, Client, FEES, NOW, RATES, accepted, bytes_of};

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    for client in &*CLIENTS {
        let Some(order) = accepted(client.read(body)) else { continue };
        let written = write(client, &order);
        assert_eq!(write(client, &client.read(&written).unwrap()), written);

        // Signatures are deterministic, so any other that passes is a forgery.
        let honest = sign(client, &order);
        if accepted(client.verify(order)).is_some() {
            assert_eq!(write(client, &honest), written);
        }
        check_signed(client, honest);
    }
});

fn write(client: &Client, order: &Received) -> Vec<u8> {
    bytes_of(order.signed.body(&client.network, order.container.clone(), None))
}

/// The same terms and container, under the client's own commitment, job id and signatures.
fn sign(Client { signer, network }: &Client, order: &Received) -> Received {
    let (container, mut terms) = (order.container.clone(), order.signed.terms);
    let (head, ciphertext) = container.split_at(container.len().min(81));
    terms.c = keccak::hash(&[head, &keccak::hash(ciphertext)].concat());
    let (owner, amount) = (signer.account().clone(), order.signed.amount);
    let job_id = terms.job_id(&owner.address);
    let signature = signer.sign_orders(&[terms], network).unwrap().swap_remove(0);
    let auth_sig = match signer {
        Signer::Wallet(key) => key.sign_payment(&job_id, amount, terms.expires_at, network).ok(),
        Signer::Ed25519(_) => None,
    };
    Received { signed: Paid { terms, owner, job_id, signature, amount, auth_sig }, container }
}

fn check_signed(client: &Client, order: Received) {
    let (terms, amount) = (order.signed.terms, order.signed.amount);
    let outcome = client.verify(order);
    if let Err(error) = &outcome {
        assert!(
            !error.code().name().ends_with("_signature")
                && error.code() != Code::CommitmentMismatch
        );
    }
    let Some(verified) = accepted(outcome) else { return };
    assert!((NOW + 1..=NOW + u64::from(DAY)).contains(&terms.expires_at));
    assert!(terms.rates.rate_in >= RATES.rate_in && terms.rates.rate_out >= RATES.rate_out);
    assert!(verified.cap.bit_len() <= 53 && amount >= FEES.quote(verified.cap).amount());
    let opened = open(verified, client.network.rules, Shape::Text);
    if let Some(opened) = accepted(opened) {
        assert!(opened.input.len() / 4 <= terms.units_in as usize + 160);
    }
}
