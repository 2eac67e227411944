//! The schemes on our own curve kernels, and the guard that every call to them goes through.

mod blinds;
mod claims;
mod ecdsa;
mod ed25519;
#[cfg(test)]
pub mod faults;
mod guard;
#[cfg(test)]
mod tests;
mod x25519;

pub use guard::{Fuse, Guard, SPOT_CHECKED};
