"""Each respelling with its result, and each refusal with its code and path."""

from typing import NamedTuple

from vorq_fast.reference.respelling.vocabulary import DROPPED

HI = {"role": "user", "content": "Hi"}
FRENCH = {"role": "system", "content": "Answer in French."}
FIELDS = {"type": "object", "properties": {"reasoning": {"type": "string"}, "answer": {}}}
SCHEMA = {"name": "city", "strict": True, "schema": FIELDS}
FUNCTION = {"name": "weather", "description": "Today's.", "parameters": FIELDS}
TOOL = {"type": "function", "function": FUNCTION}
CHOICE = {"type": "function", "function": {"name": "weather"}}
URL = "data:image/png;base64,AA=="
STILL = {"b64": "AA==", "media_type": "image/png", "width": 4, "height": 4}


class Case(NamedTuple):
    request: dict
    outcome: dict | tuple
    expect: str | None = None
    units_out: int | None = None


def call(call_id):
    function = {"name": "weather", "arguments": "{}"}
    return {"id": call_id, "type": "function", "function": function}


def call_item(call_id):
    return {"type": "function_call", "call_id": call_id, "name": "weather", "arguments": "{}"}


def result(call_id, content="Rain"):
    return {"role": "tool", "tool_call_id": call_id, "content": content}


def option(given, becomes):
    """Options beside a plain prompt. A tuple is a refusal."""
    prompt = {"input": "Hi"}
    return Case(prompt | given, becomes if isinstance(becomes, tuple) else prompt | becomes)


def items(given, becomes):
    return Case({"input": given}, becomes if isinstance(becomes, tuple) else {"messages": becomes})


def part(given, becomes):
    if isinstance(becomes, tuple):
        code, path = becomes
        return items([HI | {"content": [given]}], (code, f"input[0].content[0]{path}"))
    return items([HI | {"content": [given]}], [HI | {"content": [becomes]}])


def media(expect, given, becomes):
    prompt = {"prompt": "A fox"}
    return Case(prompt | given, becomes if isinstance(becomes, tuple) else prompt | becomes, expect)


UNSUPPORTED, AMBIGUOUS, INVALID = "unsupported_request", "ambiguous_request", "invalid_field"

# A private network seals each of these as it is.
ON_THE_EXCHANGE = [
    Case({"instructions": "Answer in French.", "input": "Hi"}, {"messages": [FRENCH, HI]}),
    Case({"system": "Answer in French.", "messages": [HI]}, {"messages": [FRENCH, HI]}),
    Case({"instructions": "Answer in French.", "input": [HI]}, {"messages": [FRENCH, HI]}),
    Case(
        {"system": [{"type": "text", "text": "Be brief."}], "messages": [HI]},
        {"messages": [FRENCH | {"content": [{"type": "text", "text": "Be brief."}]}, HI]},
    ),
    option({"instructions": ""}, {}),
    option({"messages": None}, {}),
    option(
        {"text": {"format": {"type": "json_schema", **SCHEMA}}},
        {"response_format": {"type": "json_schema", "json_schema": SCHEMA}},
    ),
    option(
        {"text": {"format": {"type": "json_object"}, "verbosity": "low"}},
        {"response_format": {"type": "json_object"}, "text": {"verbosity": "low"}},
    ),
    option(
        {"response_format": {"type": "json_schema", **SCHEMA}},
        {"response_format": {"type": "json_schema", "json_schema": SCHEMA}},
    ),
    option({"reasoning": {"effort": "high"}}, {"reasoning_effort": "high"}),
    option(
        {"reasoning": {"effort": "low"}, "reasoning_effort": "low"}, {"reasoning_effort": "low"}
    ),
    option(
        {"reasoning": {"max_tokens": 9, "summary": "auto"}},
        {"reasoning_max_tokens": 9, "reasoning": {"summary": "auto"}},
    ),
    option({"tools": [TOOL, {"type": "function", **FUNCTION}, TOOL]}, {"tools": [TOOL] * 3}),
    option({"tool_choice": {"type": "function", "name": "weather"}}, {"tool_choice": CHOICE}),
    option(
        {"tool_choice": {"type": "allowed_tools", "tools": [{"type": "function", **FUNCTION}]}},
        {"tool_choice": {"type": "allowed_tools", "allowed_tools": {"tools": [TOOL]}}},
    ),
    option(
        {"functions": [FUNCTION], "function_call": {"name": "weather"}},
        {"tools": [TOOL], "tool_choice": CHOICE},
    ),
    option({"functions": [], "function_call": "none"}, {"tool_choice": "none"}),
    option({"stop_sequences": ["END"]}, {"stop": ["END"]}),
    option({"user": "u-1", "metadata": {"team": "a"}, "safety_identifier": "s"}, {}),
    Case({"input": ["a", "b"], "user": "u-1"}, {"input": ["a", "b"]}, units_out=0),
    media(None, {"width": 8, "user": "u-1"}, {"width": 8}),
    part(
        {"type": "input_image", "image_url": URL, "detail": "low"},
        {"type": "image_url", "image_url": {"url": URL, "detail": "low"}},
    ),
    part(
        {"type": "input_image", "image_url": {"url": URL}},
        {"type": "image_url", "image_url": {"url": URL}},
    ),
    part({"type": "input_file", "file_data": URL}, {"type": "file", "file": {"file_data": URL}}),
    items([HI | {"type": "message", "id": "msg_1", "status": "completed"}], [HI]),
    items(
        [
            HI,
            {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm."}]},
            call_item("a"),
            call_item("b"),
            {"type": "function_call_output", "call_id": "a", "output": "Rain"},
            {
                "type": "function_call_output",
                "call_id": "b",
                "output": [{"type": "input_text", "text": "Sun"}],
            },
        ],
        [
            HI,
            {"role": "assistant", "content": None, "tool_calls": [call("a"), call("b")]},
            result("a"),
            result("b", "Sun"),
        ],
    ),
    items(
        [{"role": "assistant", "content": "One moment."}, call_item("a")],
        [{"role": "assistant", "content": "One moment.", "tool_calls": [call("a")]}],
    ),
    items(
        [
            {"role": "assistant", "content": None, "function_call": call("")["function"]},
            {"role": "function", "name": "weather", "content": "Rain"},
        ],
        [
            {"role": "assistant", "content": None, "tool_calls": [call("call00000")]},
            result("call00000"),
        ],
    ),
    Case({"prompt": "A fox"}, (UNSUPPORTED, "prompt")),
    Case({"max_tokens": 9}, (UNSUPPORTED, None)),
    Case({"input": "a", "instructions": "Embed."}, (UNSUPPORTED, "instructions"), units_out=0),
    Case({"input": "Hi", "n": 4}, (UNSUPPORTED, "n"), units_out=900),
    Case({"input": ["a"], "system": "Be brief."}, (INVALID, "input")),
    option({"instructions": [HI]}, (UNSUPPORTED, "instructions")),
    *(
        option({name: {"id": "x"}}, (UNSUPPORTED, name))
        for name in ("previous_response_id", "conversation", "prompt", "web_search_options")
    ),
    option({"tools": [TOOL, {"type": "web_search"}]}, (UNSUPPORTED, "tools[1].type")),
    option({"tools": [{"name": "a", "input_schema": {}}]}, (UNSUPPORTED, "tools[0].input_schema")),
    option({"tool_choice": {"type": "file_search"}}, (UNSUPPORTED, "tool_choice.type")),
    option({"functions": "weather"}, (INVALID, "functions")),
    option({"reasoning": {"max_tokens": 4096}}, ("reasoning_budget", "reasoning_max_tokens")),
    part({"type": "input_image", "file_id": "file-1"}, (UNSUPPORTED, ".file_id")),
    part({"type": "input_file", "file_url": "https://a.example"}, (UNSUPPORTED, ".file_url")),
    part({"type": "file", "file": {"file_id": "file-1"}}, (UNSUPPORTED, ".file.file_id")),
    part({"type": "input_image"}, (INVALID, ".image_url")),
    part({"type": "tool_result", "content": "Rain"}, (UNSUPPORTED, "")),
    items([HI, {"type": "item_reference", "id": "msg_1"}], (UNSUPPORTED, "input[1]")),
    items([{"type": "web_search_call", "id": "ws_1"}], (UNSUPPORTED, "input[0]")),
    items([{"type": "reasoning", "encrypted_content": "gAAA"}], (UNSUPPORTED, "input[0]")),
    items(
        [{"role": "assistant", "function_call": {"name": "a"}}],
        [
            {
                "role": "assistant",
                "tool_calls": [{"id": "call00000", "type": "function", "function": {"name": "a"}}],
            }
        ],
    ),
    items([{"role": "function", "content": "Rain"}], (UNSUPPORTED, "input[0]")),
    items([{"type": "function_call_output", "output": "Rain"}], (INVALID, "input[0].call_id")),
]


def said(role, content):
    return {"role": role, "content": content}


def texts(kind, *pieces):
    return [{"type": kind, "text": piece} for piece in pieces]


def embedding(given, refusal):
    return Case(given, refusal, units_out=0)


_LOGPROBS = "message.output_text.logprobs"
_GUIDED = {"type": "json_schema", "json_schema": {"name": "response", "schema": FIELDS}}
_OUTPUT = {"type": "function_call_output", "call_id": "a", "output": "Rain"}
_SIGNED = {"extra_content": {"google": {"thought_signature": "c2ln"}}}
_GRAMMAR = {"syntax": "regex", "definition": "a+"}
_CUSTOM = {"id": "a", "type": "custom", "custom": {"name": "sh", "input": "ls"}}
_PICTURE = {"type": "image_url", "image_url": {"url": URL}}

# The conversation
ON_THE_EXCHANGE += [
    items([said("user", texts("input_text", "Hi"))], [HI]),
    items([said("user", texts("input_text", "a", "", "b"))], [said("user", "a\nb")]),
    items([said("assistant", texts("output_text", "H", "i"))], [said("assistant", "Hi")]),
    items(
        [said("user", [*texts("input_text", "Hi"), _PICTURE])],
        [said("user", [*texts("text", "Hi"), _PICTURE])],
    ),
    items([said("developer", "Answer in French."), HI], [FRENCH, HI]),
    Case(
        {"instructions": "a", "input": [said("developer", texts("input_text", "b")), HI]},
        {"messages": [said("system", "a\n\nb"), HI]},
    ),
    items(
        [said("system", "a"), said("developer", "b"), said("developer", "c"), HI],
        [said("system", "a\n\nb\n\nc"), HI],
    ),
    items([HI, said("developer", "Answer in French.")], [HI, FRENCH]),
    items(
        [HI, call_item("a"), said("assistant", "One moment."), _OUTPUT],
        [HI, said("assistant", "One moment.") | {"tool_calls": [call("a")]}, result("a")],
    ),
    items(
        [said("assistant", "a"), call_item("a"), said("assistant", "b"), call_item("b"), _OUTPUT],
        [said("assistant", "a\n\nb") | {"tool_calls": [call("a"), call("b")]}, result("a")],
    ),
    items(
        [
            call_item("a") | _SIGNED | {"id": "fc_1", "status": "completed"},
            _OUTPUT | {"output": []},
        ],
        [said("assistant", None) | {"tool_calls": [call("a") | _SIGNED]}, result("a", "")],
    ),
    items(
        [
            {"type": "custom_tool_call", "call_id": "a", "name": "sh", "input": "ls"},
            _OUTPUT | {"type": "custom_tool_call_output"},
        ],
        [said("assistant", None) | {"tool_calls": [_CUSTOM]}, result("a")],
    ),
    items(
        [{"role": "assistant", "function_call": call("")["function"]}, said("function", None)],
        [{"role": "assistant", "tool_calls": [call("call00000")]}, result("call00000", "")],
    ),
    Case(
        {
            "input": [
                {"type": "additional_tools", "tools": [{"type": "function", **FUNCTION}]},
                HI,
            ],
            "tools": [TOOL],
        },
        {"messages": [HI], "tools": [TOOL, TOOL]},
    ),
    items(
        [{"type": "additional_tools", "tools": [{"type": "web_search"}]}, HI],
        (UNSUPPORTED, "input[0].tools[0].type"),
    ),
    items([{"type": "additional_tools", "tools": 5}], (INVALID, "input[0].tools")),
    items([{"type": "additional_tools", "tools": [TOOL]}], (INVALID, "input")),
    items([HI, {"type": "reasoning", "id": "rs_1", "summary": [], "content": []}], [HI]),
    items([HI, {"type": "reasoning", "id": "rs_1", "summary": []}], (UNSUPPORTED, "input[1]")),
    items([HI, {"type": "agent_note"}], (UNSUPPORTED, "input[1].type")),
    items([HI, {"id": "msg_1"}], (UNSUPPORTED, "input[1]")),
    items([{"content": "Hi"}], (INVALID, "input[0].role")),
    items([HI, said("user", None)], (INVALID, "input[1].content")),
    items([HI, {"role": "user"}], (INVALID, "input[1].content")),
    items([said("user", [])], (INVALID, "input[0].content")),
    items([said("user", {"text": "Hi"})], (INVALID, "input[0].content")),
    items([_OUTPUT | {"output": {"rain": True}}], (INVALID, "input[0].output")),
    # Each of these has as many plain members as plain messages would have.
    items([{}, HI | {"also": HI}], (INVALID, "input[0].role")),
    items([[HI, HI], HI], (INVALID, "input")),
    Case({"messages": [{}], "store": HI}, (INVALID, "messages[0].role")),
    *(items(given, (INVALID, "input")) for given in ("", [], [said("user", "")], 5, [HI, "a"])),
    *(Case({"messages": given}, (INVALID, "messages")) for given in ([], "Hi", ["Hi"])),
    Case({"instructions": "Answer in French.", "input": ""}, (INVALID, "input")),
    embedding({"input": ["a", ""]}, (INVALID, "input[1]")),
    embedding({"input": [791, 8415]}, (UNSUPPORTED, "input")),
    embedding({"input": [[791], [8415]]}, (UNSUPPORTED, "input")),
    embedding({"input": [HI]}, (UNSUPPORTED, "input")),
    embedding({"messages": [HI]}, (UNSUPPORTED, "messages")),
    Case({"input": "A fox", "width": 8}, {"prompt": "A fox", "width": 8}, "image"),
    Case({"input": "A fox", "duration": 8}, {"prompt": "A fox", "duration": 8}),
    Case({"prompt": "", "width": 8}, (INVALID, "prompt")),
]

# The options
ON_THE_EXCHANGE += [
    option(dict.fromkeys(["encoding_format", "temperature", "tools", "stop", "max_tokens"]), {}),
    option({"seed": -7.0, "min_tokens": 5.0}, {"seed": -7, "min_tokens": 5}),
    option({"top_logprobs": 2}, {"logprobs": True, "top_logprobs": 2}),
    option({"top_logprobs": 0}, {}),
    option({"top_logprobs": 2, "include": [_LOGPROBS]}, {"logprobs": True, "top_logprobs": 2}),
    option({"include": [_LOGPROBS, "other"]}, {"logprobs": True, "include": ["other"]}),
    option({"top_logprobs": 2, "logprobs": False}, (INVALID, "logprobs")),
    option({"guided_json": FIELDS}, {"response_format": _GUIDED}),
    option({"structured_outputs": {"json": FIELDS}}, {"response_format": _GUIDED}),
    option({"guided_json": FIELDS, "response_format": _GUIDED}, {"response_format": _GUIDED}),
    option({"structured_outputs": {"choice": ["a"]}}, (UNSUPPORTED, "structured_outputs.choice")),
    option(
        {"tools": [{"type": "custom", "name": "sh", "format": {"type": "grammar", **_GRAMMAR}}]},
        {
            "tools": [
                {
                    "type": "custom",
                    "custom": {"name": "sh", "format": {"type": "grammar", "grammar": _GRAMMAR}},
                }
            ]
        },
    ),
    option({"tools": [FUNCTION]}, (INVALID, "tools[0].type")),
    option({"reasoning": {"effort": 5}}, (INVALID, "reasoning.effort")),
    option({"reasoning": {"enabled": False}}, (UNSUPPORTED, "reasoning.enabled")),
    *(
        option({name: value}, (INVALID, name))
        for name, value in {
            "temperature": "n/a",
            "top_p": True,
            "seed": 1.5,
            "min_tokens": -1,
            "dimensions": 0,
            "logprobs": 5,
            "reasoning_effort": 1,
            "stop": [1],
            "stop_sequences": 1,
            "response_format": "json",
            "tools": TOOL,
            "tool_choice": True,
            "encoding_format": "int8",
            "reasoning": "high",
            "guided_json": "{}",
            "include": _LOGPROBS,
        }.items()
    ),
    *(option({name: 7}, (UNSUPPORTED, name)) for name in DROPPED),
    option({"guided_choice": ["yes", "no"]}, (UNSUPPORTED, "guided_choice")),
    option({"enable_thinking": False}, (UNSUPPORTED, "enable_thinking")),
    option({"modalities": ["text", "audio"]}, (UNSUPPORTED, "modalities")),
    *(
        option({name: 1}, (UNSUPPORTED, name))
        for name in (
            *("temprature", "temperatrue", "temperaturee", "tenperature", "Temperature", "topP"),
            *("maxTokens", "max_token", "message", "tool", "seeds", "instruction", "top-k"),
        )
    ),
]

_SQUARE = {"width": 1024, "height": 1024}
ANYWHERE = [
    media("image", {"size": "1536x1024", "n": 4}, {"width": 1536, "height": 1024, "num_images": 4}),
    media(None, {"size": "8x4", "image": STILL}, {"width": 8, "height": 4, "image": STILL}),
    media(None, {"resolution": "720p", "n": "2"}, {"resolution": "720p", "num_images": 2}),
    media(None, {"image": STILL | {"width": 4.0}}, {"image": STILL}),
    media(
        None,
        {"reference_images": [STILL, STILL | {"height": "4"}]},
        {"reference_images": [STILL] * 2},
    ),
    media(None, {"image": STILL | {"width": 4.5}}, (INVALID, "image.width")),
    option(
        {"guided_json": FIELDS, "response_format": {"type": "text"}}, (AMBIGUOUS, "guided_json")
    ),
    media("image", {}, _SQUARE | {"num_images": 1}),
    media("image", {"size": "auto", "height": 8}, {"width": 1024, "height": 8, "num_images": 1}),
    media("video", {}, _SQUARE | {"duration": 5}),
    media("video", {"resolution": "720p"}, {"resolution": "720p", "duration": 5}),
    media("video", {"resolution": "720p", "seconds": 8}, {"resolution": "720p", "duration": 8}),
    media(None, {"resolution": "720p", "seconds": 8}, {"resolution": "720p", "duration": 8}),
    media(
        "video",
        {"size": "1280x720", "resolution": "720p", "seconds": "4"},
        {"width": 1280, "height": 720, "resolution": "720p", "duration": 4},
    ),
    media("video", {"durationSeconds": "auto"}, {"duration": "auto"}),
    media("video", {"n_seconds": 8, "duration_secs": 8}, {"duration_secs": 8}),
    media(None, {"size": "1536x1024", "n": 4}, (AMBIGUOUS, "size")),
    media(None, {"seconds": 8}, (AMBIGUOUS, "seconds")),
    media("image", {"size": "2K"}, (INVALID, "size")),
    media("image", {"n": 0}, (INVALID, "n")),
    media("image", {"seconds": 8}, ("wrong_shape", "seconds")),
    media("image", {"size": "8x8", "width": 9}, (AMBIGUOUS, "size")),
    media("image", {"size": "8x8", "resolution": "4k"}, (AMBIGUOUS, "size")),
    media("image", {"n": 2, "num_images": 3}, (AMBIGUOUS, "n")),
    media("video", {"seconds": 8, "duration": 5}, (AMBIGUOUS, "seconds")),
    media("video", {"duration_secs": 8, "duration": 5}, (AMBIGUOUS, "duration")),
    media("video", {"seconds": 7.5}, (INVALID, "seconds")),
    media("video", {"n": 2}, (UNSUPPORTED, "n")),
    media("video", {"num_images": 2}, ("wrong_shape", "num_images")),
    Case({"messages": [HI], "duration": 600}, (AMBIGUOUS, "duration")),
    Case({"input": [HI], "width": 512}, (AMBIGUOUS, "width")),
    Case({"messages": [HI], "max_tokens": 9, "image": STILL}, (AMBIGUOUS, "image")),
    Case({"messages": [HI], "duration": 600}, ("wrong_shape", "duration"), "text"),
    Case({"messages": [HI]}, ("wrong_shape", None), "image"),
    Case({"messages": [HI], "n": 4}, (UNSUPPORTED, "n")),
    option({"best_of": 2}, (UNSUPPORTED, "best_of")),
    *(
        option({name: {"max_rate_out": "0.01"}}, (UNSUPPORTED, name))
        for name in ("extra_body", "vorq", "max_rate_in", "max_rate_out", "units_out")
    ),
    option({"messages": [HI]}, (AMBIGUOUS, "input")),
    option({"instructions": "a", "system": "b"}, (AMBIGUOUS, "system")),
    option(
        {"text": {"format": {"type": "text"}}, "response_format": {"type": "json_object"}},
        (AMBIGUOUS, "text.format"),
    ),
    option(
        {"reasoning": {"effort": "low"}, "reasoning_effort": "high"},
        (AMBIGUOUS, "reasoning.effort"),
    ),
    option({"functions": [{"name": "other"}], "tools": [TOOL]}, (AMBIGUOUS, "functions")),
    option({"function_call": "none", "tool_choice": "auto"}, (AMBIGUOUS, "function_call")),
    option({"stop_sequences": ["a"], "stop": ["b"]}, (AMBIGUOUS, "stop_sequences")),
]

UNCHANGED = [
    Case(request, request, expect)
    for request, expect in [
        ({"messages": [HI], "n": 1, "stream": True, "top_k": 5, "house_style": {}}, None),
        ({"input": [HI], "max_output_tokens": 9, "instructions": None, "user": None}, None),
        ({"messages": [{"role": "assistant", "tool_calls": [call("a")]}, result("a")]}, None),
        ({"input": "Hi", "tools": [TOOL], "tool_choice": CHOICE, "reasoning": {}}, None),
        ({"messages": [FRENCH, said("user", "")], "temperature": 0, "stop": ["a"]}, None),
        ({"messages": [said("user", texts("text", "Hi")), said("assistant", None)]}, None),
        ({"input": ["a", " "], "dimensions": 8, "encoding_format": "float"}, None),
        ({"input": "Hi", "logprobs": True, "top_logprobs": 0, "include": []}, None),
        ({"input": "Hi", "store": False, "top_n": 1, "speed": 1, "prompt_cache_key": "a"}, None),
        ({"input": "Hi", "modalities": ["text"], "audio": None, "chat_template_kwargs": {}}, None),
        ({"input": "Hi", "echo": False, "do_sample": True, "length_penalty": 1.0}, None),
        ({"prompt": "", "image": STILL}, None),
        ({"input": "Hi", "size": "large"}, "text"),
        ({"prompt": "A fox", "resolution": "720p"}, "image"),
        ({"messages": [HI], "duration": 6}, "video"),
    ]
]

CASES = [*ON_THE_EXCHANGE, *ANYWHERE, *UNCHANGED]
