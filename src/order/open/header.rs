//! Reads a picture's or a clip's size from its header. Nothing is decoded.
//!
//! A client wrote these bytes, and pays by what they say. So where two headers in a file disagree,
//! the larger one counts.

use imagesize::ImageType;
use mp4_atom::{Atom, Decode, Header, Mdhd, Mehd, Mvhd, Tkhd, Visual};

/// An encoder that is asked for four seconds writes a frame or two more. As for the official
/// provider, this much past a whole second is not another second.
const OVERSHOOT_MS: u128 = 100;

/// The boxes that hold a movie's headers nest five deep.
const DEEPEST_BOX: usize = 8;

pub struct Extent {
    /// Of one frame.
    pub pixels: u64,
    /// Rounded up. A still lasts one.
    pub seconds: u128,
}

fn still(width: u64, height: u64) -> Extent {
    Extent { pixels: width * height, seconds: 1 }
}

fn by_library(file: &[u8], kind: ImageType) -> Option<Extent> {
    imagesize::image_type(file).ok().filter(|found| *found == kind)?;
    imagesize::blob_size(file).ok().map(|size| still(size.width as u64, size.height as u64))
}

pub fn png(file: &[u8]) -> Option<Extent> {
    // The library reads the first chunk as the header, whatever its type.
    file.get(12..16).filter(|chunk| chunk == b"IHDR")?;
    by_library(file, ImageType::Png)
}

pub fn webp(file: &[u8]) -> Option<Extent> {
    by_library(file, ImageType::Webp)
}

/// Walks the markers (ITU-T T.81, B.1.1) to the first frame header. `imagesize` takes a fill byte
/// for a marker, and so can be led to a small frame header that is hidden in a comment.
pub fn jpeg(file: &[u8]) -> Option<Extent> {
    let number = |high, low| u16::from_be_bytes([high, low]);
    let mut rest = file.strip_prefix(b"\xff\xd8")?;
    loop {
        let skipped = match *rest {
            [0xff, 0xff, ..] => 1,
            [0xff, 0x01 | 0xd0..=0xd8, ..] => 2,
            [0xff, 0x00 | 0xd9 | 0xda, ..] => return None,
            [0xff, 0xc0..=0xc3 | 0xc5..=0xc7 | 0xc9..=0xcb | 0xcd..=0xcf, ..] => {
                let &[h1, h0, w1, w0] = rest.get(5..)?.first_chunk()?;
                return Some(still(number(w1, w0).into(), number(h1, h0).into()));
            }
            [0xff, _, high, low, ..] if number(high, low) >= 2 => {
                2 + usize::from(number(high, low))
            }
            _ => return None,
        };
        rest = rest.get(skipped..)?;
    }
}

/// The largest frame and the longest clock of any track (ISO/IEC 14496-12).
pub fn mp4(file: &[u8]) -> Option<Extent> {
    file.get(4..8).filter(|kind| kind == b"ftyp" || kind == b"moov")?;
    let mut movie = Movie::default();
    movie.read(file, 0)?;
    match movie.fragment_ticks {
        Some(ticks) if movie.timescale > 0 => movie.lasts(ticks, movie.timescale),
        // Only its samples tell how long such a file is.
        _ if movie.fragmented => return None,
        _ => {}
    }
    let seconds = movie.millis.saturating_sub(OVERSHOOT_MS).div_ceil(1000).max(1);
    (movie.millis > 0).then_some(Extent { pixels: movie.pixels, seconds })
}

#[derive(Default)]
struct Movie {
    pixels: u64,
    millis: u128,
    timescale: u32,
    fragmented: bool,
    fragment_ticks: Option<u64>,
    /// Whether the track being read has said that it is no video.
    not_video: bool,
}

impl Movie {
    /// Decodes only the boxes that state a size, so memory does not depend on the file's counts.
    fn read(&mut self, mut boxes: &[u8], depth: usize) -> Option<()> {
        while boxes.len() >= 8 {
            let header = Header::decode(&mut boxes).ok()?;
            let mut body = boxes.split_off(..header.size.unwrap_or(boxes.len()))?;
            let kind = <[u8; 4]>::from(header.kind);
            match &kind {
                b"moov" | b"mdia" | b"minf" | b"stbl" | b"mvex" | b"trak" => {
                    self.not_video &= kind != *b"trak";
                    self.read(body, (depth < DEEPEST_BOX).then_some(depth + 1)?)?;
                }
                b"mvhd" => {
                    let Mvhd { duration, timescale, .. } = Mvhd::decode_body(&mut body).ok()?;
                    self.timescale = timescale;
                    self.lasts(duration, timescale);
                }
                b"mdhd" => {
                    let Mdhd { duration, timescale, .. } = Mdhd::decode_body(&mut body).ok()?;
                    self.lasts(duration, timescale);
                }
                b"mehd" => {
                    let ticks = Mehd::decode_body(&mut body).ok()?.fragment_duration;
                    self.fragment_ticks = self.fragment_ticks.max(Some(ticks));
                }
                b"moof" => self.fragmented = true,
                b"tkhd" => {
                    let Tkhd { width, height, .. } = Tkhd::decode_body(&mut body).ok()?;
                    self.shows(width.integer(), height.integer());
                }
                // QuickTime has a second handler in each track, for where its data is kept.
                b"hdlr" if body.get(4..8)? != b"dhlr" => {
                    self.not_video = body.get(8..12)? != b"vide";
                }
                b"stsd" if !self.not_video => self.read_samples(body.get(8..)?)?,
                _ => {}
            }
        }
        Some(())
    }

    /// The coded size of each kind of sample, which is what a decoder goes by.
    fn read_samples(&mut self, mut entries: &[u8]) -> Option<()> {
        while entries.len() >= 8 {
            let header = Header::decode(&mut entries).ok()?;
            let mut entry = entries.split_off(..header.size.unwrap_or(entries.len()))?;
            let Visual { width, height, .. } = Visual::decode(&mut entry).ok()?;
            self.shows(width, height);
        }
        Some(())
    }

    fn shows(&mut self, width: u16, height: u16) {
        self.pixels = self.pixels.max(u64::from(width) * u64::from(height));
    }

    /// A count of all ones means that the length is not known.
    fn lasts(&mut self, ticks: u64, timescale: u32) {
        if timescale > 0 && ticks != u64::from(u32::MAX) && ticks != u64::MAX {
            let millis = (2000 * u128::from(ticks) / u128::from(timescale)).div_ceil(2);
            self.millis = self.millis.max(millis);
        }
    }
}
