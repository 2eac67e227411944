"""Unit counting: a request's shape, and the two figures that an order declares for it."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

from ..errors import Code, Error
from . import media
from .canonical import SCHEMA_KEYS, write
from .fields import invalid, read_root, read_uint
from .parsing import load_request
from .twin import Twin
from .values import Json, as_integer, as_text, is_object, items

Shape: TypeAlias = Literal["text", "image", "video"]

CEILINGS = ("max_output_tokens", "max_tokens", "max_completion_tokens")
_SHAPE_KEYS: dict[Shape, tuple[str, ...]] = {
    "text": CEILINGS,
    "video": ("duration", "duration_secs"),
    "image": ("num_images", "width", "resolution"),
}
_IMAGE_PARTS = {"image_url", "input_image"}
_UNPRICED_PARTS = {"input_audio", "audio_url", "video_url", "input_video", "file", "input_file"}

# The JavaScript SDK writes floats differently, so a recount may exceed by 640 bytes' worth.
_FLOAT_SLACK = {"0.2.0": 160, "0.3.1": 640}


@dataclass(frozen=True, eq=False)
class Units(Twin):
    """The buyer's count of a request."""

    shape: Shape
    units_in: int
    units_out: int

    def __post_init__(self) -> None:
        read_shape(self.shape, "shape")
        read_uint(self.units_in, "units_in", 32)
        read_uint(self.units_out, "units_out", 32)


class Hints(NamedTuple):
    """What the caller may say about a request."""

    units_out: int | None
    expect: Shape | None

    @staticmethod
    def read(units_out: object, expect: object) -> "Hints":
        return Hints(
            None if units_out is None else read_uint(units_out, "units_out", 32),
            None if expect is None else read_shape(expect, "expect"),
        )


class Recount(NamedTuple):
    """A provider's count, and the least input that an honest client declares."""

    units_in: int
    least_in: int
    units_out: int | None


def read_shape(value: object, path: str) -> Shape:
    for shape in _SHAPE_KEYS:
        if as_text(value) == shape:
            return shape
    raise invalid(path, '"text", "image" or "video"')


def read_rules(value: object) -> str:
    rules = "0.2.0" if value is None else as_text(value)
    if rules not in ("0.2.0", "0.3.1"):
        raise invalid("rules", '"0.2.0" or "0.3.1"')
    return rules


def count_units(
    request: Json, units_out: int | None = None, rules: str = "0.2.0", expect: Shape | None = None
) -> Units:
    """The shape of a request, and the units that an order for it declares."""
    hints, rules = Hints.read(units_out, expect), read_rules(rules)
    return count(load_request(request), rules, hints)


def count(value: object, rules: str, hints: Hints, unsorted: tuple[str, ...] = ()) -> Units:
    request = read_root(value, "a request")
    shape, units_out = _shape(request, hints.expect), hints.units_out
    if shape == "text":
        units_out = _ceiling(request) if units_out is None else units_out
        budget = as_integer(request.get("reasoning_max_tokens"))
        if budget is not None and budget >= units_out:
            reason = f"must be below the {units_out} output units, or no answer fits"
            raise Error(Code.REASONING_BUDGET, reason, "reasoning_max_tokens")
        return Units(shape, _text_in(value, rules, unsorted), units_out)
    references = media.pictures(request)
    units_in = media.units_in(references)
    if units_out is None:
        units_out = media.units_out(request, shape, references)
    return Units(shape, units_in, units_out)


def recount(value: object, rules: str, shape: Shape) -> Recount:
    """The client may have overridden the output count, so fields that give none are no fault."""
    request = read_root(value, "a request")
    is_text = _shape(request, shape) == "text"
    references = [] if is_text else media.pictures(request)
    units_in = _text_in(value, rules, SCHEMA_KEYS) if is_text else media.units_in(references)
    units_out = None
    with suppress(Error):
        units_out = _ceiling(request) if is_text else media.units_out(request, shape, references)
    return Recount(units_in, units_in - _FLOAT_SLACK[rules] if is_text else units_in, units_out)


def media_key(request: dict[str, Any]) -> tuple[Shape, str | None]:
    """The first key that says image or video, whatever ceilings stand beside it."""
    return _decide({k: v for k, v in request.items() if v is not None and k not in CEILINGS})


def has_media_key(request: dict[str, Any]) -> bool:
    """Whether the request would be media without its ceilings. A null key counts."""
    return _decide({k: v for k, v in request.items() if k not in CEILINGS})[1] is not None


def _decide(request: dict[str, Any]) -> tuple[Shape, str | None]:
    """The first shape with a key that the request has, and that key."""
    for shape, keys in _SHAPE_KEYS.items():
        for key in keys:
            if key in request:
                return shape, key
    assets = [key for key in media.SINGLE_ASSETS if is_object(request.get(key))]
    assets += [key for key in media.ASSET_LISTS if items(request.get(key))]
    return ("image", assets[0]) if assets else ("text", None)


def _shape(request: dict[str, Any], expect: Shape | None) -> Shape:
    shape, key = _decide(request)
    firm_shape, firm_key = _decide({k: v for k, v in request.items() if v is not None})
    if shape == firm_shape:
        key = firm_key or key
    if expect is not None and shape != expect:
        raise Error(Code.WRONG_SHAPE, f"the job is priced as {shape}, not {expect}", key)
    if expect is None and shape != firm_shape:
        reason = (
            f"this null key prices the job as {shape}, and without it the job is {firm_shape}: "
            f'drop the key, or confirm with expect="{shape}"'
        )
        raise Error(Code.AMBIGUOUS_REQUEST, reason, key)
    return shape


def _ceiling(request: dict[str, Any]) -> int:
    first, agreed = None, None
    for key in CEILINGS:
        tokens = media.factor(request, key)
        if agreed is None:
            first, agreed = key, tokens
        elif tokens not in (None, agreed):
            reason = f"disagrees with {first}: give one ceiling, or equal ones"
            raise Error(Code.AMBIGUOUS_REQUEST, reason, key)
    return agreed or 4096


def _text_in(value: object, rules: str, unsorted: tuple[str, ...]) -> int:
    if rules == "0.2.0":
        return max(1, len(write(value, None, unsorted)) // 4)
    images = 0

    def count_part(kind: str, path: str) -> None:
        nonlocal images
        if kind in _UNPRICED_PARTS:
            raise Error(
                Code.UNSUPPORTED_PART, f"rules 0.3.1 cannot price a part of type {kind}", path
            )
        images += kind in _IMAGE_PARTS
        if images > 64:
            raise Error(Code.TOO_MANY_IMAGES, "a text request holds at most 64 images", path)

    size = len(write(value, count_part, unsorted))
    return size + 32768 * images
