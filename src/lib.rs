//! The core of `vorq_fast`: requests in, sealed and signed VORQ orders out.

pub mod crypto;
pub mod error;
pub mod kernels;
pub mod parallel;
