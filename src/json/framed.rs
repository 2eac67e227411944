//! The base64 member that carries a container or a sealed result.

use base64::Engine;
use base64::engine::general_purpose::PAD;

use super::field::Field;
use super::{Members, Node};
use crate::error::Result;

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
        self.frame.len() + self.bytes.len().div_ceil(3) * 4
    }

    /// `out` is `size` bytes long.
    pub fn fill(&self, out: &mut [u8]) {
        let (head, tail) = self.frame.split_at(self.gap);
        let (start, rest) = out.split_at_mut(head.len());
        start.copy_from_slice(head);
        let encoded = base64().encode_slice(&self.bytes, rest).expect("the room is exact");
        rest[encoded..].copy_from_slice(tail);
    }
}

pub fn decode_base64(field: &Field<'_, impl Node>) -> Result<Vec<u8>> {
    field.read("standard padded base64", |value| base64().decode(value.text()?.as_bytes()).ok())
}
