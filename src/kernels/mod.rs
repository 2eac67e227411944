//! Vector code, chosen at run time, and other work on raw memory and registers.
//!
//! The rest of the crate's `unsafe` code calls C: libsecp256k1 in `crypto::libsecp`, the system in
//! `crypto::process` and `json::room::pages`, and CPython in `py::node` and `py::value::bytes`.
#![allow(unsafe_code)]

pub mod append;
mod backend;
pub mod curve;
pub mod escape;
pub mod registers;
pub mod scan;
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

/// Starts to fetch so many cache lines. The memory need not be ours, since nothing is read.
#[inline(always)]
pub fn prefetch<const LINES: usize>(start: *const u8) {
    for _line in (0..LINES).map(|line| start.wrapping_add(64 * line)) {
        // SAFETY: every x86-64 CPU has SSE, and the instruction cannot fault.
        #[cfg(target_arch = "x86_64")]
        unsafe {
            std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_line.cast());
        }
    }
}
