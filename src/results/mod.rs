//! What comes back: sealing and opening a result, finding its content, and pricing its usage.

mod arrival;
pub mod content;
mod reading;
pub mod sealed;

pub use arrival::{Arrival, Delivery, open_many};
pub use reading::{Cost, Kind, Reading};
