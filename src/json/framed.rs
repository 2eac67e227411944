//! The base64 member that carries a container or a sealed result.

use base64::Engine;
use base64::engine::general_purpose::PAD;

use super::field::Field;
use super::{Members, Node, room, sink};
use crate::error::Result;
use crate::kernels::prefetch;

/// Bytes are encoded this many at a time, which needs no padding and fits the nearest cache.
const PIECE: usize = 3 << 10;

fn base64() -> impl Engine {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    return base64::engine::Simd::standard(PAD);
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    return base64::engine::GeneralPurpose::new(&base64::alphabet::STANDARD, PAD);
}

/// JSON text around one base64 string, which is encoded only into the text's final buffer.
pub struct Framed {
    frame: Vec<u8>,
    /// Where in the frame the base64 goes.
    gap: usize,
    bytes: Vec<u8>,
}

impl Framed {
    /// `write` fills the frame, and returns the place of the gap.
    pub fn new(bytes: Vec<u8>, write: impl FnOnce(&mut Members<'_>) -> usize) -> Self {
        let mut frame = Vec::with_capacity(1000);
        let mut members = Members::open(&mut frame);
        let gap = write(&mut members);
        members.close();
        Self { frame, gap, bytes }
    }

    pub fn size(&self) -> usize {
        self.frame.len() + encoded_size(&self.bytes)
    }

    /// `out` is `size` bytes long.
    pub fn fill(self, mut out: &mut [u8]) {
        self.fill_in_pieces(|length| out.split_off_mut(..length).expect("the room is exact"));
    }

    /// `next` lends the given number of bytes that follow those it lent before, `size` in all.
    pub fn fill_in_pieces<'o>(self, mut next: impl FnMut(usize) -> &'o mut [u8]) {
        let ((head, tail), base64) = (self.frame.split_at(self.gap), base64());
        next(head.len()).copy_from_slice(head);
        for piece in self.bytes.chunks(PIECE) {
            let out = next(encoded_size(piece));
            // The next piece and its room are fetched while this one is encoded.
            if piece.len() == PIECE {
                prefetch::<{ PIECE / 64 }>(piece.as_ptr_range().end);
                prefetch::<{ PIECE / 48 }>(out.as_ptr_range().end);
            }
            base64.encode_slice(piece, out).expect("the room is exact");
        }
        next(tail.len()).copy_from_slice(tail);
        sink::give_back(self.bytes);
    }
}

fn encoded_size(bytes: &[u8]) -> usize {
    bytes.len().div_ceil(3) * 4
}

pub fn decode_base64(field: &Field<'_, impl Node>) -> Result<Vec<u8>> {
    field.read("standard padded base64", |value| {
        let text = value.text()?;
        let mut bytes = room::with_capacity(base64::decoded_len_estimate(text.len()));
        room::map_pages(bytes.spare_capacity_mut());
        base64().decode_vec(text.as_bytes(), &mut bytes).ok().map(|()| bytes)
    })
}
