//! Counts a request into a draft, and seals drafts in batches. No signing key is needed.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use super::ahead::Ahead;
use super::container::{self, Entropy, ROOM, Wrap};
use super::{Budget, SealedOrder};
use crate::crypto::keccak::Hash;
use crate::crypto::x25519::PublicKey;
use crate::error::Result;
use crate::json::field::Field;
use crate::json::{self, Length, Members, Node};
use crate::money::{Amount, Fees, Quote};
use crate::network::{Account, Ask, Network, Terms};
use crate::request::{self, Reading, Rewind};
use crate::units::Units;

pub const ENVELOPE_VERSION: &str = "vorq-env-v1";

const LONGEST_NAME: usize = 64;

/// A `custom_id`, or the name of an uploaded container.
pub fn short_name(field: &Field<'_, impl Node>) -> Result<String> {
    let fits = |name: &Cow<'_, str>| (1..=LONGEST_NAME).contains(&name.chars().count());
    let what = format_args!("a string of 1 to {LONGEST_NAME} characters");
    field.read(what, |value| value.text().filter(fits).map(String::from))
}

pub fn custom_id(field: &Field<'_, impl Node>) -> Result<Option<String>> {
    field.given().map(short_name).transpose()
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
    pub reading: Reading,
    pub custom_id: Option<String>,
    pub expires_at: Option<u64>,
}

/// The counts and worst case of a request. It refuses every request that sealing refuses.
pub fn quote(
    request: &impl Node,
    ask: &Ask,
    network: &Network,
    fees: &Fees,
    reading: Reading,
) -> Result<(Units, Quote)> {
    let (units, cap) = price(&mut Length::default(), request, ask, network, reading)?;
    Ok((units, fees.quote(cap)))
}

/// Appends a request as it is to be sealed, and gives its counts and its cap.
fn price(
    sink: &mut impl Rewind,
    request: &impl Node,
    ask: &Ask,
    network: &Network,
    mut reading: Reading,
) -> Result<(Units, Amount)> {
    network.check_ask(ask)?;
    network.check_window(ask.sla_secs)?;
    reading.hints.expect = reading.hints.expect.or(ask.shape);
    let units = request::count_and_write(sink, request, network, reading)?;
    Ok((units, ask.rates.order_cap(units.units_in, units.units_out)?))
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
    pub(super) ahead: Ahead,
}

impl Sealer {
    pub fn new(
        network: Arc<Network>,
        owner: Arc<Account>,
        result_key: &PublicKey,
        budget: Budget,
    ) -> Self {
        let result_key = const_hex::encode(result_key.bytes());
        Self { network, owner, result_key, budget, ahead: Ahead::default() }
    }

    pub fn draft(
        &self,
        request: &impl Node,
        ask: &Ask,
        options: &Options,
        now: u64,
    ) -> Result<Draft> {
        json::with_scratch(|out| {
            out.resize(ROOM, 0);
            let mut envelope = Members::open(out);
            if let Some(custom_id) = &options.custom_id {
                envelope.text("custom_id", custom_id);
            }
            let input = envelope.key("input");
            let (units, cap) = price(input, request, ask, &self.network, options.reading)?;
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
            Ok(Draft { terms, amount, container: json::keep(out), box_key: ask.box_key })
        })
    }

    /// Seals drafts for a signature that is made later. A failure is no fault of any one request.
    pub fn finish(&self, drafts: &mut [&mut Draft]) -> Result<Vec<SealedOrder>> {
        let job_ids = self.seal(drafts)?;
        let sealed = drafts.iter_mut().zip(job_ids).map(|(draft, job_id)| SealedOrder {
            network: Arc::clone(&self.network),
            owner: Arc::clone(&self.owner),
            terms: draft.terms,
            job_id,
            container: Arc::new(std::mem::take(&mut draft.container)),
        });
        Ok(sealed.collect())
    }

    /// Encrypts each draft under fresh entropy, fills in its `c`, and gives its job id.
    pub(super) fn seal(&self, drafts: &mut [&mut Draft]) -> Result<Vec<Hash>> {
        let entropy = container::fresh_entropy(drafts.len())?;
        let waiting = match &*drafts {
            // The key of an open order, which names no provider, is the escrow's to hand out.
            [lone] if lone.terms.designated != 0 => self.ahead.take(&lone.box_key)?,
            _ => None,
        };
        match waiting {
            Some(wrap) => Ok(self.seal_wrapped(drafts, vec![wrap], &entropy)),
            None => self.seal_with(drafts, &entropy),
        }
    }

    /// As `seal`, with each draft's entropy given.
    pub(super) fn seal_with(
        &self,
        drafts: &mut [&mut Draft],
        entropy: &[Entropy],
    ) -> Result<Vec<Hash>> {
        let recipients = Vec::from_iter(drafts.iter().map(|draft| &draft.box_key));
        let wraps = container::wrap_seeds(&recipients, entropy)?;
        Ok(self.seal_wrapped(drafts, wraps, entropy))
    }

    fn seal_wrapped(
        &self,
        drafts: &mut [&mut Draft],
        wraps: Vec<Wrap>,
        entropy: &[Entropy],
    ) -> Vec<Hash> {
        let mut containers =
            Vec::from_iter(drafts.iter_mut().map(|draft| &mut draft.container[..]));
        let commitments = container::seal(&self.owner.address, &mut containers, wraps, entropy);
        drafts.iter_mut().zip(commitments).for_each(|(draft, c)| draft.terms.c = c);
        Terms::job_ids(drafts.iter().map(|draft| &draft.terms), &self.owner.address)
    }
}
