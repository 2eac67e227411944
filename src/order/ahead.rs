//! Wraps seeds ahead of time, for a provider that gets one single order after another.
//!
//! A wrap does not depend on the request, and in a batch it costs under half of what it does alone.
//! One that waits is a secret: it is given out once, wiped on drop, and never used by a fork.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard};

use super::container::{self, Wrap};
use crate::crypto::process::Process;
use crate::crypto::sealed_box;
use crate::crypto::x25519::PublicKey;
use crate::error::Result;

/// With the lane that the blind takes, this many fill whole vectors.
const AT_ONCE: usize = 15;

/// A provider's first single orders are wrapped alone, so that few wraps are made in vain.
const ORDERS_BEFORE: usize = 32;

/// Past this many, the provider that came first is forgotten.
const MOST_PROVIDERS: usize = 64;

/// Nobody waits for the lock, which a fork could have left held: a miss only costs speed.
#[derive(Default)]
pub struct Ahead(Mutex<Stock>);

#[derive(Default)]
struct Stock {
    process: Process,
    providers: VecDeque<Provider>,
}

struct Provider {
    key: PublicKey,
    orders: usize,
    wraps: Vec<Wrap>,
}

impl Ahead {
    /// A wrap to `key` that nothing else has been given, once that key has had enough orders.
    pub fn take(&self, key: &PublicKey) -> Result<Option<Wrap>> {
        sealed_box::require_no_fault()?;
        {
            let Some(mut stock) = self.stock() else { return Ok(None) };
            let provider = stock.provider(key);
            provider.orders = provider.orders.saturating_add(1);
            if provider.orders <= ORDERS_BEFORE || !provider.wraps.is_empty() {
                return Ok(provider.wraps.pop());
            }
        }
        let mut wraps =
            container::wrap_seeds(&[key; AT_ONCE], &container::fresh_entropy(AT_ONCE)?)?;
        let wrap = wraps.pop();
        if let Some(mut stock) = self.stock() {
            stock.provider(key).wraps.append(&mut wraps);
        }
        Ok(wrap)
    }

    fn stock(&self) -> Option<MutexGuard<'_, Stock>> {
        let process = Process::current();
        let mut stock = self.0.try_lock().ok()?;
        if stock.process != process {
            *stock = Stock { process, providers: VecDeque::new() };
        }
        Some(stock)
    }
}

impl Stock {
    fn provider(&mut self, key: &PublicKey) -> &mut Provider {
        let known = self.providers.iter().position(|provider| provider.key == *key);
        let at = known.unwrap_or_else(|| {
            if self.providers.len() == MOST_PROVIDERS {
                self.providers.pop_front();
            }
            self.providers.push_back(Provider { key: *key, orders: 0, wraps: Vec::new() });
            self.providers.len() - 1
        });
        &mut self.providers[at]
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::json::Document;
    use crate::money::Rates;
    use crate::network::{Account, Ask, Network};
    use crate::order::{Budget, Options, Sealer};

    fn waiting(ahead: &Ahead) -> usize {
        ahead.stock().unwrap().providers.iter().map(|provider| provider.wraps.len()).sum()
    }

    #[test]
    fn wraps_wait_for_a_provider_that_repeats_and_never_for_an_open_order() {
        let box_key = PublicKey::new([9; 32]).unwrap();
        let request = Document::parse(br#"{"input":"Hello"}"#).unwrap();
        let waiting_after = |provider_id, orders| {
            let network = Arc::new(Network::private("test".into(), None, 6));
            let owner = Arc::new(Account::of_ed25519([1; 32]));
            let sealer = Sealer::new(network, owner, &box_key, Budget::default());
            let rates = Rates { rate_in: 0, rate_out: 0 };
            let ask = Ask {
                model_id: 1,
                provider_id,
                box_key,
                rates,
                decimals: 6,
                sla_secs: 60,
                shape: None,
            };
            for _ in 0..orders {
                let mut draft =
                    sealer.draft(&request.root(), &ask, &Options::default(), 0).unwrap();
                sealer.finish(&mut [&mut draft]).unwrap();
            }
            waiting(&sealer.ahead)
        };
        assert_eq!(waiting_after(7, ORDERS_BEFORE), 0);
        assert_eq!(waiting_after(7, ORDERS_BEFORE + 2), AT_ONCE - 2);
        assert_eq!(waiting_after(0, ORDERS_BEFORE + 2), 0);
    }
}
