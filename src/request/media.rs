//! Decides which shape a request is meant to have, and puts a media request in VORQ's keys.

use super::edited::{Changes, Edited, each};
use super::top_level::TopLevel;
use super::{disagrees, empty, unsupported};
use crate::error::{Code, Error, Result};
use crate::json::Node;
use crate::json::field::{Field, members};
use crate::units::{self, CEILINGS, DEFAULT_SECONDS, DEFAULT_SIDE, REFERENCE_KEYS, Shape};

/// VORQ's two names for a clip's length.
const DURATIONS: [&str; 2] = ["duration_secs", "duration"];

/// OpenAI's name for it, and those of other video services.
const SECONDS: [&str; 10] = [
    "seconds",
    "n_seconds",
    "num_seconds",
    "duration_seconds",
    "durationSeconds",
    "duration_sec",
    "duration_s",
    "length_seconds",
    "video_seconds",
    "video_duration",
];

/// Returns the shape that the request is meant to have. Counting refuses it if it has another.
pub fn respell<N: Node>(
    words: &TopLevel<N>,
    expect: Option<Shape>,
    changes: &mut Changes<N>,
) -> Result<Shape> {
    let keyed = units::media_key(|name| words.get(name));
    let seconds = words.given(&SECONDS).next().map(|(name, _)| name);
    let foreign = words.get("size").map(|_| "size").or(seconds);
    let has_ceiling = CEILINGS.iter().any(|name| words.slot(name).is_some());
    let shape = match (expect, keyed) {
        (Some(Shape::Image | Shape::Video), None) if foreign.is_none() && is_talk(words) => {
            return Ok(Shape::Text);
        }
        (Some(shape @ (Shape::Image | Shape::Video)), _) => shape,
        (_, Some((_, key))) if is_talk(words) && (expect.is_none() || has_ceiling) => {
            let reason = "is a key of image and video jobs, in a conversation: drop it, or \
                          confirm the job's shape with expect=";
            return Err(Error::new(Code::AmbiguousRequest, reason).at(key));
        }
        (Some(Shape::Text), _) => Shape::Text,
        (None, Some(_)) if seconds.is_some() && words.get("num_images").is_none() => Shape::Video,
        (None, Some((shape, _))) => shape,
        (None, None) => return foreign.map_or(Ok(Shape::Text), |name| Err(unknown_shape(name))),
    };
    if shape == Shape::Text || has_ceiling {
        return Ok(Shape::Text);
    }
    size(words, changes)?;
    match (shape, seconds) {
        (Shape::Video, _) => length(words, changes)?,
        (_, None) => number_of_images(words, changes)?,
        (_, Some(name)) => {
            return Err(Error::new(Code::WrongShape, "an image has no length").at(name));
        }
    }
    state_defaults(words, shape, keyed.is_some(), changes);
    references(words, changes).map(|()| shape)
}

/// A media model reads `prompt`. An empty one buys a picture of nothing, unless references guide it.
pub fn respell_prompt<N: Node>(words: &TopLevel<N>, changes: &mut Changes<N>) -> Result<()> {
    let Some((name, text)) = words.given(&["prompt", "input"]).next() else { return Ok(()) };
    if text.is_text("") && REFERENCE_KEYS.iter().all(|(key, ..)| words.get(key).is_none()) {
        return Err(empty().at(name));
    }
    if name == "input" && text.is_string() {
        changes.remove("input");
        changes.set("prompt", Edited::kept(text));
    }
    Ok(())
}

/// A reference's sizes may be written as the request's own are, but a provider reads only integers.
fn references<N: Node>(words: &TopLevel<N>, changes: &mut Changes<N>) -> Result<()> {
    let with_integers = |asset: &N| {
        let sizes = members(asset, ["width", "height", "duration_secs"]).map(|size| {
            let value = size.value.filter(|value| value.natural().is_none())?;
            Some((size.name, Edited::Int(u32::try_from(value.count()?).ok()?.into())))
        });
        let changed = sizes.iter().any(Option::is_some);
        changed.then(|| Edited::kept(asset).changed(&[], sizes.into_iter().flatten()))
    };
    for (key, _, longest) in REFERENCE_KEYS {
        let Some(held) = words.get(key) else { continue };
        let new = match longest {
            None => with_integers(held),
            // Counting refuses a list that is too long.
            Some(longest) if held.items().nth(longest).is_some() => None,
            Some(_) => each(held, |asset| Ok(with_integers(asset)))?,
        };
        new.into_iter().for_each(|new| changes.set(key, new));
    }
    Ok(())
}

/// Whether the request has the words of a conversation.
fn is_talk(words: &TopLevel<impl Node>) -> bool {
    words.given(&["messages", "instructions", "system"]).next().is_some()
        || words.get("input").and_then(|input| input.items().next()?.get("role")).is_some()
}

fn unknown_shape(name: &str) -> Error {
    let reason = "is a word of image and video jobs, and nothing says which this model takes: \
                  give the ask a shape, or pass expect=";
    Error::new(Code::AmbiguousRequest, reason).at(name)
}

fn size<N: Node>(words: &TopLevel<N>, changes: &mut Changes<N>) -> Result<()> {
    let Some(size) = words.get("size") else { return Ok(()) };
    changes.remove("size");
    if size.is_text("auto") {
        return Ok(());
    }
    let side = |text: &str| {
        let digits = text.len() <= 9 && text.bytes().all(|byte| byte.is_ascii_digit());
        text.parse().ok().filter(|&side: &u32| digits && side >= 1)
    };
    let what = r#"pixels such as "1536x1024", or "auto"; a tier such as "720p" is a resolution"#;
    let (width, height) = words.field("size").read(what, |size| {
        let text = size.text()?;
        let (width, height) = text.split_once('x')?;
        side(width).zip(side(height))
    })?;
    if words.get("resolution").is_some_and(|tier| !units::is_frame(tier, width, height)) {
        return Err(disagrees("size", "resolution"));
    }
    set_count(words, "size", "width", width, changes)?;
    set_count(words, "size", "height", height, changes)
}

fn number_of_images<N: Node>(words: &TopLevel<N>, changes: &mut Changes<N>) -> Result<()> {
    if words.get("n").is_none() {
        return Ok(());
    }
    changes.remove("n");
    set_count(words, "n", "num_images", positive(&words.field("n"))?, changes)
}

fn length<N: Node>(words: &TopLevel<N>, changes: &mut Changes<N>) -> Result<()> {
    if words.get("n").and_then(N::count).is_some_and(|clips| clips > 1) {
        return Err(unsupported("a job makes one clip: order each on its own").at("n"));
    }
    let mut stated = words.given(&DURATIONS).chain(words.given(&SECONDS));
    let Some((first, length)) = stated.next() else { return Ok(()) };
    if let Some((other, _)) =
        stated.find(|(_, other)| units::seconds_of(*other) != units::seconds_of(length))
    {
        return Err(disagrees(other, first));
    }
    words.given(&SECONDS).for_each(|(name, _)| changes.remove(name));
    if !DURATIONS.contains(&first) {
        changes.set(
            "duration",
            match length.is_text("auto") {
                true => Edited::word("auto"),
                false => Edited::Int(positive(&words.field(first))?.into()),
            },
        );
    }
    Ok(())
}

fn positive(field: &Field<'_, impl Node>) -> Result<u32> {
    field.read("a whole number from 1 to 4294967295", |value| {
        value.count()?.try_into().ok().filter(|&number| number >= 1)
    })
}

fn set_count<N: Node>(
    words: &TopLevel<N>,
    from: &str,
    name: &'static str,
    count: u32,
    changes: &mut Changes<N>,
) -> Result<()> {
    if words.get(name).is_some_and(|stated| stated.count() != Some(count.into())) {
        return Err(disagrees(from, name));
    }
    changes.set(name, Edited::Int(count.into()));
    Ok(())
}

/// Where no key would give the request its shape, states what a provider takes by default.
fn state_defaults<N: Node>(
    words: &TopLevel<N>,
    shape: Shape,
    keyed: bool,
    changes: &mut Changes<N>,
) {
    let has = |name: &&str| words.slot(name).is_some() || changes.sets(name);
    let default = match shape {
        _ if DURATIONS.iter().any(has) => return,
        Shape::Video if words.get("num_images").is_none() => ("duration", DEFAULT_SECONDS),
        Shape::Image if !keyed && !["num_images", "width", "resolution"].iter().any(has) => {
            ("num_images", 1)
        }
        _ => return,
    };
    let sides = ["width", "height"].into_iter().filter(|side| !has(&"resolution") && !has(side));
    let defaults: Vec<_> = sides.map(|side| (side, DEFAULT_SIDE)).chain([default]).collect();
    defaults.into_iter().for_each(|(name, value)| changes.set(name, Edited::Int(value.into())));
}
