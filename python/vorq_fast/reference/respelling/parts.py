"""The parts of a message's content, in their chat forms."""

from ...errors import Code, Error
from ..fields import invalid
from ..values import as_text, contents, is_array, is_object, items
from .edits import changed, each, get, inside, joined, kind_of, needs_state, tagged, unsupported


def of_a_message(content: object) -> object | None:
    """A message's content in its chat form, or `None` if it has that form."""
    if isinstance(content, str):
        return None
    if not is_array(content):
        raise Error(Code.INVALID_FIELD, "must be a string, or a list of parts")
    if not items(content):
        return ""
    parts = each(content, _part)
    if not parts or any(kind_of(it) != "text" or as_text(get(it, "text")) is None for it in parts):
        return parts
    separator = "" if kind_of(items(content)[0]) == "output_text" else "\n"
    return joined([get(part, "text") for part in parts], separator)


def _part(part: object) -> object | None:
    kind = kind_of(part)
    if kind in ("input_text", "output_text"):
        return changed(part, "annotations", "logprobs", type="text")
    if kind == "input_image":
        _require_inline(part)
        url, detail = get(part, "image_url"), get(part, "detail")
        if url is None:
            raise invalid("image_url", "a URL")
        image = changed(url) if is_object(url) and contents(url) else {"url": url}
        return tagged("image_url", image if detail is None else changed(image, detail=detail))
    if kind == "input_file":
        _require_inline(part)
        return tagged("file", changed(part, "type"))
    if kind == "file":
        with inside("file"):
            _require_inline(get(part, "file"))
    if kind in ("tool_use", "tool_result") or (kind == "image" and get(part, "source") is not None):
        raise unsupported("is a part of Anthropic's API: use its chat form")
    return None


def _require_inline(part: object) -> None:
    for name in ("file_id", "file_url"):
        if get(part, name) is not None:
            raise needs_state(name)
