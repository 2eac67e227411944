//! What comes back: sealing and opening a result, finding its content, and pricing its usage.

pub mod content;
mod reading;
pub mod sealed;

pub use reading::{Cost, Kind, Reading};
