//! Counts a request into a draft, and seals drafts in batches. No signing key is needed.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::Budget;
use super::container::{self, Entropy, ROOM};
use crate::crypto::x25519::{PublicKey, Recipient};
use crate::error::Result;
use crate::json::field::Field;
use crate::json::{self, Members, Node};
use crate::money::Amount;
use crate::network::{Account, Ask, Network, Terms};
use crate::units::{self, Hints};

pub const ENVELOPE_VERSION: &str = "vorq-env-v1";

/// How many recipients keep their tables.
const KEPT_RECIPIENTS: usize = 64;

const LONGEST_CUSTOM_ID: usize = 64;

pub fn custom_id(field: &Field<'_, impl Node>) -> Result<Option<String>> {
    let fits = |id: &Cow<'_, str>| (1..=LONGEST_CUSTOM_ID).contains(&id.chars().count());
    let what = format_args!("a string of 1 to {LONGEST_CUSTOM_ID} characters");
    field
        .given()
        .map(|field| field.read(what, |value| value.text().filter(fits).map(String::from)))
        .transpose()
}

/// The years 2001 to 5138. Below lies a duration and above milliseconds, each given by mistake.
const EXPIRIES: Range<u128> = 1_000_000_000..100_000_000_000;

/// It is not held to the clock, since an order may be signed well before it is sent.
pub fn expiry(field: &Field<'_, impl Node>) -> Result<u64> {
    field.read("a time in whole seconds since 1970, not a duration or milliseconds", |value| {
        value.natural().filter(|time| EXPIRIES.contains(time))?.try_into().ok()
    })
}

/// What the caller may say about one order.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub hints: Hints,
    pub custom_id: Option<String>,
    pub expires_at: Option<u64>,
}

/// A counted and priced request. Until it is sealed, its container is plaintext and its `c` is zero.
pub struct Draft {
    pub terms: Terms,
    pub amount: Amount,
    pub container: Vec<u8>,
    box_key: PublicKey,
}

pub struct Sealer {
    pub network: Arc<Network>,
    pub owner: Arc<Account>,
    /// In hex, without `0x`.
    result_key: String,
    pub budget: Budget,
    /// The most recently used stands last.
    recipients: Mutex<Vec<Arc<Recipient>>>,
}

impl Sealer {
    pub fn new(
        network: Arc<Network>,
        owner: Arc<Account>,
        result_key: &PublicKey,
        budget: Budget,
    ) -> Self {
        let result_key = const_hex::encode(result_key.bytes());
        Self { network, owner, result_key, budget, recipients: Mutex::default() }
    }

    pub fn draft(
        &self,
        request: &impl Node,
        ask: &Ask,
        options: &Options,
        now: u64,
    ) -> Result<Draft> {
        self.network.check_ask(ask)?;
        json::with_scratch(|out| {
            out.resize(ROOM, 0);
            let mut envelope = Members::open(out);
            if let Some(custom_id) = &options.custom_id {
                envelope.text("custom_id", custom_id);
            }
            let (input, rules) = (envelope.key("input"), self.network.rules);
            let units = units::count_and_write(input, request, rules, options.hints)?;
            let cap = ask.rates.order_cap(units.units_in, units.units_out)?;
            let amount = self.budget.amount(cap, self.network.decimals)?;
            envelope.text("owner", &self.owner.checksummed).text("result_key", &self.result_key);
            envelope.text("v", ENVELOPE_VERSION).close();
            let terms = Terms {
                c: [0; 32],
                model_id: ask.model_id,
                sla_secs: ask.sla_secs,
                rates: ask.rates,
                units_in: units.units_in,
                units_out: units.units_out,
                designated: ask.provider_id,
                expires_at: options.expires_at.unwrap_or_else(|| ask.default_expiry(now)),
            };
            Ok(Draft { terms, amount, container: out.clone(), box_key: ask.box_key })
        })
    }

    /// Encrypts each draft under its own entropy, and fills in its `c`.
    pub fn seal(&self, drafts: &mut [&mut Draft], entropy: &[Entropy]) -> Result<()> {
        assert_eq!(drafts.len(), entropy.len());
        let mut sorted: Vec<_> = drafts.iter_mut().zip(entropy).collect();
        sorted.sort_by_key(|(draft, _)| *draft.box_key.bytes());
        for group in sorted.chunk_by_mut(|a, b| a.0.box_key == b.0.box_key) {
            let recipient = self.recipient(group[0].0.box_key);
            let batch =
                group.iter_mut().map(|(draft, entropy)| (&mut draft.container[..], *entropy));
            let batch = &mut batch.collect::<Vec<_>>();
            container::wrap_seeds(&recipient, batch)?;
            container::encrypt_envelopes(&self.owner.address, batch);
        }
        let containers: Vec<_> = drafts.iter().map(|draft| &draft.container[..]).collect();
        for (c, draft) in container::commitments(&containers).into_iter().zip(drafts) {
            draft.terms.c = c;
        }
        Ok(())
    }

    /// Never waits for the lock, which a fork could have left held: a miss only costs speed.
    fn recipient(&self, key: PublicKey) -> Arc<Recipient> {
        let fresh = || Arc::new(Recipient::new(key));
        let Ok(mut kept) = self.recipients.try_lock() else { return fresh() };
        let place = kept.iter().rposition(|recipient| *recipient.key() == key);
        let recipient = place.map_or_else(fresh, |place| kept.remove(place));
        if kept.len() == KEPT_RECIPIENTS {
            kept.remove(0);
        }
        kept.push(Arc::clone(&recipient));
        recipient
    }
}
