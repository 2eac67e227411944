"""Reads `--tokenizer MODEL=FILE` options into functions that count a text's tokens."""

from pathlib import Path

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

    try:
        tokenizer = Tokenizer.from_str(file.read_text(encoding="utf-8-sig"))
        # A file may ask for these, and they would give every long or short text the same count.
        tokenizer.truncation = tokenizer.padding = None
        compiled = tokenizer.compile()
    except ValueError:
        reason = f"{str(file)!a} is not a tokenizer.json of Hugging Face's tokenizers"
        raise Error(Code.INVALID_FILE, reason, _OPTION) from None
    return lambda text: len(compiled.encode(text, add_special_tokens=False).ids)
