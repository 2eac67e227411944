//! Finds bytes in text 16 at a time, in the vectors that every CPU of the target has.

use wide::u8x16;

/// One bit for each byte of `block`, lowest first, that `test` sets to all ones. `N` is 16 to 64.
#[inline(always)]
pub fn marks<const N: usize>(block: &[u8; N], test: impl Fn(u8x16) -> u8x16) -> u64 {
    let mut bits = 0;
    for (i, &part) in block.as_chunks().0.iter().enumerate() {
        bits |= u64::from(test(u8x16::new(part)).to_bitmask()) << (16 * i);
    }
    bits
}

/// Whether `marks` would give any bit. On a long block this is quicker.
#[inline(always)]
pub fn any<const N: usize>(block: &[u8; N], test: impl Fn(u8x16) -> u8x16) -> bool {
    let parts = block.as_chunks().0.iter();
    parts.fold(u8x16::splat(0), |found, &part| found | test(u8x16::new(part))).to_bitmask() != 0
}

#[inline(always)]
pub fn equal(bytes: u8x16, byte: u8) -> u8x16 {
    bytes.simd_eq(u8x16::splat(byte))
}

#[inline(always)]
pub fn between(bytes: u8x16, least: u8, most: u8) -> u8x16 {
    let above = bytes - u8x16::splat(least);
    above.min(u8x16::splat(most - least)).simd_eq(above)
}

/// The `N` bytes from `at` on, with spaces past the end of the text.
#[inline(always)]
pub fn window<'a, const N: usize>(
    text: &'a [u8],
    at: usize,
    spare: &'a mut [u8; N],
) -> &'a [u8; N] {
    let rest = &text[at..];
    rest.first_chunk().unwrap_or_else(|| pad(rest, spare))
}

#[cold]
fn pad<'a, const N: usize>(rest: &[u8], spare: &'a mut [u8; N]) -> &'a [u8; N] {
    spare.fill(b' ');
    spare[..rest.len()].copy_from_slice(rest);
    spare
}

/// `String::from_utf8`, many times as fast on text that is not ASCII.
pub fn into_string(bytes: Vec<u8>) -> Result<String, Vec<u8>> {
    match simdutf8::basic::from_utf8(&bytes) {
        // SAFETY: the bytes were just checked.
        Ok(_) => Ok(unsafe { String::from_utf8_unchecked(bytes) }),
        Err(_) => Err(bytes),
    }
}
