//! The keys, networks and ask that the targets share. The seeds are made with the same ones.

pub mod opening;

use std::sync::{Arc, LazyLock};

use vorq_fast::crypto::Secret;
use vorq_fast::crypto::x25519::SecretKey;
use vorq_fast::json::{self, Document, Framed, Node};
use vorq_fast::money::{Fees, Rates};
use vorq_fast::network::{Ask, Network, Venue};
use vorq_fast::order::{
    Checks, Ed25519Signer, Received, Signer, Submission, Verified, Wallet, verify_many,
};
use vorq_fast::rules::Rules;
use vorq_fast::units::Shape;

pub use vorq_fast::error::Result;

pub const NOW: u64 = 1_800_000_000;
pub const FEES: Fees = Fees { fee_bps: 100, gas_fee: 3000 };
pub const RATES: Rates = Rates { rate_in: 50_000, rate_out: 400_000 };
pub const RULES: [Rules; 2] = [Rules::V020, Rules::V031];
pub const SHAPES: [Shape; 3] = [Shape::Text, Shape::Image, Shape::Video];

/// A development key. Never fund it.
const WALLET_KEY: &str = "47e179ec197488593b187f80a00eb0da91f1b9d0b13f8733639f19c30a34926a";

const CHAIN: &[u8] = br#"{
    "chain_id": 84532, "decimals": 6, "token_domain": {"name": "USDC", "version": "2"},
    "contracts": {
        "job_registry": "0x5AAe62B7f27ad375610f8B559359De7c2136b760",
        "provider_registry": "0x1111111111111111111111111111111111111111",
        "ask_registry": "0x2222222222222222222222222222222222222222",
        "usdc": "0x036CbD53842c5426634e7929541eC2318f3dCF7e"
    }
}"#;

pub static PROVIDER: LazyLock<SecretKey> = LazyLock::new(|| SecretKey::new([0x22; 32].into()));

/// A wallet on a chain, then an Ed25519 key on a private network.
pub static CLIENTS: LazyLock<[Client; 2]> = LazyLock::new(|| {
    let wallet = Wallet::new(Secret::new(const_hex::decode_to_array(WALLET_KEY).unwrap()));
    let chain = Network::from_wire(&Document::parse(CHAIN).unwrap().root(), None).unwrap();
    let ed25519 = Ed25519Signer::new(&Secret::new(std::array::from_fn(|i| i as u8)));
    let venue = Venue::Private("gateway.example".into());
    [
        Client { signer: Signer::Wallet(Arc::new(wallet.unwrap())), network: Arc::new(chain) },
        Client {
            signer: Signer::Ed25519(Arc::new(ed25519)),
            network: Arc::new(Network { rules: Rules::V020, decimals: 6, venue }),
        },
    ]
});

pub struct Client {
    pub signer: Signer,
    pub network: Arc<Network>,
}

impl Client {
    pub fn read(&self, body: &[u8]) -> Result<Received> {
        Received::read(&Document::parse(body)?.root(), &self.network, None)
    }

    /// Verifies an order as a provider does that serves this client alone.
    pub fn verify(&self, order: Received) -> Result<Verified> {
        let owners = Some([self.signer.account().address].into());
        let checks = Checks { now: NOW, owners, fees: Some(FEES), ask: Some(ask()) };
        verify_many(vec![Ok(Submission { order, url: None })], &self.network, &checks)?
            .swap_remove(0)
    }
}

pub fn ask() -> Ask {
    let box_key = *PROVIDER.public();
    Ask {
        model_id: 3,
        provider_id: 7,
        box_key,
        rates: RATES,
        decimals: 6,
        sla_secs: 86_400,
        shape: None,
    }
}

pub fn canonical(node: &impl Node) -> Result<Vec<u8>> {
    let mut out = Vec::new();
    let size = json::write(&mut out, node)?;
    assert_eq!(size, out.len());
    Ok(out)
}

pub fn bytes_of(framed: Framed) -> Vec<u8> {
    let mut out = vec![0; framed.size()];
    framed.fill(&mut out);
    out
}

/// What an outcome holds. A refusal must be safe to log, so it holds no text of the input.
pub fn accepted<T>(outcome: Result<T>) -> Option<T> {
    let harmless = |error: &vorq_fast::error::Error| {
        let shown = error.to_string();
        assert!(shown.bytes().all(|byte| (b' '..=b'~').contains(&byte)), "{shown:?}");
    };
    outcome.inspect_err(harmless).ok()
}
