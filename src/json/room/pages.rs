//! Has the system map memory that is about to be written: one call costs less than a fault a page.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;

/// Linux before 5.14 refuses, as does one with larger pages. The faults then happen as usual.
#[cfg(target_os = "linux")]
pub fn map_pages(memory: &mut [MaybeUninit<u8>]) {
    const PAGE: usize = 4096;
    if memory.len() >= 4 * PAGE {
        let skipped = memory.as_ptr().align_offset(PAGE);
        let pages = &mut memory[skipped..];
        // SAFETY: the memory is ours, and this advice changes none of its contents.
        unsafe { libc::madvise(pages.as_mut_ptr().cast(), pages.len(), libc::MADV_POPULATE_WRITE) };
    }
}

#[cfg(not(target_os = "linux"))]
pub fn map_pages(_: &mut [MaybeUninit<u8>]) {}
