"""What comes back: sealing and opening a result, finding its content, and pricing its usage."""

import builtins
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from ..errors import Code, Error
from .batch import Batch, Each, EachOptional, read_instance
from .canonical import canonical_json, write_in_order
from .fields import (
    from_hex,
    invalid,
    read_base64,
    read_custom_id,
    read_fixed,
    read_root,
    to_base64,
    to_hex,
)
from .keys import BoxKey, Hex, read_public_key
from .media import DEFAULT_SIDE
from .money import Rates, decimal_text
from .parsing import MAX_TEXT, least_size, load, too_large
from .primitives import seal_box
from .values import Json, as_count, as_integer, as_text, is_array, items, members

_SEALED = "vorq-sealed-v1"


def _count(value: object) -> int | None:
    """A count that is missing, malformed or past 64 bits is `None`, never a made-up 0."""
    count = as_count(value)
    return count if count is not None and count < 2**64 else None


@dataclass(frozen=True)
class JobResult:
    """What every result has. Its `repr` leaves the content out."""

    raw: dict[str, Any] = field(repr=False)
    rates: Rates = field(repr=False)
    job_id: str | None
    custom_id: str | None
    _units: tuple[int | None, int | None] = field(repr=False)

    @property
    def cost(self) -> str | None:
        """The stated usage at the rates, in atomic units. It is not the charge: see `settle`."""
        return self._cost(0)

    @property
    def cost_usd(self) -> str | None:
        """`cost` in USD, which is what the official SDK calls `cost`."""
        return self._cost(self.rates.decimals)

    def _cost(self, decimals: int) -> str | None:
        priced = list(zip(self._units, (self.rates.rate_in, self.rates.rate_out), strict=True))
        if any(units is None and rate for units, rate in priced):
            return None
        return decimal_text(sum((units or 0) * rate for units, rate in priced), 6 + decimals)


def _bare_text(value: object) -> list[str]:
    text = members(value).get("text")
    return [text] if isinstance(text, str) else []


def _texts(message: object) -> list[str]:
    """The strings of a message: its `content`, or the text parts in it."""
    content = members(message).get("content")
    parts = map(members, items(content))
    texts = [p.get("text") for p in parts if as_text(p.get("type")) in ("output_text", "text")]
    return [text for text in (content, *texts) if isinstance(text, str)]


class TextResult(JobResult):
    """A chat completion or a Responses object."""

    @property
    def text(self) -> str:
        texts = []
        for choice in items(self.raw.get("choices")):
            message = members(choice).get("message")
            texts += _bare_text(choice) if message is None else _texts(message)
        texts = texts or [text for item in items(self.raw.get("output")) for text in _texts(item)]
        return "".join(texts or _bare_text(self.raw))

    @property
    def input_tokens(self) -> int | None:
        return self._units[0]

    @property
    def output_tokens(self) -> int | None:
        return self._units[1]


class MediaResult(JobResult):
    """Images or a video."""

    @property
    def frames(self) -> list[dict[str, Any]]:
        video = self.raw.get("video")
        return items(self.raw.get("images")) or ([] if video is None else [video])

    @property
    def units(self) -> int | None:
        """The delivered units: pixels, times seconds for a video."""
        return self._units[1]

    def bytes(self) -> list[builtins.bytes]:
        """The file in each frame."""
        frames = enumerate(map(members, self.frames))
        return [read_base64(frame.get("b64"), f"frames[{index}].b64") for index, frame in frames]


class EmbeddingResult(JobResult):
    """A list of embeddings."""

    @property
    def embeddings(self) -> list[dict[str, Any]]:
        return items(self.raw["data"])

    @property
    def prompt_tokens(self) -> int | None:
        return self._units[0]


Result: TypeAlias = TextResult | MediaResult | EmbeddingResult


def _frame_units(value: object, seconds: int | None) -> int | None:
    frame = members(value)
    width, height = (0 if frame.get(k) is None else _count(frame[k]) for k in ("width", "height"))
    if not isinstance(value, dict) or width is None or height is None or seconds is None:
        return None
    return (width or DEFAULT_SIDE) * (height or DEFAULT_SIDE) * seconds


def _delivered(result: dict[str, Any]) -> int | None:
    images, video = result.get("images"), result.get("video")
    if items(images) or (is_array(images) and video is None):
        frames = [_frame_units(image, 1) for image in items(images)]
    else:
        seconds = members(video).get("duration_secs")
        if isinstance(seconds, float) and 0 <= seconds < 2**64:
            seconds = float.__int__(seconds)
        frames = [_frame_units(video, _count(seconds))]
    total = sum(units or 0 for units in frames)
    if None in frames or total >= 2**128:
        return None
    stated = as_integer(result.get("units"))
    return stated if stated is not None and 0 <= stated <= total else total


def _refuse_wrapper(result: dict[str, Any]) -> None:
    """A batch's line, a job's row or an error message would read as an empty answer."""
    wrappers = {
        "response": "response" in result
        and (isinstance(result["response"], dict) or "error" in result),
        "result_cid": "result_cid" in result,
        "error": result.get("error") is not None,
    }
    for path, found in wrappers.items():
        if found:
            raise invalid(path, "absent: this is a row or an error message, and no result")


def _recognise(result: dict[str, Any]) -> tuple[type[Result], tuple[int | None, int | None]]:
    """A result's type, and its input and output units."""
    held = {key: value for key, value in result.items() if value is not None}
    usage, data = members(held.get("usage")), held.get("data")

    def tokens(*names: str) -> int | None:
        stated = (usage.get(f"{name}_tokens") for name in names)
        return _count(next((count for count in stated if count is not None), None))

    listed = as_text(held.get("object")) == "list" and is_array(data)
    if listed and all("embedding" in members(entry) for entry in items(data)):
        return EmbeddingResult, (tokens("prompt", "input"), 0)
    has_text = held.keys() & {"choices", "output", "text"}
    has_frames = items(held.get("images")) or isinstance(held.get("video"), dict)
    if has_frames or (held.keys() & {"images", "video"} and not has_text):
        return MediaResult, (0, _delivered(result))
    if not has_text:
        _refuse_wrapper(result)
    if "choices" in held:
        return TextResult, (tokens("prompt", "input"), tokens("completion", "output"))
    return TextResult, (tokens("input", "prompt"), tokens("output", "completion"))


def _in_the_clear(output: Json, key: BoxKey | None) -> dict[str, Any]:
    result = read_root(load(output, whole=True), "a result")
    if isinstance(output, dict) and least_size(output, {}) > MAX_TEXT:
        raise too_large(MAX_TEXT)
    if as_text(result.get("enc")) != _SEALED:
        if result.get("enc") is not None and result.get("ciphertext") is not None:
            raise Error(Code.BAD_VERSION, f"only {_SEALED} can be opened", "enc")
        if key is None:
            return result
        _recognise(result)
        raise Error(Code.NOT_SEALED, "the result is not sealed: anyone could write it", "enc")
    boxed = read_base64(result.get("ciphertext"), "ciphertext")
    if key is None:
        raise Error(Code.KEY_REQUIRED, "the result is sealed: pass key=signer.result_key", "key")
    return read_root(load(key.decrypt(boxed), whole=True), "a result")


def read_result(
    output: Json, rates: Rates, key: BoxKey | None = None, job_id: Hex | None = None
) -> Result:
    """Reads a result and prices its usage. With `key` it must be sealed, and stamped `job_id`."""
    read_instance(rates, "rates", Rates)
    if key is not None:
        read_instance(key, "key", BoxKey)
    expected = None if job_id is None else read_fixed(job_id, "job_id", 32)
    result = _in_the_clear(output, key)
    kind, units = _recognise(result)
    stamp = members(result.get("vorq"))
    stamped = from_hex(stamp.get("job_id"), 32)
    if expected and (key or stamp.get("job_id") is not None) and stamped != expected:
        raise Error(Code.WRONG_JOB, "the result is not stamped for this job", "vorq.job_id")
    job, custom_id = stamped or expected, as_text(stamp.get("custom_id"))
    return kind(result, rates, to_hex(job) if job else None, custom_id, units)


def read_results(
    outputs: Iterable[Json],
    rates: Each[Rates],
    key: BoxKey | None = None,
    job_id: EachOptional[str] = None,
    *,
    threads: int | None = None,
    return_exceptions: bool = True,
) -> list[Result | Error]:
    """`read_result` for many. One that cannot be read is an error in its own place."""

    def read(output: Json, rates: Rates, job_id: str | None) -> Result:
        return read_result(output, rates, key, job_id)

    if key is not None:
        read_instance(key, "key", BoxKey)
    batch = Batch("outputs", outputs, threads)
    return batch.run(read, return_exceptions, rates=rates, job_id=job_id)


def seal_result(
    output: Json, result_key: Hex | BoxKey, job_id: Hex, custom_id: str | None = None
) -> bytes:
    """A worker's side: stamps a result with its job's ids, and seals it to the client's key."""
    key, job = read_public_key(result_key, "result_key"), read_fixed(job_id, "job_id", 32)
    stamp = {"custom_id": custom_id} if read_custom_id(custom_id) else {}
    result = load(output)
    read_root(result, "a result")
    own = canonical_json({name: held for name, held in dict.items(result) if name != "vorq"})
    last = canonical_json({"vorq": stamp | {"job_id": to_hex(job)}})
    boxed = seal_box(last if own == b"{}" else own[:-1] + b"," + last[1:], key, os.urandom(32))
    return write_in_order({"enc": _SEALED, "ciphertext": to_base64(boxed)})
