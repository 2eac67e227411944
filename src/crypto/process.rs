//! Tells a process from its forks, so that randomness that waits in memory is used by only one.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicUsize, Ordering};

/// How many forks lie between this process and the first that asked.
static FORKS: AtomicUsize = AtomicUsize::new(0);

/// The count tells apart a descendant that is given an ancestor's id, and the id a child that was
/// made without the C library's `fork`. No process equals the default.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Process {
    id: u32,
    forks: usize,
}

impl Process {
    pub fn current() -> Self {
        #[cfg(unix)]
        count_forks();
        Self { id: std::process::id(), forks: FORKS.load(Ordering::Relaxed) }
    }
}

/// Threads that race each add a handler, which does no harm.
#[cfg(unix)]
fn count_forks() {
    use std::sync::atomic::AtomicBool;

    static COUNTING: AtomicBool = AtomicBool::new(false);
    extern "C" fn in_child() {
        FORKS.fetch_add(1, Ordering::Relaxed);
    }
    if !COUNTING.load(Ordering::Acquire) {
        // SAFETY: the handler only adds to an atomic, which is safe after a fork.
        let added = unsafe { libc::pthread_atfork(None, None, Some(in_child)) } == 0;
        COUNTING.fetch_or(added, Ordering::Release);
    }
}

#[cfg(all(test, target_os = "linux"))]
pub mod tests {
    use std::io::{Read, Write, pipe};

    /// What `work` gives in a fork of this process.
    pub fn in_a_fork<const N: usize>(work: impl FnOnce() -> [u8; N]) -> [u8; N] {
        let (mut reader, mut writer) = pipe().unwrap();
        // SAFETY: the child takes no lock but the allocator's, which the C library resets, and
        // ends without running the parent's destructors.
        unsafe {
            let child = libc::fork();
            if child == 0 {
                libc::_exit(writer.write_all(&work()).is_err().into());
            }
            assert_eq!(libc::waitpid(child, std::ptr::null_mut(), 0), child);
        }
        drop(writer);
        let mut given = [0; N];
        reader.read_exact(&mut given).unwrap();
        given
    }
}
