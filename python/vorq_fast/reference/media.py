"""The counts of an image or video request: reference assets going in, and pixels coming out."""

import math
import re
from fractions import Fraction
from typing import Any, NamedTuple

from ..errors import Code, Error
from .fields import invalid, read_object
from .values import as_count, as_integer, as_text, is_object, items

SINGLE_ASSETS = {"image": "still", "end_image": "still", "video": "clip"}
ASSET_LISTS = {
    "reference_images": ("still", 9),
    "reference_videos": ("clip", 3),
    "reference_audios": ("audio", 3),
}
DEFAULT_SIDE = 1024
DEFAULT_SECONDS = 5

_TIERS = ("480p", "720p", "1080p", "4k")
_FRAMES = {
    "21:9": ((976, 416), (1472, 632), (2200, 944), (4400, 1888)),
    "16:9": ((854, 480), (1280, 720), (1920, 1080), (3840, 2160)),
    "4:3": ((736, 552), (1112, 832), (1664, 1248), (3328, 2496)),
    "1:1": ((640, 640), (960, 960), (1440, 1440), (2880, 2880)),
    "3:4": ((552, 736), (832, 1112), (1248, 1664), (2496, 3328)),
    "9:16": ((480, 854), (720, 1280), (1080, 1920), (2160, 3840)),
}


class Picture(NamedTuple):
    """A still or a clip."""

    width: int
    height: int
    seconds: int


def fit(units: int, path: str) -> int:
    if units >= 2**32:
        raise Error(Code.UNITS_OVERFLOW, "does not fit 32 bits", path)
    return units


def factor(request: dict[str, Any], key: str) -> int | None:
    """A field that multiplies the price: null, or a whole number of at least 1."""
    if request.get(key) is None:
        return None
    number = as_count(request[key])
    if not number:
        raise invalid(key, "a whole number of at least 1")
    return fit(number, key)


def pictures(request: dict[str, Any]) -> list[Picture]:
    """Checks every reference asset, and gives the stills and clips in counting order."""
    found = []
    for key, kind in SINGLE_ASSETS.items():
        if is_object(request.get(key)):
            found += _asset(request[key], kind, key)
    for key, (kind, longest) in ASSET_LISTS.items():
        assets = items(request.get(key))
        _limit(len(assets), longest, "references", key)
        for index, asset in enumerate(assets):
            found += _asset(asset, kind, f"{key}[{index}]")
        _limit(len(found), 12, "stills and clips in a request", key)
    return found


def units_in(references: list[Picture]) -> int:
    return fit(sum(math.prod(picture) for picture in references), "units_in")


def units_out(request: dict[str, Any], shape: str, references: list[Picture]) -> int:
    pixels = _frame_pixels(request, references)
    frames = _seconds(request) if shape == "video" else factor(request, "num_images") or 1
    return fit(pixels * frames, "units_out")


def _limit(number: int, most: int, what: str, path: str) -> None:
    if number > most:
        raise Error(Code.REFERENCE_LIMIT, f"the limit is {most} {what}", path)


def _asset(value: object, kind: str, path: str) -> list[Picture]:
    asset = read_object(value, path)
    data = as_text(asset.get("b64"))
    if not data:
        raise invalid(f"{path}.b64", "the asset's bytes in base64")
    if not (as_text(asset.get("media_type")) or "").strip():
        raise invalid(f"{path}.media_type", "the asset's media type")
    if kind == "audio":
        _limit(len(data) * 3 // 4, 15_728_640, "bytes", f"{path}.b64")
        return []

    def positive(key: str) -> int:
        number = as_integer(asset.get(key))
        if number is None or number < 1:
            raise invalid(f"{path}.{key}", "an integer of at least 1")
        return number

    width, height = positive("width"), positive("height")
    _limit(width * height, 8_294_400, "pixels", path)
    timed = kind == "clip" or asset.get("duration_secs") is not None
    seconds = positive("duration_secs") if timed else 1
    _limit(seconds, 60, "seconds", f"{path}.duration_secs")
    return [Picture(width, height, seconds)]


def is_frame(resolution: object, width: int, height: int) -> bool:
    """Whether a frame is one of those in the tier `resolution`."""
    tier = as_text(resolution)
    frames = _FRAMES.values()
    return tier in _TIERS and any(row[_TIERS.index(tier)] == (width, height) for row in frames)


def _frame_pixels(request: dict[str, Any], references: list[Picture]) -> int:
    width, height = factor(request, "width"), factor(request, "height")
    if width or height or request.get("resolution") is None:
        return (width or DEFAULT_SIDE) * (height or DEFAULT_SIDE)
    if "width" in request or "height" in request:
        reason = "would be overridden by a null width or height: drop one of the two"
        raise Error(Code.AMBIGUOUS_REQUEST, reason, "resolution")
    tier = as_text(request["resolution"])
    if tier not in _TIERS:
        raise invalid("resolution", f"one of {', '.join(_TIERS)}")
    pixels = {name: math.prod(row[_TIERS.index(tier)]) for name, row in _FRAMES.items()}
    aspect = "auto" if request.get("aspect_ratio") is None else as_text(request["aspect_ratio"])
    if aspect == "adaptive":
        return max(pixels.values())
    if aspect == "auto":
        aspect = _nearest_aspect(references[0]) if references else "16:9"
    if aspect not in pixels:
        raise invalid("aspect_ratio", f"auto, adaptive or one of {', '.join(_FRAMES)}")
    return pixels[aspect]


def _nearest_aspect(picture: Picture) -> str:
    """Nearest in the logarithm is nearest in ratio. `min` gives a tie to the upper row."""

    def distance(aspect: str) -> Fraction:
        ratio = Fraction(picture.width, picture.height) / Fraction(*_FRAMES[aspect][2])
        return max(ratio, 1 / ratio)

    return min(_FRAMES, key=distance)


def seconds_of(value: object) -> int | None:
    """The whole seconds that a length stands for. Zero stands for the default."""
    text, seconds = as_text(value), as_integer(value)
    if text in ("", "auto"):
        return 15 if text else 0
    if text and re.fullmatch("[0-9]{1,9}", text):
        return int(text)
    if isinstance(value, float) and math.isfinite(value):
        seconds = float.__int__(value)
    return None if seconds is None else min(max(seconds, 0), 2**128 - 1)


def _seconds(request: dict[str, Any]) -> int:
    key = "duration" if request.get("duration_secs") is None else "duration_secs"
    seconds = 0 if request.get(key) is None else seconds_of(request[key])
    if seconds is None:
        raise invalid(key, 'a number, a string of 1 to 9 digits, or "auto"')
    return fit(seconds, key) or DEFAULT_SECONDS
