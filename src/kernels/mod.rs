//! Vector code, chosen at run time. With the C bindings, this is the only `unsafe` in the crate.
#![allow(unsafe_code)]

mod backend;
pub mod curve;
pub mod escape;
pub mod symmetric;

pub use backend::{Backend, backend, select_backend};
