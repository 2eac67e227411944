//! Charging a chat reply, and auditing what workers report about theirs.

mod allowance;
mod audit;
mod charge;
mod forms;
mod reply;

pub use allowance::Allowance;
pub use audit::{Auditor, Settings, Tally, Worker};
pub use charge::{Basis, Bounds, Charge, is_number, kudos, usable};
