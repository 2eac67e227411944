//! Money in whole atomic units: USD text, the worst case at submit, and the charge at the end.

mod fields;
mod price;
mod settlement;
pub mod usd;

pub use price::{Fees, Quote, RATE_DIGITS, Rates, UsdFees};
pub use settlement::{Outcome, Settlement, Usage, settle};

/// An atomic amount. Rates have 128 bits and counts 32, so no sum of their products overflows it.
pub type Amount = ruint::aliases::U256;
