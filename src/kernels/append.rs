//! Appends a few bytes to a buffer with whole-register stores, and no call to `memcpy`.

/// Up to eight bytes: a word that holds them, lowest first, and their number.
pub type Piece = (u64, usize);

/// The buffer must have room for eight bytes for each piece.
#[inline(always)]
pub fn pieces<const N: usize>(out: &mut Vec<u8>, pieces: [Piece; N]) {
    let (start, mut added) = (out.len(), 0_usize);
    let room = out.spare_capacity_mut()[..8 * N].as_mut_ptr();
    // SAFETY: each piece writes eight bytes and moves on by no more, so all stay within the room,
    // and the bytes that are added have been written.
    unsafe {
        for (word, len) in pieces {
            room.add(added).cast::<[u8; 8]>().write(word.to_le_bytes());
            added = added.wrapping_add(len.min(8));
        }
        out.set_len(start.wrapping_add(added));
    }
}

/// The most pieces in a `run`.
pub const RUN: usize = 64;

/// Appends pieces until `next` has none or there are `RUN`, and returns their number. The end of the
/// buffer stays in a register meanwhile. The buffer must have room for eight bytes for each.
#[inline(always)]
pub fn run(out: &mut Vec<u8>, mut next: impl FnMut() -> Option<Piece>) -> usize {
    let (start, mut added, mut count) = (out.len(), 0_usize, 0);
    let room = out.spare_capacity_mut()[..8 * RUN].as_mut_ptr();
    // SAFETY: as in `pieces`.
    unsafe {
        while count < RUN
            && let Some((word, len)) = next()
        {
            room.add(added).cast::<[u8; 8]>().write(word.to_le_bytes());
            (added, count) = (added.wrapping_add(len.min(8)), count + 1);
        }
        out.set_len(start.wrapping_add(added));
    }
    count
}

/// The room that `float` needs.
pub const FLOAT: usize = size_of::<zmij::Buffer>();
const _: () = assert!(align_of::<zmij::Buffer>() == 1);

/// Appends zmij's text for a finite number, made in place: a copy would wait for each of its stores.
#[inline(always)]
pub fn float(out: &mut Vec<u8>, number: f64) {
    let start = out.len();
    let room = out.spare_capacity_mut()[..FLOAT].as_mut_ptr().cast::<zmij::Buffer>();
    // SAFETY: the room has a buffer's size and alignment. The text is checked to start where the
    // room does, so the bytes that are added have been written.
    unsafe {
        room.write(zmij::Buffer::new());
        let text = (*room).format_finite(number);
        assert!(text.as_ptr().addr() == room.addr() && text.len() <= FLOAT);
        out.set_len(start.wrapping_add(text.len()));
    }
}
