"""What comes back: sealing and opening a result, finding its content, and pricing its usage."""

import builtins
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from ..errors import Code, Error
from .batch import Batch, Each, EachOptional, read_instance
from .canonical import canonical_json, write_in_order
from .fields import from_hex, read_base64, read_custom_id, read_fixed, read_root, to_base64, to_hex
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
        units_in, units_out = self._units
        if units_in is None or units_out is None:
            return None
        raw = units_in * self.rates.rate_in + units_out * self.rates.rate_out
        return decimal_text(raw, 6 + decimals)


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
        if "choices" in self.raw:
            messages = [members(choice).get("message") for choice in items(self.raw["choices"])]
            return "".join(text for message in messages for text in _texts(message))
        texts = [text for message in items(self.raw.get("output")) for text in _texts(message)]
        bare = self.raw.get("text")
        return bare if isinstance(bare, str) and not texts else "".join(texts)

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
        if is_array(self.raw.get("images")):
            return items(self.raw["images"])
        return [] if self.raw.get("video") is None else [self.raw["video"]]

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
    if is_array(result.get("images")):
        frames = [_frame_units(image, 1) for image in items(result["images"])]
    else:
        video = result.get("video")
        seconds = members(video).get("duration_secs")
        if isinstance(seconds, float) and 0 <= seconds < 2**64:
            seconds = float.__int__(seconds)
        frames = [_frame_units(video, _count(seconds))]
    total = sum(units or 0 for units in frames)
    if None in frames or total >= 2**128:
        return None
    stated = as_integer(result.get("units"))
    return stated if stated is not None and 0 <= stated <= total else total


def _recognise(result: dict[str, Any]) -> tuple[type[Result], tuple[int | None, int | None]]:
    """A result's type, and its input and output units."""
    usage, data = members(result.get("usage")), result.get("data")
    listed = as_text(result.get("object")) == "list" and is_array(data)
    if listed and all("embedding" in members(entry) for entry in items(data)):
        return EmbeddingResult, (_count(usage.get("prompt_tokens")), 0)
    if result.get("images") is not None or result.get("video") is not None:
        return MediaResult, (0, _delivered(result))
    keys = ("prompt", "completion") if "choices" in result else ("input", "output")
    tokens_in, tokens_out = (_count(usage.get(f"{key}_tokens")) for key in keys)
    return TextResult, (tokens_in, tokens_out)


def _in_the_clear(output: Json, key: BoxKey | None) -> dict[str, Any]:
    result = read_root(load(output, whole=True), "a result")
    if isinstance(output, dict) and least_size(output, {}) > MAX_TEXT:
        raise too_large(MAX_TEXT)
    if as_text(result.get("enc")) != _SEALED:
        if result.get("enc") is not None and result.get("ciphertext") is not None:
            raise Error(Code.BAD_VERSION, f"only {_SEALED} can be opened", "enc")
        return result
    boxed = read_base64(result.get("ciphertext"), "ciphertext")
    if key is None:
        raise Error(Code.KEY_REQUIRED, "the result is sealed: pass key=signer.result_key", "key")
    return read_root(load(key.decrypt(boxed), whole=True), "a result")


def read_result(
    output: Json, rates: Rates, key: BoxKey | None = None, job_id: Hex | None = None
) -> Result:
    """Reads a result, opening it with `key` if it is sealed, and prices the usage it states."""
    expected = None if job_id is None else read_fixed(job_id, "job_id", 32)
    result = _in_the_clear(output, key)
    stamp = members(result.get("vorq"))
    stamped = from_hex(stamp.get("job_id"), 32)
    if expected and stamp.get("job_id") is not None and stamped != expected:
        raise Error(Code.WRONG_JOB, "the result is another job's", "vorq.job_id")
    job, custom_id = stamped or expected, as_text(stamp.get("custom_id"))
    kind, units = _recognise(result)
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

    def read(output: Json, rates: object, job_id: str | None) -> Result:
        return read_result(output, read_instance(rates, "rates", Rates), key, job_id)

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
