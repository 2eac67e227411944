//! Finds what was paid for in a result, passing over whatever is malformed around it.

use std::borrow::Cow;

use crate::error::Result;
use crate::json::field::Field;
use crate::json::{Node, View, decode_base64, room};

fn is_string(node: &impl Node) -> bool {
    matches!(node.view(), View::Str(_) | View::BrokenStr(_))
}

fn list<N: Node>(object: &N, name: &str) -> Vec<N> {
    object.get(name).map_or_else(Vec::new, |held| room::collect(held.items()))
}

/// The strings of a message: its `content`, or the text parts in it.
fn message_texts<N: Node>(message: &N) -> Vec<N> {
    let Some(content) = message.get("content") else { return Vec::new() };
    if is_string(&content) {
        return vec![content];
    }
    let text_of = |part: N| {
        let [kind, text] = part.fields(["type", "text"]);
        kind.filter(|kind| kind.is_text("output_text") || kind.is_text("text")).and(text)
    };
    room::collect(content.items().filter_map(text_of).filter(is_string))
}

fn bare_text<N: Node>(object: &N) -> Vec<N> {
    object.get("text").into_iter().filter(is_string).collect()
}

/// The strings that a text result's text joins: those of `choices`, `output` or `text`, whichever
/// is the first to have any.
pub fn texts<N: Node>(output: &N) -> Vec<N> {
    let of_choice = |choice: &N| match choice.get("message") {
        Some(message) => message_texts(&message),
        None => bare_text(choice),
    };
    let mut found = room::collect(list(output, "choices").iter().flat_map(of_choice));
    if found.is_empty() {
        found = room::collect(list(output, "output").iter().flat_map(message_texts));
    }
    if found.is_empty() { bare_text(output) } else { found }
}

/// `texts` joined. `None` where one holds a lone surrogate, which UTF-8 cannot.
pub fn text(output: &impl Node) -> Option<String> {
    let mut joined = String::new();
    for part in texts(output) {
        match part.text()? {
            Cow::Owned(first) if joined.is_empty() => joined = first,
            more => {
                joined.try_reserve(more.len()).unwrap_or_else(|_| room::exhausted());
                joined.push_str(&more);
            }
        }
    }
    Some(joined)
}

/// The images of a media result, or its one video.
pub fn frames<N: Node>(output: &N) -> Vec<N> {
    let images = list(output, "images");
    if images.is_empty() { output.get("video").into_iter().collect() } else { images }
}

/// The file in each frame.
pub fn files(output: &impl Node) -> Result<Vec<Vec<u8>>> {
    let file = |(index, frame): (usize, _)| {
        let bytes = decode_base64(&Field::new("b64", Node::get(&frame, "b64")));
        bytes.map_err(|error| error.at_index(index).at("frames"))
    };
    frames(output).into_iter().enumerate().map(file).collect()
}

/// The entries of an embedding result.
pub fn embeddings<N: Node>(output: &N) -> Vec<N> {
    list(output, "data")
}
