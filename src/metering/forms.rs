//! Where servers put generated text: the members of a message, and the types of its parts.
//!
//! The forms are those of OpenAI's chat and Responses APIs, vLLM, Ollama, OpenRouter, LiteLLM,
//! Mistral and Anthropic.

/// What a member of a message holds.
#[derive(Clone, Copy)]
pub enum Member {
    Content,
    /// Reasoning, which a server may repeat under several names.
    Reasoning,
    Calls,
    /// The one call of OpenAI's older function calling.
    Call,
    Audio,
    /// Generated, but not text, so no count of characters can price it.
    Pictures,
    /// Not generated, or a copy of what another member holds.
    Remark,
}

pub fn member(name: &str) -> Option<Member> {
    Some(match name {
        "content" | "refusal" => Member::Content,
        "reasoning" | "reasoning_content" | "reasoning_details" | "reasoning_text" | "thinking"
        | "thinking_blocks" => Member::Reasoning,
        "tool_calls" => Member::Calls,
        "function_call" => Member::Call,
        "audio" => Member::Audio,
        "images" => Member::Pictures,
        "role"
        | "type"
        | "id"
        | "name"
        | "model"
        | "status"
        | "phase"
        | "stop_reason"
        | "stop_sequence"
        | "stop_details"
        | "annotations"
        | "citations"
        | "logprobs"
        | "parsed"
        | "usage"
        | "signature"
        | "encrypted_content"
        | "container"
        | "context_management"
        | "extra_content"
        | "provider_specific_fields" => Member::Remark,
        _ => return None,
    })
}

/// What a part of a message, or an item of a Responses object, holds. Each names its members.
#[derive(Clone, Copy)]
pub enum Part {
    Text(&'static str),
    Reasoning(&'static str),
    /// An item of a Responses object, with a `summary` and perhaps the `content` that it sums up.
    ReasoningItem,
    /// A call, with a `name` if it has one.
    Call(&'static str),
    /// A call whose `name` and arguments stand in an inner object.
    Wrapped(&'static str, &'static str),
    /// Hidden reasoning, a citation, or what a tool answered.
    Nothing,
}

pub fn part(kind: &str) -> Option<Part> {
    Some(match kind {
        "text" | "output_text" => Part::Text("text"),
        "refusal" => Part::Text("refusal"),
        "message" => Part::Text("content"),
        "thinking" => Part::Reasoning("thinking"),
        "reasoning_text" | "summary_text" | "reasoning.text" => Part::Reasoning("text"),
        "reasoning.summary" => Part::Reasoning("summary"),
        "reasoning" => Part::ReasoningItem,
        "function" => Part::Wrapped("function", "arguments"),
        "custom" => Part::Wrapped("custom", "input"),
        "function_call" | "mcp_call" | "mcp_approval_request" => Part::Call("arguments"),
        "tool_use" | "server_tool_use" | "mcp_tool_use" | "custom_tool_call" => Part::Call("input"),
        "web_search_call" | "computer_call" | "shell_call" | "local_shell_call" => {
            Part::Call("action")
        }
        "file_search_call" => Part::Call("queries"),
        "code_interpreter_call" => Part::Call("code"),
        "apply_patch_call" => Part::Call("operation"),
        "redacted_thinking"
        | "reasoning.encrypted"
        | "reference"
        | "tool_reference"
        | "mcp_list_tools" => Part::Nothing,
        _ if kind.ends_with("_tool_result") || kind.ends_with("_call_output") => Part::Nothing,
        _ => return None,
    })
}
