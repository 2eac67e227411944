//! The output count of an image or video request: a frame's pixels, times images or seconds.

use super::assets::References;
use super::shape::Request;
use super::{Shape, fit};
use crate::error::{Code, Error, Result};
use crate::json::{Node, View};

pub const DEFAULT_SIDE: u32 = 1024;
pub const DEFAULT_SECONDS: u32 = 5;
const AUTO_SECONDS: u32 = 15;

const TIERS: [&str; 4] = ["480p", "720p", "1080p", "4k"];

/// Width and height for each of `TIERS`.
type Row = [(u128, u128); 4];

/// From the widest to the tallest.
const FRAMES: [(&str, Row); 6] = [
    ("21:9", [(976, 416), (1472, 632), (2200, 944), (4400, 1888)]),
    ("16:9", [(854, 480), (1280, 720), (1920, 1080), (3840, 2160)]),
    ("4:3", [(736, 552), (1112, 832), (1664, 1248), (3328, 2496)]),
    ("1:1", [(640, 640), (960, 960), (1440, 1440), (2880, 2880)]),
    ("3:4", [(552, 736), (832, 1112), (1248, 1664), (2496, 3328)]),
    ("9:16", [(480, 854), (720, 1280), (1080, 1920), (2160, 3840)]),
];

pub fn units_out<N: Node>(request: &Request<N>, references: &References) -> Result<u32> {
    let pixels = frame_pixels(request, references)?;
    let frames = match request.shape {
        Shape::Video => seconds(request)?,
        _ => request.factor("num_images")?.unwrap_or(1),
    };
    fit(pixels * u128::from(frames), "units_out")
}

/// Whether a frame is one of those in the tier `resolution`.
pub fn is_frame(resolution: &impl Node, width: u32, height: u32) -> bool {
    let tier = TIERS.iter().position(|tier| resolution.is_text(tier));
    tier.is_some_and(|tier| {
        FRAMES.iter().any(|(_, row)| row[tier] == (width.into(), height.into()))
    })
}

fn frame_pixels<N: Node>(request: &Request<N>, references: &References) -> Result<u128> {
    let (width, height) = (request.factor("width")?, request.factor("height")?);
    let resolution = request.value("resolution").filter(|_| width.or(height).is_none());
    let Some(resolution) = resolution else {
        let side = |side: Option<u32>| u128::from(side.unwrap_or(DEFAULT_SIDE));
        return Ok(side(width) * side(height));
    };
    if let Some(null) = ["width", "height"].into_iter().find(|side| request.has(side)) {
        let reason = format!("would be overridden by a null {null}: drop one of the two");
        return Err(Error::new(Code::AmbiguousRequest, reason).at("resolution"));
    }
    let tier = TIERS.iter().position(|tier| resolution.is_text(tier));
    let unknown = || Error::field("resolution", format!("must be one of {}", TIERS.join(", ")));
    let tier = tier.ok_or_else(unknown)?;
    let pixels = |row: &Row| row[tier].0 * row[tier].1;
    match request.value("aspect_ratio").filter(|aspect| !aspect.is_text("auto")) {
        None => Ok(pixels(nearest_row(references.first_frame.unwrap_or((16, 9))))),
        Some(aspect) if aspect.is_text("adaptive") => {
            Ok(FRAMES.iter().map(|(_, row)| pixels(row)).fold(0, u128::max))
        }
        Some(aspect) => {
            let row = FRAMES.iter().find(|(name, _)| aspect.is_text(name));
            row.map(|(_, row)| pixels(row)).ok_or_else(|| {
                let names = FRAMES.map(|(name, _)| name).join(", ");
                Error::field("aspect_ratio", format!("must be auto, adaptive or one of {names}"))
            })
        }
    }
}

/// The row whose 1080p frame is nearest in the logarithm of width ÷ height. The border between two
/// rows is their geometric mean, so comparing squares decides it without floats.
fn nearest_row((width, height): (u128, u128)) -> &'static Row {
    let too_wide = FRAMES.windows(2).take_while(|pair| {
        let ((upper_w, upper_h), (lower_w, lower_h)) = (pair[0].1[2], pair[1].1[2]);
        width * width * upper_h * lower_h < height * height * upper_w * lower_w
    });
    &FRAMES[too_wide.count()].1
}

/// The whole seconds that a length stands for. Zero stands for the default.
pub fn seconds_of(value: &impl Node) -> Option<u128> {
    match value.view() {
        View::Int(_) | View::BigInt(_) => Some(value.natural().unwrap_or(0)),
        View::Float(number) if number.is_finite() => Some(number as u128),
        View::Str(text) if text.is_empty() => Some(0),
        View::Str(text) if text == "auto" => Some(AUTO_SECONDS.into()),
        View::Str(text) if text.len() <= 9 => value.count(),
        _ => None,
    }
}

fn seconds<N: Node>(request: &Request<N>) -> Result<u32> {
    let stated = |name| request.value(name).map(|value| (name, value));
    let Some((name, value)) = stated("duration_secs").or_else(|| stated("duration")) else {
        return Ok(DEFAULT_SECONDS);
    };
    match seconds_of(value) {
        Some(0) => Ok(DEFAULT_SECONDS),
        Some(seconds) => fit(seconds, name),
        None => {
            Err(Error::field(name, r#"must be a number, a string of 1 to 9 digits, or "auto""#))
        }
    }
}
