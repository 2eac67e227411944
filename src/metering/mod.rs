//! Charging a chat reply, and auditing what workers report about theirs.

mod allowance;
mod audit;
mod charge;
mod forms;
mod padding;
mod recount;
mod reply;

pub use allowance::{Allowance, Yardstick};
pub use audit::{Auditor, Settings, Subject, Tally, Worker};
pub use charge::{Basis, Bounds, Charge, is_number, kudos, usable};
pub use recount::Generated;
