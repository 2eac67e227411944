//! The top-level members that respelling reads, found in one pass over a request.

use arrayvec::ArrayVec;

use crate::json::Node;
use crate::json::field::Field;

#[rustfmt::skip]
const NAMES: [&str; 57] = [
    // The prompt
    "messages", "input", "instructions", "system", "prompt",
    // Options of a text request
    "tools", "tool_choice", "functions", "function_call", "text", "response_format", "reasoning",
    "reasoning_effort", "reasoning_max_tokens", "stop", "stop_sequences", "n", "best_of",
    "max_tokens", "max_output_tokens", "max_completion_tokens",
    // State
    "previous_response_id", "conversation", "web_search_options", "data_sources", "mcp_servers",
    // Media
    "size", "width", "height", "resolution", "num_images", "duration", "duration_secs", "seconds",
    "n_seconds", "num_seconds", "duration_seconds", "durationSeconds", "duration_sec",
    "duration_s", "length_seconds", "video_seconds", "video_duration", "image", "end_image",
    "video", "reference_images", "reference_videos", "reference_audios",
    // No model's
    "user", "metadata", "safety_identifier", "extra_body", "vorq", "max_rate_in", "max_rate_out",
    "units_out",
];

/// Words that another spelling is held against, and that need nothing while they stand alone.
#[rustfmt::skip]
const READ_AS_THEY_ARE: [&str; 6] = [
    "max_tokens", "max_output_tokens", "max_completion_tokens", "stop", "reasoning_effort",
    "reasoning_max_tokens",
];

/// A request has few of `NAMES`, so looking one up among those it has costs next to nothing.
pub struct TopLevel<N>(ArrayVec<(&'static str, N), { NAMES.len() }>);

impl<N: Node> TopLevel<N> {
    #[inline]
    pub fn of(request: &N) -> Self {
        let mut found = ArrayVec::<(&str, N), _>::new();
        for (key, value) in request.entries() {
            let Some(name) = key.text().and_then(|key| NAMES.iter().find(|&&name| name == key))
            else {
                continue;
            };
            match found.iter_mut().find(|(earlier, _)| earlier == name) {
                Some((_, earlier)) => *earlier = value,
                None => found.push((name, value)),
            }
        }
        Self(found)
    }

    /// Whether the request has a prompt and nothing else that respelling would look at.
    #[inline]
    pub fn is_a_bare_prompt(&self) -> bool {
        let mut rest = self.0.iter().filter(|(name, _)| !READ_AS_THEY_ARE.contains(name));
        matches!((rest.next(), rest.next()), (Some(("messages" | "input", prompt)), None) if !prompt.is_null())
    }

    /// The value under `name`, null or not.
    #[inline]
    pub fn slot(&self, name: &str) -> Option<&N> {
        debug_assert!(NAMES.contains(&name), "{name} is not among the words");
        self.0.iter().find(|(found, _)| *found == name).map(|(_, value)| value)
    }

    /// The value under `name`, unless it is missing or null.
    #[inline]
    pub fn get(&self, name: &str) -> Option<&N> {
        self.slot(name).filter(|value| !value.is_null())
    }

    pub fn field(&self, name: &'static str) -> Field<'static, N> {
        Field::new(name, self.get(name).cloned())
    }

    /// Those of `names` that have a value, in that order.
    #[inline]
    pub fn given(&self, names: &[&'static str]) -> impl Iterator<Item = (&'static str, &N)> {
        names.iter().filter_map(|&name| Some((name, self.get(name)?)))
    }
}
