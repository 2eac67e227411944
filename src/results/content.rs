//! Finds what was paid for in a result, passing over whatever is malformed around it.

use crate::json::{Node, View};

fn is_string(node: &impl Node) -> bool {
    matches!(node.view(), View::Str(_) | View::BrokenStr(_))
}

fn list<N: Node>(object: &N, name: &str) -> Vec<N> {
    object.get(name).map_or_else(Vec::new, |held| held.items().collect())
}

/// The strings of a message: its `content`, or the text parts in it.
pub fn message_texts<N: Node>(message: &N) -> Vec<N> {
    let Some(content) = message.get("content") else { return Vec::new() };
    if is_string(&content) {
        return vec![content];
    }
    let text_of = |part: N| {
        let [kind, text] = part.fields(["type", "text"]);
        kind.filter(|kind| kind.is_text("output_text") || kind.is_text("text")).and(text)
    };
    content.items().filter_map(text_of).filter(is_string).collect()
}

/// The strings that a text result's text joins.
pub fn texts<N: Node>(output: &N) -> Vec<N> {
    if let [Some(choices)] = output.fields(["choices"]) {
        let messages = choices.items().filter_map(|choice| choice.get("message"));
        return messages.flat_map(|message| message_texts(&message)).collect();
    }
    let parts: Vec<_> = list(output, "output").iter().flat_map(message_texts).collect();
    if parts.is_empty() {
        output.get("text").into_iter().filter(is_string).collect()
    } else {
        parts
    }
}

/// The images of a media result, or its one video.
pub fn frames<N: Node>(output: &N) -> Vec<N> {
    match output.get("images").filter(Node::is_array) {
        Some(images) => images.items().collect(),
        None => output.get("video").into_iter().collect(),
    }
}

/// The entries of an embedding result.
pub fn embeddings<N: Node>(output: &N) -> Vec<N> {
    list(output, "data")
}
