//! Orders: from a counted request to a sealed container, its signatures and the body, and back.

mod address;
mod ask;
mod body;
mod budget;
mod builder;
mod container;
mod eip712;
pub mod field;
mod framed;
mod job;
pub mod lines;
mod network;
mod open;
mod sealer;
mod signer;
mod terms;
#[cfg(test)]
mod vectors;
mod verify;

pub use address::{Account, Address};
pub use ask::{Ask, DAY, sla_seconds};
pub use body::{Received, Signed};
pub use budget::Budget;
pub use builder::{Builder, Order, quote};
pub use container::{Entropy, INLINE_LIMIT, fresh_entropy};
pub use framed::{Framed, decode_base64};
pub use job::outcome_of;
pub use network::{Chain, Network, Venue};
pub use open::{Opened, open};
pub use sealer::{Draft, Options, Sealer, custom_id, expiry};
pub use signer::{Ed25519Signer, Signature, Signer, Wallet};
pub use terms::Terms;
pub use verify::{Checks, Verified, verify_many};
