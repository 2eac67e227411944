//! Where orders go and what is signed there: networks, asks, addresses, terms and EIP-712.

mod address;
mod ask;
pub mod eip712;
mod terms;
mod venue;

pub use address::{Account, Address};
pub use ask::{Ask, sla_seconds};
pub use terms::Terms;
pub use venue::{Chain, Network, Venue};
