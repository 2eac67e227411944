//! Clears the registers that a call is free to leave filled.
//!
//! A signal, or the dynamic linker's first call of a function, saves them all on the stack, long
//! after the work that left a secret in them.

/// Zeroes the vector registers, and the general ones that a caller does not keep.
#[inline(always)]
pub fn clear() {
    #[cfg(target_arch = "x86_64")]
    x86_64::clear();
    // SAFETY: every register that is written is declared as clobbered. The compiler keeps the low
    // halves of v8 to v15, which a callee must.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!(
            ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
            "movi v\\n\\().16b, #0",
            ".endr",
            ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17",
            "mov x\\n, xzr",
            ".endr",
            clobber_abi("C"),
            options(nomem, nostack),
        );
    }
}

#[cfg(target_arch = "x86_64")]
mod x86_64 {
    use std::arch::{asm, is_x86_feature_detected};

    /// The C library picks its own registers, so this goes by the CPU and not by our backend.
    #[inline(never)]
    pub fn clear() {
        // SAFETY: each block runs only where the CPU has its instructions, and declares every
        // register that it writes as clobbered.
        unsafe {
            if is_x86_feature_detected!("avx512vl") {
                asm!(
                    ".irp n,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
                    "vpxord xmm\\n, xmm\\n, xmm\\n",
                    ".endr",
                    clobber_abi("sysv64"),
                    options(nomem, nostack),
                );
            }
            if is_x86_feature_detected!("avx") {
                asm!("vzeroupper", clobber_abi("sysv64"), options(nomem, nostack));
            }
            asm!(
                ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15",
                "xorps xmm\\n, xmm\\n",
                ".endr",
                ".irp r,eax,ecx,edx,esi,edi,r8d,r9d,r10d,r11d",
                "xor \\r, \\r",
                ".endr",
                clobber_abi("sysv64"),
                options(nomem, nostack),
            );
        }
    }
}
