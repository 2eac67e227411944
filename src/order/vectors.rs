//! VORQ's published known answers for the steps that no public call shows alone.

use serde_json::Value;

use super::container::{commitments, envelope_key, open};
use crate::crypto::Secret;
use crate::crypto::x25519::SecretKey;
use crate::money::Rates;
use crate::network::eip712::Domain;
use crate::network::{Address, Terms};

fn vectors(name: &str) -> Value {
    let all: Value = serde_json::from_str(include_str!("../../tests/data/vectors.json")).unwrap();
    all[name].clone()
}

fn cases(name: &str) -> Vec<Value> {
    let cases = vectors(name).as_array().unwrap().clone();
    assert!(!cases.is_empty());
    cases
}

fn bytes(hex: &Value) -> Vec<u8> {
    const_hex::decode(hex.as_str().unwrap()).unwrap()
}

fn array<const K: usize>(hex: &Value) -> [u8; K] {
    bytes(hex).try_into().unwrap()
}

#[test]
fn domain_separators() {
    for case in cases("domains") {
        let [name, version] = ["name", "version"].map(|key| case[key].as_str().unwrap());
        let contract = Address(array(&case["verifyingContract"]));
        let domain = Domain::new(name, version, case["chainId"].as_u64().unwrap(), Some(&contract));
        assert_eq!(domain.0, array(&case["separator"]));
    }
}

#[test]
fn the_envelopes_key() {
    let case = vectors("kdf");
    let key = envelope_key(&array(&case["seed"]), &Address(array(&case["owner"])));
    assert_eq!(*key, array(&case["dek"]));
}

#[test]
fn commitments_and_job_ids() {
    for case in cases("commitments") {
        let container = [vec![1], bytes(&case["seed_wrap"]), bytes(&case["ciphertext"])].concat();
        let terms = Terms {
            c: commitments(&[&container])[0],
            model_id: 0,
            sla_secs: 0,
            rates: Rates { rate_in: 0, rate_out: 0 },
            units_in: 0,
            units_out: 0,
            designated: 0,
            expires_at: 0,
        };
        assert_eq!(terms.c, array(&case["c"]));
        assert_eq!(terms.job_id(&Address(array(&case["owner"]))), array(&case["job_id"]));
    }
}

#[test]
fn a_container_from_the_javascript_sdk_opens() {
    for case in cases("openable_containers") {
        let key = SecretKey::new(Secret::new(array(&case["recipient_secret_key"])));
        assert_eq!(*key.public().bytes(), array(&case["recipient_public_key"]));
        let mut container = bytes(&case["container"]);
        let plaintext = open(&mut container, &key, &Address(array(&case["owner"]))).unwrap();
        assert_eq!(plaintext, case["plaintext"].as_str().unwrap().as_bytes());
    }
}
