//! Where an order goes, which fixes its rules, its token and its signature scheme.

use super::eip712::{Domain, Message};
use super::{Address, Ask};
use crate::crypto::keccak::Hash;
use crate::error::{Code, Error, Result};
use crate::json::field::{Field, members};
use crate::json::{Members, Node};
use crate::money::{Amount, usd};
use crate::rules::{Rules, WINDOWS};

/// The sandbox's made-up chain: "vorq" in ASCII. Nothing that is signed for it is valid elsewhere.
const SANDBOX_CHAIN: u64 = 1_987_015_281;

/// The known job registries, by chain. The one without rules was superseded, and no set fits it.
const REGISTRIES: [(u64, &str, Option<Rules>); 6] = [
    (84532, "0x5AAe62B7f27ad375610f8B559359De7c2136b760", Some(Rules::V020)),
    (8453, "0x166d56cBB58ba59d1a948729CfC2AB31d4d340Ab", Some(Rules::V020)),
    (8453, "0xF7a0b0444d069aEB58091Ff846b64a11C9e7BcdA", None),
    (8453, "0xe09855d7f6d63322Ed625B6Df7138aa03c219888", Some(Rules::V031)),
    (SANDBOX_CHAIN, "0x0000000000000000000000000000000000000020", Some(Rules::V020)),
    (SANDBOX_CHAIN, "0x0000000000000000000000000000000000000031", Some(Rules::V031)),
];

const USDC_DECIMALS: u8 = 6;

const CONTRACTS: [&str; 4] = ["job_registry", "provider_registry", "ask_registry", "usdc"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Network {
    pub rules: Rules,
    pub decimals: u8,
    pub venue: Venue,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Venue {
    /// The public exchange: EIP-712 signatures.
    Chain(Box<Chain>),
    /// A gateway's own network, by name: Ed25519 signatures.
    Private(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Chain {
    pub id: u64,
    /// In the order of `CONTRACTS`.
    contracts: [Address; 4],
    token_name: String,
    token_version: String,
    pub(crate) jobs: Domain,
    token: Domain,
}

impl Network {
    /// Reads the body of `GET /evm/chain`. `stated` serves a registry that is not known here.
    pub fn from_wire(body: &impl Node, stated: Option<Rules>) -> Result<Self> {
        body.require_object("a chain body")?;
        let [id, decimals, token, contracts] =
            members(body, ["chain_id", "decimals", "token_domain", "contracts"]);
        let (id, decimals) = (id.int(1..=u64::MAX)?, decimals.int(0..=usd::MAX_DECIMALS)?);
        let [token_name, token_version] =
            inner(&token, ["name", "version"], |field| Ok(field.text()?.into_owned()))?;
        let contracts = inner(&contracts, CONTRACTS, |field| field.hex())?.map(Address);
        let [registry, .., usdc] = &contracts;
        let rules = rules_of(id, registry, stated)?;
        // Every amount and limit is scaled by this, so it is not taken on the coordinator's word.
        if known_registry(id, registry).is_some() && decimals != USDC_DECIMALS {
            let reason = format!("must be {USDC_DECIMALS}: this registry is paid in USDC");
            return Err(Error::field("decimals", reason));
        }
        let jobs = Domain::new("VORQ Jobs", "2", id, Some(registry));
        let token = Domain::new(&token_name, &token_version, id, Some(usdc));
        let chain = Chain { id, contracts, token_name, token_version, jobs, token };
        Ok(Self { rules, decimals, venue: Venue::Chain(Box::new(chain)) })
    }

    /// A network that is known by its name alone. Its rules are 0.2.0 unless stated.
    pub fn private(name: String, rules: Option<Rules>, decimals: u8) -> Self {
        Self { rules: rules.unwrap_or(Rules::V020), decimals, venue: Venue::Private(name) }
    }

    /// The chain, for a step that only a wallet can take.
    pub fn chain(&self) -> Result<&Chain> {
        match &self.venue {
            Venue::Chain(chain) => Ok(chain),
            Venue::Private(_) => {
                Err(Error::new(Code::WrongScheme, "a private network takes Ed25519, not a wallet"))
            }
        }
    }

    /// The name, for a step that only an Ed25519 key can take.
    pub fn audience(&self) -> Result<&str> {
        match &self.venue {
            Venue::Private(name) => Ok(name),
            Venue::Chain(_) => Err(Error::new(
                Code::WrongScheme,
                "the public exchange takes a wallet, not Ed25519",
            )),
        }
    }

    /// The chain, if each order on it carries its own payment.
    pub fn paying_chain(&self) -> Option<&Chain> {
        match (&self.venue, self.rules) {
            (Venue::Chain(chain), Rules::V020) => Some(chain),
            _ => None,
        }
    }

    /// Refuses a window in which the exchange would hold an order and let nobody claim it.
    pub fn check_window(&self, seconds: u32) -> Result<()> {
        if matches!(self.venue, Venue::Private(_)) || WINDOWS.contains(&seconds) {
            return Ok(());
        }
        let reason = r#"the exchange offers only the windows "1h" ("async") and "24h" ("batch")"#;
        Err(Error::new(Code::WindowNotOffered, reason).at("sla"))
    }

    /// Refuses rates in another token's units, which would be off by powers of ten.
    pub fn check_ask(&self, ask: &Ask) -> Result<()> {
        if ask.decimals == self.decimals {
            return Ok(());
        }
        let reason = format!("must be made with the network's decimals={}", self.decimals);
        Err(Error::new(Code::WrongNetwork, reason).at("rates"))
    }
}

impl Chain {
    pub fn job_registry(&self) -> &Address {
        &self.contracts[0]
    }

    /// Lets the job registry take `value` from `owner`, once, before a time.
    pub(crate) fn transfer(
        &self,
        owner: &Address,
        value: Amount,
        before: u128,
        nonce: &Hash,
    ) -> Message {
        self.token.receive((owner, self.job_registry()), value, before, nonce)
    }

    pub(crate) fn payment(
        &self,
        owner: &Address,
        amount: Amount,
        job_id: &Hash,
        expires_at: u64,
    ) -> Message {
        self.transfer(owner, amount, u128::from(expires_at) + 1, job_id)
    }

    /// The JSON that `Network::from_wire` reads.
    pub fn to_wire(&self, decimals: u8) -> Vec<u8> {
        let mut out = Vec::new();
        let mut body = Members::open(&mut out);
        body.int("chain_id", self.id).int("decimals", decimals);
        let mut token = Members::open(body.key("token_domain"));
        token.text("name", &self.token_name).text("version", &self.token_version).close();
        let mut contracts = Members::open(body.key("contracts"));
        for (name, address) in CONTRACTS.iter().zip(&self.contracts) {
            contracts.text(name, &address.checksummed());
        }
        contracts.close();
        body.close();
        out
    }
}

/// Reads members of a nested object, all in the same way.
fn inner<N: Node, T: Default, const K: usize>(
    outer: &Field<'_, N>,
    names: [&str; K],
    read: impl Fn(&Field<'_, N>) -> Result<T>,
) -> Result<[T; K]> {
    let mut values = std::array::from_fn(|_| T::default());
    for (value, field) in values.iter_mut().zip(members(outer.object()?, names)) {
        *value = read(&field).map_err(|error| error.at(outer.name))?;
    }
    Ok(values)
}

fn known_registry(chain_id: u64, registry: &Address) -> Option<Option<Rules>> {
    let name = registry.checksummed();
    let known = REGISTRIES.iter().find(|(id, address, _)| (*id, *address) == (chain_id, &name));
    known.map(|(.., rules)| *rules)
}

fn rules_of(chain_id: u64, registry: &Address, stated: Option<Rules>) -> Result<Rules> {
    let name = registry.checksummed();
    let refuse = |code, reason| Err(Error::new(code, reason).at("job_registry").at("contracts"));
    match (known_registry(chain_id, registry), stated) {
        (Some(None), _) => refuse(
            Code::SupersededRegistry,
            format!("{name} is superseded, and no rule set fits it"),
        ),
        (Some(Some(rules)), Some(other)) if other != rules => {
            let reason = format!("registry {name} runs rules {}", rules.name());
            Err(Error::new(Code::WrongNetwork, reason).at("rules"))
        }
        (Some(Some(rules)), _) | (None, Some(rules)) => Ok(rules),
        (None, None) => refuse(
            Code::UnknownRegistry,
            format!(
                "the rules of {name} on chain {chain_id} are not known, and the wrong ones misprice \
                 every order: pass rules=\"0.2.0\" or rules=\"0.3.1\""
            ),
        ),
    }
}
