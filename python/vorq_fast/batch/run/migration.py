"""Takes a run folder from format 1 to format 2.

Format 1 knew a job by its place in the input, and packed embeddings by a fixed rule. Given that
input again, the same rule tells which items each job had. The journal's rows stay as they are.
"""

import hashlib
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ..._core import BatchLine, canonical_json
from ...errors import Code, Error
from ...exchange import Journal
from .folder import RunFolder
from .journal import pages_of
from .lines import Lane, Lines, split_texts
from .source import parse_all
from .vault import Members, Vault

_PACK_BYTES, _MOST_OPEN_PACKS = 256 << 10, 1024


@dataclass
class _OpenPack:
    last_line: int
    texts: int = 0
    size: int = 0


def list_members(
    folder: RunFolder, old: dict[str, Any], lines: Lines, journal: Journal, vault: Vault
) -> None:
    """Saves the items of each job. The folder is of format 1 until its manifest is saved."""
    digest = hashlib.sha256()
    for index in range(min(old["lines"], len(lines))):
        digest.update(lines.text(index) + b"\n")
    if digest.hexdigest() != old["digest"]:
        reason = (
            f"{folder.output} was begun by release 0.2.0, which knows lines by their place: run it "
            "once with the lines that it began with, and after that the file may change"
        )
        raise Error(Code.INPUT_CHANGED, reason)
    following = _following_lines(lines, old["lines"], old["pack"])

    def members(key: str) -> Members:
        index, size = map(int, key.split(".")[:2])
        items: list[int] = []
        for _ in range(size):
            items += lines.items_of(index)
            index = following[index]
        return [(lines.digest_of(item), lines.size(item)) for item in items]

    def jobs() -> Iterator[tuple[str, Members]]:
        for page in pages_of(journal):
            yield from ((record.key, members(record.key)) for record in page)

    vault.save_members(jobs())


def _following_lines(lines: Lines, count: int, most_texts: int) -> "array[int]":
    """For each line, the next line of its pack."""
    following = array("I", [0]) * count
    packs: dict[Lane, _OpenPack] = {}
    for index in range(count):
        size, [(_, line)] = len(lines.text(index)), parse_all([lines.text(index)])
        if not isinstance(line, BatchLine):
            continue
        texts, options = split_texts(line)
        if not 0 < len(texts) < most_texts:
            continue
        lane = Lane.of(line, canonical_json(options))
        pack = packs.get(lane)
        if pack and (pack.texts + len(texts) > most_texts or pack.size + size > _PACK_BYTES):
            del packs[lane]
        elif not pack and len(packs) == _MOST_OPEN_PACKS:
            del packs[next(iter(packs))]
        if lane in packs:
            following[packs[lane].last_line] = index
        pack = packs.setdefault(lane, _OpenPack(index))
        pack.last_line, pack.texts, pack.size = index, pack.texts + len(texts), pack.size + size
    return following
