//! Finds the fields that counting reads, and decides from them whether a job is text, image or video.

use crate::error::{Code, Error, Result};
use crate::json::Node;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Text,
    Image,
    Video,
}

impl Shape {
    pub fn parse(name: &str) -> Option<Self> {
        [Self::Text, Self::Image, Self::Video].into_iter().find(|shape| shape.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Image => "image",
            Self::Video => "video",
        }
    }
}

/// What a field says about the shape.
#[derive(Clone, Copy)]
enum Says {
    /// This shape, even when the field is null.
    Always(Shape),
    /// Image, when it holds an object.
    Asset,
    /// Image, when it holds a list that is not empty.
    Assets,
    Nothing,
}

impl Says {
    #[inline]
    fn shape(self, value: &impl Node) -> Option<Shape> {
        match self {
            Self::Always(shape) => Some(shape),
            Self::Asset if value.is_object() => Some(Shape::Image),
            Self::Assets if value.items().next().is_some() => Some(Shape::Image),
            _ => None,
        }
    }
}

/// The first field that says something decides.
const FIELDS: [(&str, Says); 17] = [
    ("max_output_tokens", Says::Always(Shape::Text)),
    ("max_tokens", Says::Always(Shape::Text)),
    ("max_completion_tokens", Says::Always(Shape::Text)),
    ("duration", Says::Always(Shape::Video)),
    ("duration_secs", Says::Always(Shape::Video)),
    ("num_images", Says::Always(Shape::Image)),
    ("width", Says::Always(Shape::Image)),
    ("resolution", Says::Always(Shape::Image)),
    ("image", Says::Asset),
    ("end_image", Says::Asset),
    ("video", Says::Asset),
    ("reference_images", Says::Assets),
    ("reference_videos", Says::Assets),
    ("reference_audios", Says::Assets),
    ("height", Says::Nothing),
    ("aspect_ratio", Says::Nothing),
    ("reasoning_max_tokens", Says::Nothing),
];

/// The first key that says image or video, and which, whatever ceilings stand beside it.
#[inline]
pub fn media_key<'n, N: Node + 'n>(
    get: impl Fn(&str) -> Option<&'n N>,
) -> Option<(Shape, &'static str)> {
    FIELDS.iter().find_map(|&(name, says)| match says {
        Says::Always(Shape::Text) | Says::Nothing => None,
        _ => Some((says.shape(get(name)?)?, name)),
    })
}

/// A request's shape, and its values for `FIELDS`.
pub struct Request<N> {
    pub shape: Shape,
    values: [Option<N>; FIELDS.len()],
}

impl<N: Node> Request<N> {
    pub fn read(node: &N, expect: Option<Shape>) -> Result<Self> {
        node.require_object("a request")?;
        let values = node.fields(FIELDS.map(|(name, _)| name));
        let (shape, decider) = decide(&values, |_| true);
        let (without_nulls, firm_decider) = decide(&values, |value| !value.is_null());
        let decider = if shape == without_nulls { firm_decider.or(decider) } else { decider };
        let error = match expect {
            Some(expected) if expected != shape => {
                let cause = if decider.is_some() { "this key" } else { "having no media key" };
                let (shape, expected) = (shape.name(), expected.name());
                Error::new(
                    Code::WrongShape,
                    format!("{cause} prices the job as {shape}, not {expected}"),
                )
            }
            None if shape != without_nulls => {
                let (shape, other) = (shape.name(), without_nulls.name());
                let rival = firm_decider.map_or(String::new(), |name| format!(" (by {name})"));
                let reason = format!(
                    "this null key prices the job as {shape}, and without it the job is \
                     {other}{rival}: drop the key, or confirm with expect=\"{shape}\""
                );
                Error::new(Code::AmbiguousRequest, reason)
            }
            _ => return Ok(Self { shape, values }),
        };
        Err(decider.into_iter().fold(error, Error::at))
    }

    #[inline]
    fn slot(&self, name: &str) -> Option<&N> {
        self.values[FIELDS.iter().position(|(field, _)| *field == name)?].as_ref()
    }

    /// Whether the request has the key, null or not.
    pub fn has(&self, name: &str) -> bool {
        self.slot(name).is_some()
    }

    /// The value of a field, unless it is missing or null.
    #[inline]
    pub fn value(&self, name: &str) -> Option<&N> {
        self.slot(name).filter(|value| !value.is_null())
    }
}

/// The shape by the values that `counts` accepts, and the key that decided it.
fn decide<N: Node>(
    values: &[Option<N>],
    counts: impl Fn(&N) -> bool,
) -> (Shape, Option<&'static str>) {
    let verdict = FIELDS.iter().zip(values).find_map(|(&(name, says), value)| {
        let value = value.as_ref().filter(|value| counts(value))?;
        Some((says.shape(value)?, Some(name)))
    });
    verdict.unwrap_or((Shape::Text, None))
}
