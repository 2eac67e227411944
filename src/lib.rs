//! The core of `vorq_fast`: requests in, sealed and signed VORQ orders out.

pub mod crypto;
pub mod error;
pub mod json;
pub mod kernels;
pub mod lines;
pub mod metering;
pub mod money;
pub mod network;
pub mod order;
pub mod parallel;
pub mod request;
pub mod results;
pub mod rules;
pub mod units;

#[cfg(feature = "python")]
mod py;
