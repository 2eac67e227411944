"""Reads `--tokenizer MODEL=FILE` options into functions that count a text's tokens."""

import json
from pathlib import Path
from typing import Any

from ..errors import Code, Error
from ..metering._log import Count

_OPTION = "--tokenizer"


def read_counts(options: list[str]) -> dict[str, Count]:
    counts = {}
    for option in options:
        model, _, file = option.partition("=")
        if not (model and file):
            raise Error(Code.INVALID_FIELD, "must be MODEL=FILE", _OPTION)
        if model in counts:
            raise Error(Code.INVALID_FIELD, f"names the model {model!a} twice", _OPTION)
        counts[model] = _count_with(Path(file))
    return counts


def _count_with(file: Path) -> Count:
    from tokenizers import Tokenizer

    content = file.read_bytes()
    try:
        # A file may ask for these, and they would give every long or short text the same count.
        settings = json.loads(content) | {"truncation": None, "padding": None}
        tokenizer = Tokenizer.from_str(json.dumps(settings))
        # Version 0, which transformers still requires, encodes with no such step.
        encoder: Any = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
    except Exception:  # Version 0 raises nothing narrower.
        reason = f"{str(file)!a} is not a tokenizer.json of Hugging Face's tokenizers"
        raise Error(Code.INVALID_FILE, reason, _OPTION) from None
    return lambda text: len(encoder.encode(text, add_special_tokens=False).ids)
