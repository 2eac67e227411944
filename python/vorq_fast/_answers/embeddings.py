"""An embeddings list in the encoding that was asked for."""

import base64
import math
import struct

from .chat import Json, count


def embeddings_of(result: Json, model: str, as_base64: bool) -> Json:
    """In the order of the inputs. OpenAI's form needs a count, so a missing one is 0."""
    entries = {
        entry.get("index", at): entry["embedding"] for at, entry in enumerate(result["data"])
    }
    encode = _base64 if as_base64 else _floats
    data = [
        {"object": "embedding", "index": index, "embedding": encode(entries[index])}
        for index in range(len(result["data"]) or 1)
    ]
    usage = result.get("usage")
    tokens = (count(usage.get("prompt_tokens")) if isinstance(usage, dict) else None) or 0
    usage = {"prompt_tokens": tokens, "total_tokens": tokens}
    return {"object": "list", "data": data, "model": model, "usage": usage}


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
    floats = _floats(vector)
    if isinstance(vector, str):
        return vector
    return base64.b64encode(struct.pack(f"<{len(floats)}f", *floats)).decode()
