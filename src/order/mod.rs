//! Orders: from a counted request to a sealed container, its signatures and the body, and back.

mod ahead;
mod body;
mod budget;
mod builder;
mod container;
mod job;
mod open;
mod sealer;
mod signer;
mod stages;
#[cfg(test)]
mod vectors;
mod verify;

pub use body::{Paid, Received};
pub use budget::Budget;
pub use builder::Builder;
pub use container::{Entropy, INLINE_LIMIT};
pub use job::outcome_of;
pub use open::*;
pub use sealer::{Draft, Options, Sealer, custom_id, expiry, quote, short_name};
pub use signer::{Ed25519Signer, Signature, Signer, Wallet};
pub use stages::{Order, Payer, SealedOrder, SignedOrder};
pub use verify::*;
