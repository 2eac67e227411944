//! The guard's randomness, which each thread takes from the system for several chunks at a time.
//!
//! A fork takes its own. Keys, seeds and nonces must not come from here.

use std::cell::RefCell;

use crypto_bigint::U256;
use zeroize::Zeroizing;

use crate::crypto::fill_random;
use crate::crypto::process::Process;
use crate::error::Result;

/// Two independent blinds, for the two multiplications of a chunk.
pub type Blinds = [U256; 2];

/// How many spot checks a chunk can have.
pub const SPOTS: usize = 2;

const DRAWS: usize = 16;

struct Waiting {
    draws: Zeroizing<[[u8; 64 + SPOTS]; DRAWS]>,
    left: usize,
    process: Process,
}

thread_local! {
    static WAITING: RefCell<Waiting> =
        RefCell::new(Waiting { draws: Zeroizing::new([[0; _]; _]), left: 0, process: Process::default() });
}

/// A chunk's blinds, and a byte for each of its spot checks.
pub fn draw() -> Result<(Blinds, [u8; SPOTS])> {
    WAITING.with_borrow_mut(|Waiting { draws, left, process }| {
        let current = Process::current();
        if *left == 0 || *process != current {
            fill_random(draws.as_flattened_mut())?;
            (*left, *process) = (DRAWS, current);
        }
        *left -= 1;
        let random = std::mem::replace(&mut draws[*left], [0; _]);
        let blinds = [&random[..32], &random[32..64]].map(U256::from_le_slice);
        Ok((blinds, std::array::from_fn(|i| random[64 + i])))
    })
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::collections::BTreeSet;

    use crate::crypto::process::tests::in_a_fork;

    #[test]
    fn each_fork_has_its_own_blinds() {
        let blind = || <[u8; 32]>::from(super::draw().unwrap().0[0].to_le_bytes());
        let mut blinds = BTreeSet::from([blind()]);
        blinds.extend((0..4).map(|_| in_a_fork(blind)));
        blinds.insert(blind());
        assert_eq!(blinds.len(), 6);
    }
}
