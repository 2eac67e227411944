//! Escapes UTF-8 for a JSON string as Python's `json` does, 64 bytes at a time.

use std::mem::MaybeUninit;
use std::ptr::copy_nonoverlapping;

use wide::bytemuck::cast;
use wide::{i8x16, u8x16};

use super::scan;

const BLOCK: usize = 64;
const HALF: usize = BLOCK / 2;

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

/// Flipping bit 1 puts the quote next to the control characters, and flipping bit 7 lets a signed
/// comparison find them all.
#[inline(always)]
fn needs_escape(bytes: u8x16) -> u8x16 {
    let flipped = cast::<_, i8x16>(bytes ^ u8x16::splat(FLIPS));
    cast::<_, u8x16>(i8x16::splat(FIRST_PLAIN).simd_gt(flipped)) | scan::equal(bytes, b'\\')
}

const FLIPS: u8 = 0x82;
const FIRST_PLAIN: i8 = (b'"' ^ FLIPS).cast_signed() + 1;

/// Whether `text` is at most half a block, and needs no escape. It is read in pieces that overlap,
/// so that few branches depend on its length. `copy` is shown each piece, and where it starts.
#[inline(always)]
fn is_short_and_plain(text: &[u8], mut copy: impl FnMut(usize, &[u8])) -> bool {
    #[inline(always)]
    fn piece<const N: usize>(text: &[u8], at: usize, copy: impl FnOnce(usize, &[u8])) -> [u8; N] {
        debug_assert!(at + N <= text.len());
        // SAFETY: each caller below takes its pieces from within the lengths that it has matched.
        let piece = unsafe { text.as_ptr().add(at).cast::<[u8; N]>().read() };
        copy(at, &piece);
        piece
    }
    let len = text.len();
    if let 4..=16 = len {
        let (step, last) = (len / 8 * 4, len - 4);
        let mut words = [0; 4];
        for (word, at) in words.iter_mut().zip([0, step, last.wrapping_sub(step), last]) {
            *word = u32::from_ne_bytes(piece(text, at, &mut copy));
        }
        needs_escape(cast(wide::u32x4::new(words))).to_bitmask() == 0
    } else if let 17..=HALF = len {
        let (first, last) = (piece(text, 0, &mut copy), piece(text, len - 16, &mut copy));
        (needs_escape(u8x16::new(first)) | needs_escape(u8x16::new(last))).to_bitmask() == 0
    } else if let 1..=3 = len {
        let mut growth = |at| ESCAPES[usize::from(piece::<1>(text, at, &mut copy)[0])][7];
        growth(0) | growth(len / 2) | growth(len - 1) == 0
    } else {
        len == 0
    }
}

/// The length of `text` once escaped, without its quotes.
#[inline(always)]
pub fn escaped_len(text: &[u8]) -> usize {
    if is_short_and_plain(text, |_, _| ()) { text.len() } else { measure_on_best_path(text) }
}

#[inline(never)]
fn measure_on_best_path(text: &[u8]) -> usize {
    #[cfg(target_arch = "x86_64")]
    if super::backend().has_avx2() {
        // SAFETY: `backend` only names a path whose CPU features are present.
        return unsafe { avx2::escaped_len(text) };
    }
    portable_len(text)
}

/// Appends `text` escaped, between `before` and `after`. `reserve` is asked for up to six times
/// the length of `text`, so pass a long string in pieces.
#[inline(always)]
pub fn write_escaped(
    out: &mut Vec<u8>,
    [before, text, after]: [&[u8]; 3],
    reserve: impl Fn(&mut Vec<u8>, usize),
) {
    let make_room = |out: &mut Vec<u8>, text_len: usize| {
        let room = text_len * LONGEST + (before.len() + after.len() + 3 * BLOCK);
        while out.spare_capacity_mut().len() < room {
            reserve(out, room);
        }
    };
    make_room(out, HALF);
    let len = out.len();
    // SAFETY: there is room for a short text, and then for any other as `write` asks, with what
    // stands around it. Each step writes every byte up to the pointer that it returns.
    unsafe {
        let start = copy(before, out.as_mut_ptr().add(len));
        let end = if is_short_and_plain(text, |at, piece| _ = copy(piece, start.add(at))) {
            start.add(text.len())
        } else {
            make_room(out, text.len());
            write_on_best_path(text, copy(before, out.as_mut_ptr().add(len)))
        };
        let len = copy(after, end).offset_from_unsigned(out.as_ptr());
        out.set_len(len);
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
    copy_checking(text, out, has_escape)
}

#[inline(always)]
fn copy_checking(
    text: &[u8],
    out: &mut [MaybeUninit<u8>],
    has_escape: impl Fn(&[u8; BLOCK]) -> bool,
) -> bool {
    let ((blocks, rest), (places, end)) = (text.as_chunks(), out.as_chunks_mut());
    let mut found = escaped_len(rest) != rest.len();
    for (block, place) in blocks.iter().zip(places) {
        *place = block.map(MaybeUninit::new);
        found |= has_escape(block);
    }
    for (&byte, place) in rest.iter().zip(end) {
        place.write(byte);
    }
    !found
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

/// # Safety
/// As for `write`.
#[inline]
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
    unsafe { write::<0>(text, out, marks, has_escape) }
}

/// One bit for each byte that needs an escape.
#[inline(always)]
fn marks(half: &[u8; HALF]) -> u64 {
    scan::marks(half, needs_escape)
}

#[inline(always)]
fn has_escape(block: &[u8; BLOCK]) -> bool {
    scan::any(block, needs_escape)
}

#[inline(always)]
fn block_marks(block: &[u8; BLOCK], marks: impl Fn(&[u8; HALF]) -> u64) -> u64 {
    let halves = block.as_chunks().0;
    marks(&halves[0]) | marks(&halves[1]) << HALF
}

/// The last half block of `text`, with spaces in front if it is shorter.
#[inline(always)]
fn ending(text: &[u8]) -> [u8; HALF] {
    text.last_chunk().copied().unwrap_or_else(|| {
        let mut padded = [b' '; HALF];
        padded[HALF - text.len()..].copy_from_slice(text);
        padded
    })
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
fn measure(text: &[u8], marks: impl Fn(&[u8; HALF]) -> u64) -> usize {
    let (blocks, rest) = text.as_chunks();
    let (halves, rest) = rest.as_chunks();
    let mut len = text.len() + growth(rest, marks(&ending(text)) >> (HALF - rest.len()));
    for block in blocks {
        len = len.wrapping_add(growth(block, block_marks(block, &marks)));
    }
    for half in halves {
        len = len.wrapping_add(growth(half, marks(half)));
    }
    len
}

/// Writes `text` escaped, and returns the end of the output.
///
/// # Safety
/// `out` is writable for `LONGEST` times the length of `text`, and three blocks more.
#[inline(always)]
unsafe fn write<const EAGER: usize>(
    text: &[u8],
    mut out: *mut u8,
    marks: impl Fn(&[u8; HALF]) -> u64,
    has_escape: impl Fn(&[u8; BLOCK]) -> bool,
) -> *mut u8 {
    let mut rest = text;
    // SAFETY: each source has the readable bytes that `write_block` asks for, in the text or in
    // `tail`. The text gives at most `LONGEST` bytes for each of its own, and no copy overshoots
    // by two blocks. Plain bytes that are copied again lie in the
    // output already, as its last ones.
    unsafe {
        while rest.len() > 2 * BLOCK {
            while let Some((block, after)) = rest.split_first_chunk::<BLOCK>()
                && !has_escape(block)
            {
                (out, rest) = (copy(block, out), after);
            }
            // Escapes come in company, and no branch can foretell whether a block of prose has one.
            let mut recent = 1_u8;
            while let Some(two) = rest.first_chunk::<{ 2 * BLOCK + 1 }>().filter(|_| recent != 0) {
                let bits = block_marks(&two.as_chunks().0[0], &marks);
                out = write_block::<BLOCK, EAGER>(two.as_ptr(), bits, out);
                (rest, recent) = (&rest[BLOCK..], recent << 1 | u8::from(bits != 0));
            }
        }
        while let Some(half) = rest.first_chunk::<HALF>() {
            copy(half, out);
            let plain = marks(half).trailing_zeros() as usize;
            (out, rest) = match half.get(plain) {
                None => (out.add(HALF), &rest[HALF..]),
                Some(&byte) => {
                    let escape = &ESCAPES[usize::from(byte)];
                    copy(escape, out.add(plain));
                    (out.add(plain + 1 + usize::from(escape[7])), &rest[plain + 1..])
                }
            };
        }
        let (ending, done) = (ending(text), HALF - rest.len());
        match marks(&ending) {
            0 if text.len() >= HALF => copy(&ending, out.sub(done)),
            bits => {
                // A block is read together with what follows it, so this goes through a buffer.
                let tail = [ending, [b' '; HALF], [b' '; HALF]];
                let source = tail.as_ptr().cast::<u8>().add(done);
                write_block::<HALF, 0>(source, bits >> done, out).sub(done)
            }
        }
    }
}

/// Writes `N` bytes, escaping those that `bits` marks, and returns the end of the output. The first
/// `EAGER` steps are taken even if there is nothing to escape, and then write past the end.
///
/// # Safety
/// `source` is readable for `2 * N` bytes, and `out` is writable for the escaped bytes and `N` more.
/// Eager steps need a whole block, and one more byte on each side.
#[inline(always)]
unsafe fn write_block<const N: usize, const EAGER: usize>(
    source: *const u8,
    mut bits: u64,
    mut out: *mut u8,
) -> *mut u8 {
    // SAFETY: `out + at` is where source byte `at` belongs, and `at` is below `N`, or is `N` in an
    // idle step. Each copy starts there or a byte on, and runs for at most `N` bytes.
    unsafe {
        copy_nonoverlapping(source, out, N);
        let mut step = |bits: &mut u64| {
            let at = bits.trailing_zeros() as usize;
            let escape = &ESCAPES[usize::from(*source.add(at))];
            copy(escape, out.add(at));
            out = out.add(usize::from(escape[7]) & (at / BLOCK).wrapping_sub(1));
            copy_nonoverlapping(source.add(at).add(1), out.add(at).add(1), N);
            *bits &= bits.wrapping_sub(1);
        };
        for _ in 0..EAGER {
            step(&mut bits);
        }
        while bits != 0 {
            step(&mut bits);
        }
        out.add(N)
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    use super::{BLOCK, FIRST_PLAIN, FLIPS, HALF, MaybeUninit};

    #[target_feature(enable = "avx2")]
    pub fn copy_and_check(text: &[u8], out: &mut [MaybeUninit<u8>]) -> bool {
        super::copy_checking(text, out, |block| has_escape(block))
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    fn has_escape(block: &[u8; BLOCK]) -> bool {
        let halves = block.as_chunks().0;
        _mm256_movemask_epi8(_mm256_or_si256(marked(&halves[0]), marked(&halves[1]))) != 0
    }

    #[target_feature(enable = "avx2,bmi1")]
    pub fn escaped_len(text: &[u8]) -> usize {
        super::measure(text, |half| marks(half))
    }

    /// # Safety
    /// As for `super::write`.
    #[target_feature(enable = "avx2,bmi1,bmi2")]
    pub unsafe fn write(text: &[u8], out: *mut u8) -> *mut u8 {
        // SAFETY: as the caller promises.
        unsafe { super::write::<1>(text, out, |half| marks(half), |block| has_escape(block)) }
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    fn marks(half: &[u8; HALF]) -> u64 {
        u64::from(_mm256_movemask_epi8(marked(half)) as u32)
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    fn marked(half: &[u8; HALF]) -> __m256i {
        // SAFETY: the load reads the 32 bytes of the array, and needs no alignment.
        let bytes = unsafe { _mm256_loadu_si256(half.as_ptr().cast()) };
        let flipped = _mm256_xor_si256(bytes, _mm256_set1_epi8(FLIPS as i8));
        let backslashes = _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(b'\\' as i8));
        _mm256_or_si256(_mm256_cmpgt_epi8(_mm256_set1_epi8(FIRST_PLAIN), flipped), backslashes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(text: &str) {
        let quoted = serde_json::to_vec(text).unwrap();
        let expected = &quoted[1..quoted.len() - 1];
        let (mut chosen, mut plain) = (Vec::new(), vec![0; text.len() * LONGEST + 3 * BLOCK]);
        write_escaped(&mut chosen, [b"\"", text.as_bytes(), b"\""], Vec::reserve_exact);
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
        for gap in (0..700).step_by(7) {
            check(&format!("{}\n", "a".repeat(gap)).repeat(5));
        }
        check(&('\0'..'\u{800}').collect::<String>());
    }
}
