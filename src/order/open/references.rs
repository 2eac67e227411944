//! Holds each reference of a media request to the size that it states, which is what is paid for.

use super::header::{self, Extent};
use crate::error::{Code, Error, Result};
use crate::json::field::members;
use crate::json::{Node, decode_base64, room};
use crate::units::{REFERENCE_KEYS, ReferenceKind};

/// `request` has been counted, so its references have their fields and keep their limits.
pub fn check<N: Node>(request: &N) -> Result<()> {
    for (key, kind, longest) in REFERENCE_KEYS {
        let checked = match (request.get(key), longest) {
            (Some(asset), None) if asset.is_object() => check_one(&asset, kind),
            (Some(list), Some(_)) => list.items().enumerate().try_for_each(|(index, asset)| {
                check_one(&asset, kind).map_err(|error| error.at_index(index))
            }),
            _ => Ok(()),
        };
        checked.map_err(|error| error.at(key))?;
    }
    Ok(())
}

fn check_one(asset: &impl Node, kind: ReferenceKind) -> Result<()> {
    let [b64, media_type, width, height, seconds] =
        members(asset, ["b64", "media_type", "width", "height", "duration_secs"]);
    let mut label = room::string(media_type.text()?.trim_ascii());
    label.make_ascii_lowercase();
    let unfit = |what| Err(mismatch(format!("must be {what}")).at(media_type.name));
    let measure = match (kind, label.as_str()) {
        (ReferenceKind::Still, "image/png") => header::png,
        (ReferenceKind::Still, "image/jpeg") => header::jpeg,
        (ReferenceKind::Still, "image/webp") => header::webp,
        (ReferenceKind::Still, _) => return unfit("image/png, image/jpeg or image/webp"),
        (ReferenceKind::Clip, "video/mp4") => header::mp4,
        (ReferenceKind::Clip, _) => return unfit("video/mp4"),
        // Audio counts nothing, so no picture may pass as audio.
        (ReferenceKind::Audio, _) if label.starts_with("audio/") => return Ok(()),
        (ReferenceKind::Audio, _) => return unfit("a type of audio"),
    };
    let unreadable =
        || mismatch(format!("has no {label} header that states its size")).at(b64.name);
    let real = measure(&decode_base64(&b64)?).filter(|real| real.pixels > 0);
    let Extent { pixels, seconds: real_seconds } = real.ok_or_else(unreadable)?;
    // By area, since a header gives the frame before any rotation that the file asks for.
    let stated = width.u64()? * height.u64()?;
    if pixels > stated {
        return Err(mismatch(format!("has {pixels} pixels, and states {stated}")));
    }
    let stated = seconds.u64().unwrap_or(1);
    if real_seconds > stated.into() {
        return Err(mismatch(format!("lasts {real_seconds} seconds, and states {stated}")));
    }
    Ok(())
}

fn mismatch(reason: String) -> Error {
    Error::new(Code::ReferenceMismatch, reason)
}
