//! Runs each curve kernel on secrets that Valgrind takes for uninitialised, so that it reports any
//! branch or address that depends on one. Valgrind has AVX2, and no AVX-512.

use std::hint::black_box;

use crypto_bigint::U256;
use curve25519_dalek::EdwardsPoint;
use vorq_fast::kernels::curve::{Curves, Residue, invert};

/// Memcheck's client request `MAKE_MEM_UNDEFINED`. Outside Valgrind it does nothing.
#[allow(unsafe_code)]
fn taint<T>(secret: &mut T) {
    let request = [0x4d43_0001, (&raw mut *secret).expose_provenance(), size_of::<T>(), 0, 0, 0];
    // SAFETY: the rotations add up to two whole turns and the exchange is with itself, so on a real
    // CPU only the flags change. Valgrind reads the request, and writes its answer to rdx.
    unsafe {
        std::arch::asm!(
            "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
            in("rax") request.as_ptr(), inout("rdx") 0usize => _, inout("rdi") 0usize => _,
        );
    }
}

/// With `planted`, there is also one leak, which Valgrind must report.
pub fn run(curves: &dyn Curves, planted: bool) {
    let table = curves.recipient_table(&EdwardsPoint::mul_base_clamped([9; 32]));
    let (public, mut secrets) = ([U256::from_u8(9); 9], [U256::MAX >> 8u32 << 3u32; 11]);
    taint(&mut secrets);
    let [first, second, scalars @ ..] = black_box(&secrets);
    for count in 1..=scalars.len() {
        let (scalars, public) = (&scalars[..count], &public[..count]);
        black_box(curves.nonces(first, public));
        black_box(curves.secp256k1(scalars, first));
        black_box(curves.secp256k1_gives(scalars, first, &vec![[U256::ONE; 2]; count]));
        black_box(curves.edwards(scalars, first));
        black_box(curves.x25519(&table, scalars, &[*first, *second]));
        black_box(curves.x25519_publics(scalars, first));
        black_box(curves.ladder(public, scalars, first));
    }
    black_box(invert(first, &Residue::MODULUS));
    if planted {
        super::leak(first);
    }
}
