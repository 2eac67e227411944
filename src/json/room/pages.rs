//! Advice to Linux about memory that will be written. A fault for each 4 KB page is otherwise a
//! third of the cost of a large order. Advice that the system refuses changes nothing.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;

const PAGE: usize = 4 << 10;

/// This many bytes hold a whole huge page wherever they start.
const HUGE: usize = 4 << 20;

/// The most bytes that `announce` covers.
const ANNOUNCED: usize = 16 << 20;

enum Advice {
    HugePages,
    MapNow,
}

/// Has memory that is about to be filled mapped in one call. Small blocks mostly are mapped already.
pub fn map_pages(memory: &mut [MaybeUninit<u8>]) {
    if memory.len() >= HUGE {
        advise(memory, Advice::HugePages);
    }
    if memory.len() >= 16 * PAGE {
        advise(memory, Advice::MapNow);
    }
}

/// Says that this thread will soon allocate about `bytes`, in parts too small for a huge page each.
///
/// glibc cuts them from the memory that it last took back, so a block is allocated, marked for huge
/// pages and freed unwritten. With another allocator the mark may simply be lost.
pub fn announce(bytes: usize) {
    let mut block = Vec::new();
    if bytes >= HUGE && block.try_reserve_exact(bytes.min(ANNOUNCED)).is_ok() {
        advise(block.spare_capacity_mut(), Advice::HugePages);
    }
}

#[cfg(target_os = "linux")]
fn advise(memory: &mut [MaybeUninit<u8>], advice: Advice) {
    let advice = match advice {
        Advice::HugePages => libc::MADV_HUGEPAGE,
        Advice::MapNow => libc::MADV_POPULATE_WRITE,
    };
    let skipped = memory.as_ptr().align_offset(PAGE);
    let pages = &mut memory[skipped..];
    // SAFETY: the memory is ours, and neither advice changes its contents.
    unsafe { libc::madvise(pages.as_mut_ptr().cast(), pages.len(), advice) };
}

#[cfg(not(target_os = "linux"))]
fn advise(_: &mut [MaybeUninit<u8>], _: Advice) {}
