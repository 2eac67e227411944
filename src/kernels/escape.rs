//! Escapes UTF-8 for a JSON string as Python's `json` does, 64 bytes at a time.

use std::mem::MaybeUninit;
use std::ptr::copy_nonoverlapping;

const BLOCK: usize = 64;

/// The longest escape, `\u00XX`.
const LONGEST: usize = 6;

/// For each byte that needs one, its escape, and in the last place how many bytes that adds.
static ESCAPES: [[u8; 8]; 256] = {
    let hex = b"0123456789abcdef";
    let mut table = [[0; 8]; 256];
    let mut byte = 0;
    while byte < 0x20 {
        table[byte] = [b'\\', b'u', b'0', b'0', hex[byte >> 4], hex[byte & 15], 0, 5];
        byte += 1;
    }
    let (raw, letters) = (b"\"\\\x08\x0c\n\r\t", b"\"\\bfnrt");
    let mut i = 0;
    while i < raw.len() {
        table[raw[i] as usize] = [b'\\', letters[i], 0, 0, 0, 0, 0, 1];
        i += 1;
    }
    table
};

/// The first and last `N` bytes of a text, if together they cover it.
#[inline(always)]
fn ends<const N: usize>(text: &[u8]) -> Option<(&[u8; N], &[u8; N])> {
    text.first_chunk().zip(text.last_chunk()).filter(|_| text.len() <= 2 * N)
}

/// Whether none of up to eight bytes needs an escape.
#[inline(always)]
fn is_plain<const N: usize>(bytes: &[u8; N]) -> bool {
    let each = |byte: u8| u64::from_ne_bytes([byte; 8]);
    let mut word = [b' '; 8];
    word[..N].copy_from_slice(bytes);
    let word = u64::from_ne_bytes(word);
    let below = |word: u64, bound| word.wrapping_sub(each(bound)) & !word;
    let found = below(word, 0x20) | below(word ^ each(b'"'), 1) | below(word ^ each(b'\\'), 1);
    found & each(0x80) == 0
}

#[inline(always)]
fn plain_ends<const N: usize>(text: &[u8]) -> Option<(&[u8; N], &[u8; N])> {
    ends(text).filter(|(first, last)| is_plain(first) & is_plain(last))
}

/// The length of `text` once escaped, without its quotes.
#[inline(always)]
pub fn escaped_len(text: &[u8]) -> usize {
    if plain_ends::<4>(text).is_some() || plain_ends::<8>(text).is_some() {
        return text.len();
    }
    #[cfg(target_arch = "x86_64")]
    if super::backend().has_avx2() {
        // SAFETY: `backend` only names a path whose CPU features are present.
        return unsafe { avx2::escaped_len(text) };
    }
    portable_len(text)
}

/// Appends `text` escaped, between `before` and `after`. This reserves six times the length of
/// `text`, so pass a long string in pieces.
#[inline(always)]
pub fn write_escaped(out: &mut Vec<u8>, before: &[u8], text: &[u8], after: &[u8]) {
    out.reserve(before.len() + text.len() * LONGEST + after.len() + 3 * BLOCK);
    // SAFETY: the room reserved above is what `copy_plain` and `write` ask for, with that of the
    // two frames. Each step writes every byte up to the pointer that it returns.
    unsafe {
        let base = out.as_mut_ptr();
        let start = copy(before, base.add(out.len()));
        let end = match copy_plain::<4>(text, start).or_else(|| copy_plain::<8>(text, start)) {
            Some(end) => end,
            None => write_on_best_path(text, start),
        };
        out.set_len(copy(after, end).offset_from_unsigned(base));
    }
}

/// Fills `out`, which is as long as `text`, and says whether the text needed no escape.
pub fn copy_and_check(text: &[u8], out: &mut [MaybeUninit<u8>]) -> bool {
    assert_eq!(text.len(), out.len());
    #[cfg(target_arch = "x86_64")]
    if super::backend().has_avx2() {
        // SAFETY: `backend` only names a path whose CPU features are present.
        return unsafe { avx2::copy_and_check(text, out) };
    }
    copy_marking(text, out, marks)
}

#[inline(always)]
fn copy_marking(
    text: &[u8],
    out: &mut [MaybeUninit<u8>],
    marks: impl Fn(&[u8; BLOCK]) -> u64,
) -> bool {
    let ((blocks, rest), (places, end)) = (text.as_chunks(), out.as_chunks_mut());
    let mut bits = last_block(text, rest.len(), &marks).1;
    for (block, place) in blocks.iter().zip(places) {
        *place = block.map(MaybeUninit::new);
        bits |= marks(block);
    }
    for (&byte, place) in rest.iter().zip(end) {
        place.write(byte);
    }
    bits == 0
}

/// # Safety
/// `out` is writable for the length of `bytes`.
#[inline(always)]
unsafe fn copy(bytes: &[u8], out: *mut u8) -> *mut u8 {
    // SAFETY: as the caller promises.
    unsafe {
        copy_nonoverlapping(bytes.as_ptr(), out, bytes.len());
        out.add(bytes.len())
    }
}

/// Copies a short text that needs no escape, as most keys are, with two moves.
///
/// # Safety
/// `out` is writable for the length of `text`.
#[inline(always)]
unsafe fn copy_plain<const N: usize>(text: &[u8], out: *mut u8) -> Option<*mut u8> {
    let (first, last) = plain_ends::<N>(text)?;
    // SAFETY: the text has `N` bytes at least, so both copies lie within its length.
    unsafe {
        copy(first, out);
        Some(copy(last, out.add(text.len()).sub(N)))
    }
}

/// # Safety
/// As for `write`.
#[inline(never)]
unsafe fn write_on_best_path(text: &[u8], out: *mut u8) -> *mut u8 {
    #[cfg(target_arch = "x86_64")]
    if super::backend().has_avx2() {
        // SAFETY: `backend` only names a path whose CPU features are present.
        return unsafe { avx2::write(text, out) };
    }
    // SAFETY: as the caller promises.
    unsafe { portable_write(text, out) }
}

#[inline(never)]
fn portable_len(text: &[u8]) -> usize {
    measure(text, marks)
}

/// # Safety
/// As for `write`.
#[inline(never)]
unsafe fn portable_write(text: &[u8], out: *mut u8) -> *mut u8 {
    // SAFETY: as the caller promises.
    unsafe { write(text, out, marks) }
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

/// A block that ends with the last `rest` bytes of `text`, and their marks from bit 0 on.
#[inline(always)]
fn last_block(text: &[u8], rest: usize, marks: impl Fn(&[u8; BLOCK]) -> u64) -> ([u8; BLOCK], u64) {
    let block = text.last_chunk().copied().unwrap_or_else(|| {
        let mut padded = [b' '; BLOCK];
        padded[BLOCK - text.len()..].copy_from_slice(text);
        padded
    });
    (block, marks(&block).unbounded_shr(BLOCK.wrapping_sub(rest) as u32))
}

/// How many bytes the escapes add that `bits` marks in `bytes`.
#[inline(always)]
fn growth(bytes: &[u8], mut bits: u64) -> usize {
    let mut sum = 0_usize;
    while bits != 0 {
        let byte = bytes[bits.trailing_zeros() as usize];
        sum = sum.wrapping_add(ESCAPES[usize::from(byte)][7].into());
        bits &= bits.wrapping_sub(1);
    }
    sum
}

#[inline(always)]
fn measure(text: &[u8], marks: impl Fn(&[u8; BLOCK]) -> u64) -> usize {
    let (blocks, rest) = text.as_chunks();
    let mut len = text.len() + growth(rest, last_block(text, rest.len(), &marks).1);
    for block in blocks {
        len = len.wrapping_add(growth(block, marks(block)));
    }
    len
}

/// Writes `text` escaped, and returns the end of the output.
///
/// # Safety
/// `out` is writable for `LONGEST` times the length of `text`, and three blocks more.
#[inline(always)]
unsafe fn write(text: &[u8], mut out: *mut u8, marks: impl Fn(&[u8; BLOCK]) -> u64) -> *mut u8 {
    let (blocks, rest) = text.as_chunks();
    // A block is read together with the one after it, so the end goes through a longer buffer:
    // the last whole block, then the rest, then padding.
    let mut tail = [b' '; 3 * BLOCK];
    let (ending, rest_bits) = last_block(text, rest.len(), &marks);
    tail[rest.len()..][..BLOCK].copy_from_slice(&ending);
    // SAFETY: each source has the readable bytes that `write_block` asks for: a block of the text
    // has a whole one after it or goes through `tail`. The text gives at most `LONGEST` bytes for
    // each of its own, the padding under one block, and `write_block` overshoots by one.
    unsafe {
        if let Some((last, others)) = blocks.split_last() {
            tail[..BLOCK].copy_from_slice(last);
            let mut source = text.as_ptr();
            for block in others {
                out = write_block(source, marks(block), out);
                source = source.add(BLOCK);
            }
            out = write_block(tail.as_ptr(), marks(last), out);
        }
        write_block(tail[BLOCK..].as_ptr(), rest_bits, out).sub(BLOCK).add(rest.len())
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
            copy(escape, out.add(at));
            out = out.add(escape[7].into());
            copy_nonoverlapping(source.add(at).add(1), out.add(at).add(1), BLOCK);
            bits &= bits.wrapping_sub(1);
        }
        out.add(BLOCK)
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    use super::{BLOCK, MaybeUninit};
    use crate::kernels::prefetch;

    /// How many blocks are fetched before they are read.
    const AHEAD: usize = 16;

    #[target_feature(enable = "avx2")]
    pub fn copy_and_check(text: &[u8], out: &mut [MaybeUninit<u8>]) -> bool {
        super::copy_marking(text, out, |block| marks(block))
    }

    #[target_feature(enable = "avx2,bmi1")]
    pub fn escaped_len(text: &[u8]) -> usize {
        fetch_start(text);
        super::measure(text, |block| marks(block))
    }

    /// Most strings end before the CPU's own prefetching has caught up with them.
    #[inline(always)]
    fn fetch_start(text: &[u8]) {
        text.chunks(BLOCK).take(AHEAD).for_each(|block| prefetch::<1>(block.as_ptr()));
    }

    /// # Safety
    /// As for `super::write`.
    #[target_feature(enable = "avx2,bmi1,bmi2")]
    pub unsafe fn write(text: &[u8], out: *mut u8) -> *mut u8 {
        fetch_start(text);
        let marks = |block: &[u8; BLOCK]| {
            prefetch::<1>(block.as_ptr().wrapping_add(AHEAD * BLOCK));
            marks(block)
        };
        // SAFETY: as the caller promises.
        unsafe { super::write(text, out, marks) }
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
        let (mut chosen, mut plain) = (Vec::new(), vec![0; text.len() * LONGEST + 3 * BLOCK]);
        write_escaped(&mut chosen, b"\"", text.as_bytes(), b"\"");
        // SAFETY: `plain` has the room that is asked for.
        let end = unsafe { portable_write(text.as_bytes(), plain.as_mut_ptr()) };
        plain.truncate(end.addr() - plain.as_ptr().addr());
        assert_eq!((&chosen, &plain[..]), (&quoted, expected));
        assert_eq!(escaped_len(text.as_bytes()), expected.len());
        assert_eq!(portable_len(text.as_bytes()), expected.len());
        let (mut copy, len) = (Vec::with_capacity(text.len()), text.len());
        let unchanged = copy_and_check(text.as_bytes(), &mut copy.spare_capacity_mut()[..len]);
        // SAFETY: the call filled that many bytes.
        unsafe { copy.set_len(len) };
        assert_eq!((&copy[..], unchanged), (text.as_bytes(), expected.len() == len));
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
