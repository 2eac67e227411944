//! The top-level keys that respelling knows, and the type of each option that a provider reads.

use super::edited::Edited;
use crate::error::{Error, Result};
use crate::json::{Node, View};

pub struct Word {
    pub name: &'static str,
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Prompt,
    /// Sets the order's `units_out`.
    Ceiling,
    /// An option that a provider passes to the model.
    Option(Type),
    /// Clients send it with every request, and it changes no answer.
    Inert,
    /// Some step respells or refuses it.
    Other,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Type {
    Number,
    /// With its least value.
    Integer(i64),
    Flag,
    Text,
    Texts,
    Object,
    List,
    TextOrObject,
    Encoding,
}

macro_rules! vocabulary {
    ($($role:expr => $($name:literal)|+,)+) => {
        pub const WORDS: &[Word] = &[$($(Word { name: $name, role: $role },)+)+];

        /// A `match` compiles to a search by length and letters, which a table would not.
        pub fn lookup(key: &str) -> Option<&'static Word> {
            match key {
                $($($name => Some(&const { Word { name: $name, role: $role } }),)+)+
                _ => None,
            }
        }
    };
}

vocabulary! {
    Role::Prompt => "messages" | "input",
    Role::Ceiling => "max_tokens" | "max_output_tokens" | "max_completion_tokens",
    Role::Option(Type::Number) => "temperature" | "top_p" | "min_p" | "frequency_penalty"
        | "presence_penalty" | "repetition_penalty",
    Role::Option(Type::Integer(i64::MIN)) => "seed" | "top_k",
    Role::Option(Type::Integer(0)) => "min_tokens" | "reasoning_max_tokens" | "top_logprobs",
    Role::Option(Type::Integer(1)) => "dimensions",
    Role::Option(Type::Flag) => "logprobs" | "parallel_tool_calls",
    Role::Option(Type::Text) => "reasoning_effort",
    Role::Option(Type::Texts) => "stop",
    Role::Option(Type::Object) => "response_format" | "logit_bias",
    Role::Option(Type::List) => "tools",
    Role::Option(Type::TextOrObject) => "tool_choice",
    Role::Option(Type::Encoding) => "encoding_format",
    Role::Inert => "model" | "stream" | "store" | "service_tier" | "prompt_cache_key",
    // Other spellings of a text request
    Role::Other => "instructions" | "system" | "prompt" | "functions" | "function_call" | "text"
        | "reasoning" | "stop_sequences" | "n" | "best_of" | "include" | "guided_json"
        | "structured_outputs",
    // State
    Role::Other => "previous_response_id" | "conversation" | "web_search_options"
        | "data_sources" | "mcp_servers",
    // Media
    Role::Other => "size" | "width" | "height" | "resolution" | "num_images" | "duration"
        | "duration_secs" | "seconds" | "n_seconds" | "num_seconds" | "duration_seconds"
        | "durationSeconds" | "duration_sec" | "duration_s" | "length_seconds" | "video_seconds"
        | "video_duration" | "image" | "end_image" | "video" | "reference_images"
        | "reference_videos" | "reference_audios",
    // Meant for no model
    Role::Other => "user" | "metadata" | "safety_identifier" | "extra_body" | "vorq"
        | "max_rate_in" | "max_rate_out" | "units_out",
}

impl Word {
    /// Whether a provider of text acts on this key.
    pub fn is_read(&self) -> bool {
        matches!(self.role, Role::Prompt | Role::Ceiling | Role::Option(_))
    }
}

/// Floats hold every integer up to this size.
const EXACT_FLOATS: f64 = (1_u64 << 53) as f64;

impl Type {
    /// Whether a provider can take the value as it is.
    #[inline]
    pub fn fits(self, value: &impl Node) -> bool {
        match (self, value.view()) {
            (Self::Integer(least), View::Int(number)) => number >= least,
            (Self::Integer(i64::MIN), View::BigInt(_)) => true,
            (Self::Texts, View::Array) => value.items().all(|item| item.is_string()),
            (Self::Encoding, View::Str(text)) => text == "float" || text == "base64",
            (Self::Number, View::Int(_) | View::BigInt(_) | View::Float(_))
            | (Self::Flag, View::Bool(_))
            | (Self::Text | Self::Texts | Self::TextOrObject, View::Str(_))
            | (Self::Object | Self::TextOrObject, View::Object)
            | (Self::List, View::Array) => true,
            _ => false,
        }
    }

    /// `None` for a value that fits. A whole float becomes an integer, and all else is refused.
    pub fn respell<N: Node>(self, name: &str, value: &impl Node) -> Result<Option<Edited<N>>> {
        let what = match (self, value.view()) {
            _ if self.fits(value) => return Ok(None),
            (Self::Integer(least), View::Float(number))
                if number.fract() == 0.0
                    && number.abs() <= EXACT_FLOATS
                    && number as i64 >= least =>
            {
                return Ok(Some(Edited::Int(number as i64)));
            }
            (Self::Integer(i64::MIN), _) => "an integer",
            (Self::Integer(least), _) => &format!("an integer of at least {least}"),
            (Self::Number, _) => "a number",
            (Self::Flag, _) if name == "logprobs" => "true or false: a number goes in top_logprobs",
            (Self::Flag, _) => "true or false",
            (Self::Text, _) => "a string",
            (Self::Texts, _) => "a string, or a list of strings",
            (Self::Object, _) => "an object",
            (Self::List, _) => "a list",
            (Self::TextOrObject, _) => "a string or an object",
            (Self::Encoding, _) => r#""float" or "base64""#,
        };
        Err(Error::field(name, format!("must be {what}")))
    }
}
