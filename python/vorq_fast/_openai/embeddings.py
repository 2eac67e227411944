"""An embeddings list with the vectors that were asked for, in the encoding that was asked for."""

import base64
import math
import struct

from ..errors import Code, Error
from .values import Json, count, without


def embeddings_of(result: Json, model: str, request: Json) -> Json:
    """In the order of the inputs. OpenAI's form needs a count of tokens, so a missing one is 0."""
    entries = {entry.get("index", at): entry for at, entry in enumerate(result["data"])}
    data, sizes = [], set()
    for index in range(len(result["data"]) or 1):
        given = entries[index]["embedding"]
        floats = _floats(given)
        sizes.add(len(floats))
        vector = _base64(given) if request.get("encoding_format") == "base64" else floats
        data.append(entries[index] | {"object": "embedding", "index": index, "embedding": vector})
    _require_as_asked(len(data), sizes, request)
    usage = result.get("usage")
    tokens = (count(usage.get("prompt_tokens")) if isinstance(usage, dict) else None) or 0
    usage = {"prompt_tokens": tokens, "total_tokens": tokens}
    ours = {"object": "list", "data": data, "model": model, "usage": usage}
    return ours | without(result, (*ours, "vorq"))


def _require_as_asked(vectors: int, sizes: set[int], request: Json) -> None:
    given, size = request.get("input"), count(request.get("dimensions"))
    # A flat list of token ids is one text.
    many = isinstance(given, list) and not all(isinstance(each, int) for each in given)
    texts = len(request["input"]) if many else 1
    if given is not None and vectors != texts:
        fault = f"{vectors} embeddings for {texts} texts"
    elif len(sizes) > 1:
        fault = "embeddings of different sizes"
    elif size and sizes != {size}:
        fault = f"embeddings of {min(sizes)} dimensions, where {size} were asked for"
    else:
        return
    raise Error(Code.BAD_ANSWER, f"the provider's result has {fault}")


def _floats(vector: str | list[float]) -> list[float]:
    if isinstance(vector, str):
        packed = base64.b64decode(vector, validate=True)
        if len(packed) % 4:
            raise ValueError
        vector = list(struct.unpack(f"<{len(packed) // 4}f", packed))
    # JSON has no NaN or infinity.
    if not vector or not math.isfinite(math.fsum(vector)):
        raise ValueError
    return vector


def _base64(vector: str | list[float]) -> str:
    if isinstance(vector, str):
        return vector
    return base64.b64encode(struct.pack(f"<{len(vector)}f", *vector)).decode()
