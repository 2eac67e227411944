//! Vector code, chosen at run time. With the C bindings, this is the only `unsafe` in the crate.
#![allow(unsafe_code)]

mod backend;
pub mod curve;
pub mod escape;
pub mod symmetric;

pub use backend::{Backend, backend, select_backend};

/// Repeats `body` with `name` as each of the constants, where a loop might not be unrolled.
macro_rules! unrolled {
    ($name:ident in [$($value:literal),+] $body:block) => {
        $({
            const $name: usize = $value;
            $body
        })+
    };
}
use unrolled;
