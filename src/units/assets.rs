//! The input count of an image or video request: pixel-seconds over its reference assets.

use super::fit;
use super::shape::Request;
use crate::error::{Code, Error, Result};
use crate::json::Node;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Still,
    Clip,
    Audio,
}

/// In counting order: the key, what it holds, and for a list its greatest length.
pub const KEYS: [(&str, Kind, Option<usize>); 6] = [
    ("image", Kind::Still, None),
    ("end_image", Kind::Still, None),
    ("video", Kind::Clip, None),
    ("reference_images", Kind::Still, Some(9)),
    ("reference_videos", Kind::Clip, Some(3)),
    ("reference_audios", Kind::Audio, Some(3)),
];

const MOST_PICTURES: usize = 12;
const MOST_PIXELS: u128 = 8_294_400;
const MOST_SECONDS: u128 = 60;
const MOST_AUDIO_BYTES: usize = 15_728_640;

pub struct References {
    pub units: u32,
    /// The width and height of the first still or clip.
    pub first_frame: Option<(u128, u128)>,
}

struct Picture {
    width: u128,
    height: u128,
    seconds: u128,
}

pub fn measure<N: Node>(request: &Request<N>) -> Result<References> {
    let mut pictures = Vec::new();
    for (key, kind, longest) in KEYS {
        let Some(held) = request.value(key) else { continue };
        add(&mut pictures, held, kind, longest).map_err(|error| error.at(key))?;
    }
    let units = pictures.iter().map(|one| one.width * one.height * one.seconds).sum();
    let first_frame = pictures.first().map(|first| (first.width, first.height));
    Ok(References { units: fit(units, "units_in")?, first_frame })
}

/// Adds the stills or clips that one key holds.
fn add<N: Node>(
    all: &mut Vec<Picture>,
    held: &N,
    kind: Kind,
    longest: Option<usize>,
) -> Result<()> {
    match longest {
        None if held.is_object() => all.extend(read(held, kind)?),
        None => {}
        Some(longest) if held.items().nth(longest).is_some() => {
            return Err(past_limit(format!("holds at most {longest} references")));
        }
        Some(_) => {
            for (index, asset) in held.items().enumerate() {
                all.extend(read(&asset, kind).map_err(|error| error.at_index(index))?);
            }
        }
    }
    if all.len() > MOST_PICTURES {
        return Err(past_limit(format!(
            "a request holds at most {MOST_PICTURES} stills and clips"
        )));
    }
    Ok(())
}

/// Checks one asset. Audio is no picture, and counts nothing.
fn read<N: Node>(asset: &N, kind: Kind) -> Result<Option<Picture>> {
    if !asset.is_object() {
        return Err(Error::new(Code::InvalidField, "a reference must be an object"));
    }
    let [b64, media_type, width, height, duration] =
        asset.fields(["b64", "media_type", "width", "height", "duration_secs"]);
    let data = b64.as_ref().and_then(Node::text).filter(|data| !data.is_empty());
    let data = data.ok_or_else(|| Error::field("b64", "must be the asset's bytes in base64"))?;
    // Python's `str.strip` also takes the four separator controls for white space.
    let blank = |c: char| c.is_whitespace() || ('\x1c'..='\x1f').contains(&c);
    if media_type.as_ref().and_then(Node::text).is_none_or(|name| name.chars().all(blank)) {
        return Err(Error::field("media_type", "must name the asset's media type"));
    }
    if kind == Kind::Audio {
        if data.chars().count() * 3 / 4 > MOST_AUDIO_BYTES {
            return Err(past_limit(format!("audio is at most {MOST_AUDIO_BYTES} bytes")).at("b64"));
        }
        return Ok(None);
    }
    let (width, height) = (positive(width, "width")?, positive(height, "height")?);
    if width.saturating_mul(height) > MOST_PIXELS {
        return Err(past_limit(format!("a reference has at most {MOST_PIXELS} pixels")));
    }
    let seconds = match duration.filter(|duration| !duration.is_null()) {
        None if kind == Kind::Still => 1,
        stated => positive(stated, "duration_secs")?,
    };
    if seconds > MOST_SECONDS {
        return Err(past_limit(format!("is at most {MOST_SECONDS}")).at("duration_secs"));
    }
    Ok(Some(Picture { width, height, seconds }))
}

fn positive(value: Option<impl Node>, name: &str) -> Result<u128> {
    let number = value.and_then(|value| value.natural()).filter(|&number| number >= 1);
    number.ok_or_else(|| Error::field(name, "must be an integer of at least 1"))
}

fn past_limit(reason: String) -> Error {
    Error::new(Code::ReferenceLimit, reason)
}
