"""Decides which shape a request is meant to have, and puts a media request in VORQ's keys."""

import re
from typing import Any

from ...errors import Code, Error
from ..fields import invalid
from ..media import ASSET_LISTS, DEFAULT_SECONDS, DEFAULT_SIDE, SINGLE_ASSETS, is_frame, seconds_of
from ..units import CEILINGS, Shape, media_key
from ..values import as_count, as_text, items
from .edits import Changes, changed, disagrees, each, empty, get, given, unsupported

_REFERENCES = (*SINGLE_ASSETS, *ASSET_LISTS)
_DURATIONS = ("duration_secs", "duration")
SECONDS = (
    "seconds",
    "n_seconds",
    "num_seconds",
    "duration_seconds",
    "durationSeconds",
    "duration_sec",
    "duration_s",
    "length_seconds",
    "video_seconds",
    "video_duration",
)


def respell(words: dict[str, Any], expect: Shape | None, changes: Changes) -> Shape:
    """Returns the shape that the request is meant to have."""
    shape = _meant(words, expect)
    if shape == "text" or any(name in words for name in CEILINGS):
        return "text"
    _size(words, changes)
    if shape == "video":
        _length(words, changes)
    elif seconds := given(words, SECONDS):
        raise Error(Code.WRONG_SHAPE, "an image has no length", seconds[0])
    elif given(words, ["n"]):
        changes.removed.append("n")
        _set_count(words, "n", "num_images", _positive(words, "n"), changes)
    _state_defaults(words, shape, changes)
    for key in given(words, _REFERENCES):
        if key in SINGLE_ASSETS:
            new: object = _with_integers(words[key])
        else:
            new = each(words[key], _with_integers)
        changes.added |= {key: new} if new else {}
    return shape


def respell_prompt(words: dict[str, Any], changes: Changes) -> None:
    """A media model reads `prompt`, which may be empty only beside a reference."""
    for name in given(words, ("prompt", "input"))[:1]:
        if as_text(words[name]) == "" and not given(words, _REFERENCES):
            raise empty(name)
        if name == "input" and isinstance(words[name], str):
            changes.removed.append(name)
            changes.added["prompt"] = words[name]


def _with_integers(asset: object) -> object | None:
    sizes = {
        name: number
        for name in ("width", "height", "duration_secs")
        if not isinstance(get(asset, name), int)
        and (number := as_count(get(asset, name))) is not None
        and number < 2**32
    }
    return changed(asset, **sizes) if sizes else None


def _meant(words: dict[str, Any], expect: Shape | None) -> Shape:
    (keyed, key), foreign = media_key(words), given(words, ("size", *SECONDS))
    first_item = next(iter(items(words.get("input"))), None)
    talk = (
        given(words, ("messages", "instructions", "system")) or get(first_item, "role") is not None
    )
    if expect in ("image", "video"):
        return "text" if talk and not key and not foreign else expect
    if key and talk and (expect is None or any(name in words for name in CEILINGS)):
        raise Error(Code.AMBIGUOUS_REQUEST, "is a key of media jobs, in a conversation", key)
    if expect:
        return expect
    if foreign and not key:
        raise Error(Code.AMBIGUOUS_REQUEST, "nothing says which shape the model has", foreign[0])
    return "video" if given(words, SECONDS) and not given(words, ["num_images"]) else keyed


def _size(words: dict[str, Any], changes: Changes) -> None:
    changes.removed += given(words, ["size"])
    size = words.get("size")
    if size is None or as_text(size) == "auto":
        return
    found = re.fullmatch("([0-9]{1,9})x([0-9]{1,9})", as_text(size) or "")
    width, height = map(int, found.groups()) if found else (0, 0)
    if not (width and height):
        raise invalid("size", 'pixels such as "1536x1024", or "auto"')
    if given(words, ["resolution"]) and not is_frame(words["resolution"], width, height):
        raise disagrees("size", "resolution")
    _set_count(words, "size", "width", width, changes)
    _set_count(words, "size", "height", height, changes)


def _length(words: dict[str, Any], changes: Changes) -> None:
    if (as_count(words.get("n")) or 0) > 1:
        raise unsupported("a job makes one clip: order each on its own", "n")
    stated = given(words, _DURATIONS + SECONDS)
    for other in stated[1:]:
        if seconds_of(words[other]) != seconds_of(words[stated[0]]):
            raise disagrees(other, stated[0])
    changes.removed += given(words, SECONDS)
    if stated and stated[0] in SECONDS:
        auto = as_text(words[stated[0]]) == "auto"
        changes.added["duration"] = "auto" if auto else _positive(words, stated[0])


def _positive(words: dict[str, Any], name: str) -> int:
    number = as_count(words[name])
    if not number or number >= 2**32:
        raise invalid(name, "a whole number from 1 to 4294967295")
    return number


def _set_count(words: dict[str, Any], source: str, name: str, count: int, changes: Changes) -> None:
    if given(words, [name]) and as_count(words[name]) != count:
        raise disagrees(source, name)
    changes.added[name] = count


def _state_defaults(words: dict[str, Any], shape: Shape, changes: Changes) -> None:
    """Where no key would give the request its shape, states what a provider takes by default."""
    keys = {*words, *changes.added}
    if keys.intersection(_DURATIONS):
        return
    if shape == "video" and not given(words, ["num_images"]):
        changes.added["duration"] = DEFAULT_SECONDS
    elif shape == "image" and not (
        media_key(words)[1] or keys & {"num_images", "width", "resolution"}
    ):
        changes.added["num_images"] = 1
    else:
        return
    if "resolution" not in keys:
        changes.added |= dict.fromkeys({"width", "height"} - keys, DEFAULT_SIDE)
