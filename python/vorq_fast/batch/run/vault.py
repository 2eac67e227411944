"""What a run folder keeps encrypted: the latest input, and the items of each job.

A job for a whole line has the line's digest in its key, as `j000000007.<32 hex digits>`. The key
of a pack ends in its number of texts, and `members.db` lists them. It also lists the items of the
jobs of format 1, whose keys are `first.size.failures.free`.
"""

import asyncio
import sqlite3
import struct
from collections.abc import Iterable, Sequence
from typing import TypeAlias

from ..._core import StoreKey, WalletSigner
from ...errors import Code, Error
from .folder import RunFolder
from .identity import DIGEST_SIZE, Hasher
from .lines import Lines
from .source import NumberedLines

# Each item's digest, and its weight in the job's charge.
Members: TypeAlias = Sequence[tuple[bytes, int]]

_MEMBER = struct.Struct(f"<{DIGEST_SIZE}sI")
_LINE_HEADER = struct.Struct("<II")  # Its number and its length.
_BLOCK_BYTES = 1 << 20


def job_key(serial: int, what: bytes | int) -> str:
    """Keys sort in the order in which their jobs were made, after those of format 1."""
    return f"j{serial:09d}.{what.hex() if isinstance(what, bytes) else what}"


def serial_of(key: str) -> int:
    return int(key[1:].partition(".")[0]) if key.startswith("j") else 0


def size_of(key: str) -> int:
    """How many lines or texts a job has. It needs no wallet."""
    what = key.split(".")[1]
    return 1 if len(what) == 2 * DIGEST_SIZE else int(what)


class Vault:
    def __init__(self, folder: RunFolder, signer: WalletSigner) -> None:
        self.hasher = Hasher(signer)
        self._folder, self._key = folder, StoreKey(signer)
        self._database: sqlite3.Connection | None = None

    def close(self) -> None:
        if self._database:
            self._database.close()
            self._database = None

    def members(self, key: str) -> Members:
        if len(what := key.split(".")[1]) == 2 * DIGEST_SIZE:
            return [(bytes.fromhex(what), 1)]
        for (sealed,) in self._execute("SELECT sealed FROM members WHERE key = ?", (key,)):
            return list(_MEMBER.iter_unpack(self._key.decrypt(key, sealed)))
        raise Error(Code.UNKNOWN_RUN, f"{self._folder.members} is damaged: it lacks job {key}")

    def save_members(self, jobs: Iterable[tuple[str, Members]]) -> None:
        """Comes before the jobs are stored, so that no job is ever without its list."""
        self._execute("BEGIN IMMEDIATE")
        for key, members in jobs:
            sealed = self._key.encrypt(key, b"".join(_MEMBER.pack(*each) for each in members))
            self._execute("INSERT OR REPLACE INTO members VALUES (?, ?)", (key, sealed))
        self._execute("COMMIT")

    def _execute(self, sql: str, values: tuple[object, ...] = ()) -> list[tuple[bytes]]:
        try:
            if self._database is None:
                self._database = sqlite3.connect(self._folder.members, 30, isolation_level=None)
                self._database.execute(
                    "CREATE TABLE IF NOT EXISTS members (key TEXT PRIMARY KEY, sealed BLOB)"
                )
            return self._database.execute(sql, values).fetchall()
        except sqlite3.DatabaseError as error:
            raise OSError(f"{self._folder.members}: {error}") from None

    async def save_input(self, lines: Lines) -> None:
        """Keeps the wanted lines for `export`, in blocks that are each encrypted."""
        with self._folder.replacing(self._folder.input) as file:
            block = bytearray()
            for index in range(lines.wanted):
                text = lines.text(index)
                block += _LINE_HEADER.pack(lines.numbers[index], len(text)) + text
                if len(block) >= _BLOCK_BYTES or index == lines.wanted - 1:
                    sealed = self._key.encrypt("run input", bytes(block))
                    file.write(len(sealed).to_bytes(4, "little") + sealed)
                    block.clear()
                    await asyncio.sleep(0)

    def saved_input(self) -> NumberedLines:
        with self._folder.input.open("rb") as file:
            while size := int.from_bytes(file.read(4), "little"):
                block, at = self._key.decrypt("run input", file.read(size)), 0
                while at < len(block):
                    number, length = _LINE_HEADER.unpack_from(block, at)
                    at += _LINE_HEADER.size + length
                    yield number, block[at - length : at]
