//! Escapes UTF-8 for a JSON string as Python's `json` does, 64 bytes at a time.

use std::ptr::copy_nonoverlapping;

const BLOCK: usize = 64;

/// The longest escape, `\u00XX`.
const LONGEST: usize = 6;

/// Below this length a plain scan is quicker than filling a block.
const SHORT: usize = 16;

/// For each byte that needs one, its escape, with the escape's length in the last place.
static ESCAPES: [[u8; 8]; 256] = {
    let hex = b"0123456789abcdef";
    let mut table = [[0; 8]; 256];
    let mut byte = 0;
    while byte < 0x20 {
        table[byte] = [b'\\', b'u', b'0', b'0', hex[byte >> 4], hex[byte & 15], 0, 6];
        byte += 1;
    }
    let (raw, letters) = (b"\"\\\x08\x0c\n\r\t", b"\"\\bfnrt");
    let mut i = 0;
    while i < raw.len() {
        table[raw[i] as usize] = [b'\\', letters[i], 0, 0, 0, 0, 0, 2];
        i += 1;
    }
    table
};

#[inline(always)]
fn escape_len(byte: u8) -> usize {
    usize::from(ESCAPES[usize::from(byte)][7])
}

#[inline(always)]
fn is_short_and_plain(text: &[u8]) -> bool {
    text.len() < SHORT && text.iter().all(|&byte| escape_len(byte) == 0)
}

/// The length of `text` once escaped, without its quotes.
#[inline]
pub fn escaped_len(text: &[u8]) -> usize {
    if is_short_and_plain(text) {
        return text.len();
    }
    #[cfg(target_arch = "x86_64")]
    if super::backend().has_avx2() {
        // SAFETY: `backend` only names a path whose CPU features are present.
        return unsafe { avx2::escaped_len(text) };
    }
    measure(text, marks)
}

/// Appends `text` escaped, without its quotes. This reserves six times the length of `text`, so
/// pass a long string in pieces.
#[inline]
pub fn write_escaped(out: &mut Vec<u8>, text: &[u8]) {
    if is_short_and_plain(text) {
        return out.extend_from_slice(text);
    }
    #[cfg(target_arch = "x86_64")]
    if super::backend().has_avx2() {
        // SAFETY: `backend` only names a path whose CPU features are present.
        return unsafe { avx2::write_escaped(out, text) };
    }
    write(out, text, marks);
}

/// One bit for each byte of the block that needs an escape. The compiler vectorises the first
/// loop, and a multiplication gathers each eight flags into a byte.
#[inline(always)]
fn marks(block: &[u8; BLOCK]) -> u64 {
    let mut flags = [0; BLOCK];
    for (flag, &byte) in flags.iter_mut().zip(block) {
        *flag = u8::from((byte < 0x20) | (byte == b'"') | (byte == b'\\'));
    }
    flags.as_chunks().0.iter().rev().fold(0, |bits, &eight| {
        bits << 8 | u64::from_le_bytes(eight).wrapping_mul(0x0102_0408_1020_4080) >> 56
    })
}

#[inline(always)]
fn measure(text: &[u8], marks: impl Fn(&[u8; BLOCK]) -> u64) -> usize {
    let (blocks, rest) = text.as_chunks();
    let mut last = [b' '; BLOCK];
    last[..rest.len()].copy_from_slice(rest);
    let mut len = text.len();
    for block in blocks.iter().chain([&last]) {
        let mut bits = marks(block);
        while bits != 0 {
            let byte = block[bits.trailing_zeros() as usize % BLOCK];
            len = len.wrapping_add(escape_len(byte).wrapping_sub(1));
            bits &= bits.wrapping_sub(1);
        }
    }
    len
}

#[inline(always)]
fn write(out: &mut Vec<u8>, text: &[u8], marks: impl Fn(&[u8; BLOCK]) -> u64) {
    out.reserve(text.len() * LONGEST + 3 * BLOCK);
    // Each block is read with the one after it, so the last two go through a padded copy.
    let direct = text.len().saturating_sub(BLOCK) / BLOCK * BLOCK;
    let rest = &text[direct..];
    let mut padded = [b' '; 3 * BLOCK];
    padded[..rest.len()].copy_from_slice(rest);
    let padding = rest.len().next_multiple_of(BLOCK) - rest.len();
    // SAFETY: each source has `BLOCK` readable bytes past its last block. The text gives at most
    // `LONGEST` bytes for each of its own, the padding (spaces) under `BLOCK` more, and
    // `write_block` overshoots by at most `BLOCK`: all within the room reserved above. Every byte
    // before `end` has been written.
    unsafe {
        let base = out.as_mut_ptr();
        let mut end = base.add(out.len());
        for (source, len) in [(text.as_ptr(), direct), (padded.as_ptr(), rest.len())] {
            for block in 0..len.div_ceil(BLOCK) {
                let block = source.add(block.wrapping_mul(BLOCK));
                end = write_block(block, marks(&*block.cast()), end);
            }
        }
        out.set_len(end.offset_from_unsigned(base) - padding);
    }
}

/// Writes one block, escaping the bytes that `bits` marks, and returns the end of the output.
///
/// # Safety
/// `source` is readable for two blocks, and `out` is writable for the escaped block and one more.
#[inline(always)]
unsafe fn write_block(source: *const u8, mut bits: u64, mut out: *mut u8) -> *mut u8 {
    // SAFETY: `out + at` is where source byte `at` belongs, and `at` is below `BLOCK`, so each copy
    // starts within the block, or at its end, on both sides and runs for at most one block.
    unsafe {
        copy_nonoverlapping(source, out, BLOCK);
        while bits != 0 {
            let at = bits.trailing_zeros() as usize;
            let escape = &ESCAPES[usize::from(*source.add(at))];
            copy_nonoverlapping(escape.as_ptr(), out.add(at), escape.len());
            out = out.add(usize::from(escape[7].wrapping_sub(1)));
            copy_nonoverlapping(source.add(at).add(1), out.add(at).add(1), BLOCK);
            bits &= bits.wrapping_sub(1);
        }
        out.add(BLOCK)
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    use super::BLOCK;

    #[target_feature(enable = "avx2,bmi1")]
    pub fn escaped_len(text: &[u8]) -> usize {
        super::measure(text, |block| marks(block))
    }

    #[target_feature(enable = "avx2,bmi1")]
    pub fn write_escaped(out: &mut Vec<u8>, text: &[u8]) {
        super::write(out, text, |block| marks(block));
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    fn marks(block: &[u8; BLOCK]) -> u64 {
        let half = |bytes: &[u8; 32]| {
            // SAFETY: the load reads the 32 bytes of the array, and needs no alignment.
            let bytes = unsafe { _mm256_loadu_si256(bytes.as_ptr().cast()) };
            let equal = |byte: u8| _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(byte as i8));
            let control = _mm256_cmpeq_epi8(_mm256_min_epu8(bytes, _mm256_set1_epi8(0x1f)), bytes);
            let marked = _mm256_or_si256(control, _mm256_or_si256(equal(b'"'), equal(b'\\')));
            u64::from(_mm256_movemask_epi8(marked) as u32)
        };
        let halves = block.as_chunks().0;
        half(&halves[0]) | half(&halves[1]) << 32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(text: &str) {
        let quoted = serde_json::to_vec(text).unwrap();
        let expected = &quoted[1..quoted.len() - 1];
        let (mut chosen, mut plain) = (Vec::new(), Vec::new());
        write_escaped(&mut chosen, text.as_bytes());
        write(&mut plain, text.as_bytes(), marks);
        assert_eq!((&chosen[..], &plain[..]), (expected, expected));
        assert_eq!(escaped_len(text.as_bytes()), expected.len());
        assert_eq!(measure(text.as_bytes(), marks), expected.len());
    }

    #[test]
    fn each_special_character_at_each_place_and_length() {
        for len in 0..200 {
            check(&"\u{1}".repeat(len));
            for at in 0..=len {
                for special in ['"', '\\', '\n', '\u{1f}', '\u{7f}', 'é'] {
                    check(&format!("{}{special}{}", "a".repeat(at), "b".repeat(len - at)));
                }
            }
        }
        check(&('\0'..'\u{800}').collect::<String>());
    }
}
