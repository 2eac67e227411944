//! Picks the code path, once: the best that the CPU has, or the one in `VORQ_FAST_BACKEND`.

use std::ffi::OsStr;
use std::io::{Write, stderr};
use std::sync::atomic::{AtomicUsize, Ordering};

use super::symmetric::passes_self_test;
use crate::error::{Error, Result};

const VARIABLE: &str = "VORQ_FAST_BACKEND";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backend {
    /// Third-party libraries do all of the cryptography.
    Portable,
    /// Our Keccak, Salsa20, Poly1305 and curve arithmetic, in AVX2 lanes.
    Avx2,
    /// As `Avx2`, with Keccak, Salsa20 and Poly1305 in AVX-512 lanes.
    Avx512,
    /// As `Avx512`, with the curve arithmetic in eight IFMA lanes.
    Ifma,
}

impl Backend {
    /// In order of preference.
    pub const ALL: [Self; 4] = [Self::Ifma, Self::Avx512, Self::Avx2, Self::Portable];

    pub fn name(self) -> &'static str {
        match self {
            Self::Portable => "portable",
            Self::Avx2 => "avx2",
            Self::Avx512 => "avx512",
            Self::Ifma => "avx512-ifma",
        }
    }

    /// The paths that this CPU can run, best first.
    pub fn available() -> impl Iterator<Item = Self> {
        Self::ALL.into_iter().filter(|backend| backend.runs_here())
    }

    /// Whether kernels may use AVX2, BMI1 and BMI2.
    pub fn has_avx2(self) -> bool {
        matches!(self, Self::Avx2 | Self::Avx512 | Self::Ifma)
    }

    /// Whether kernels may use AVX-512 F, VL, BW and DQ.
    pub fn has_avx512(self) -> bool {
        matches!(self, Self::Avx512 | Self::Ifma)
    }

    pub(super) fn runs_here(self) -> bool {
        #[cfg(target_arch = "x86_64")]
        macro_rules! has {
            ($($feature:tt),+) => { $(std::arch::is_x86_feature_detected!($feature))&&+ };
        }
        #[cfg(not(target_arch = "x86_64"))]
        macro_rules! has {
            ($($feature:tt),+) => {
                false
            };
        }
        match self {
            Self::Portable => true,
            Self::Avx2 => has!("avx2", "bmi1", "bmi2"),
            Self::Avx512 => {
                Self::Avx2.runs_here() && has!("avx512f", "avx512vl", "avx512bw", "avx512dq")
            }
            Self::Ifma => Self::Avx512.runs_here() && has!("avx512ifma"),
        }
    }
}

/// An index into `Backend::ALL`, or past its end until the choice is made.
static CHOSEN: AtomicUsize = AtomicUsize::new(usize::MAX);

/// The path in use. It is always one that this CPU can run, which `unsafe` kernels rely on.
#[inline]
pub fn backend() -> Backend {
    match Backend::ALL.get(CHOSEN.load(Ordering::Relaxed)) {
        Some(&chosen) => chosen,
        None => select_backend().unwrap_or(Backend::Portable),
    }
}

/// Makes the choice. Importing the Python package calls this, so that a bad setting is an error.
///
/// The first choice stands, since callers keep the kernels of the path that they first saw. No lock
/// is taken, which a fork could leave held.
#[cold]
pub fn select_backend() -> Result<Backend> {
    let wanted = std::env::var_os(VARIABLE).unwrap_or_default();
    let chosen = choose(&wanted, passes_self_test, &mut stderr())?;
    let index = Backend::ALL.iter().take_while(|&&other| other != chosen).count();
    let first = CHOSEN.compare_exchange(usize::MAX, index, Ordering::Relaxed, Ordering::Relaxed);
    Ok(first.map_or_else(|earlier| Backend::ALL[earlier], |_| chosen))
}

/// A CPU that gets one kernel wrong is trusted with none, so a failed test gives `Portable`.
fn choose(wanted: &OsStr, passes: fn(Backend) -> bool, log: &mut dyn Write) -> Result<Backend> {
    let found = Backend::available().find(|path| wanted.is_empty() || wanted == path.name());
    let path = found.ok_or_else(|| {
        let names: Vec<_> = Backend::available().map(Backend::name).collect();
        Error::field(VARIABLE, format!("on this CPU it must be one of {}", names.join(", ")))
    })?;
    if passes(path) {
        return Ok(path);
    }
    // A closed standard error is no reason to stop: the libraries give right answers.
    let _ = writeln!(
        log,
        "vorq_fast: the {} code failed its self-test on this CPU, so the slower portable code is \
         used. Please report this.",
        path.name()
    );
    Ok(Backend::Portable)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_path_is_chosen_by_its_name_in_silence() {
        let mut log = Vec::new();
        for path in Backend::available() {
            assert_eq!(choose(path.name().as_ref(), passes_self_test, &mut log), Ok(path));
        }
        let default = choose("".as_ref(), passes_self_test, &mut log).ok();
        assert_eq!(default, Backend::available().next());
        let refusal = choose("fastest".as_ref(), passes_self_test, &mut log).unwrap_err();
        assert_eq!(refusal.path(), Some(VARIABLE));
        assert!(log.is_empty());
    }

    #[test]
    fn a_failed_self_test_is_reported_and_leaves_the_portable_path() {
        for path in Backend::available() {
            let mut log = Vec::new();
            assert_eq!(choose(path.name().as_ref(), |_| false, &mut log), Ok(Backend::Portable));
            let expected = format!("the {} code failed its self-test", path.name());
            assert!(String::from_utf8(log).unwrap().contains(&expected));
        }
    }

    #[test]
    fn the_portable_path_has_none_of_our_kernels() {
        assert!(!Backend::Portable.has_avx2() && !Backend::Portable.has_avx512());
        assert!(crate::kernels::curve::curves(Backend::Portable).is_none());
    }
}
