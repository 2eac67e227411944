"""The folder beside a run's output: its facts, its journal, its lock and its drafts."""

import asyncio
import hashlib
import json
import os
import shutil
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import BinaryIO

from ..._files.staging import taken
from ...errors import Code, Error
from ..chunks import StrPath

_FORMAT = 1
_ROWS_A_STEP = 4096


@dataclass
class Facts:
    """What a run is, so that it is never resumed as another. It holds no key and no prompt."""

    digest: str
    lines: int
    url: str
    storage: str | None
    rules: str | None
    owner: str
    window: int
    pack: int
    sandbox: bool
    decimals: int
    budget: int
    retries: int
    spread: int = 2
    outputs: list[str] = field(default_factory=list)  # The digest of each file that it wrote.
    written: list[int] | None = None  # The jobs, answers and failures in the outputs.
    format: int = _FORMAT


class RunFolder:
    def __init__(self, output: StrPath) -> None:
        if not isinstance(output, str | os.PathLike):
            raise Error(Code.INVALID_FIELD, "must be a path", "output")
        self.output = Path(output)
        if self.output.name in ("", "-", "..") or self.output.suffix.lower() == ".gz":
            raise Error(Code.INVALID_OUTPUT, "must name a plain file, as answers.jsonl", "output")
        self.errors = self.output.with_name(f"{self.output.stem}.errors{self.output.suffix}")
        self.path = self.output.with_name(self.output.name + ".run")
        self.journal = self.path / "journal.db"
        self._facts, self._lock = self.path / "run.json", self.path / "lock"
        self._cancelled = self.path / "cancelled"

    def facts(self) -> Facts | None:
        try:
            facts = Facts(**json.loads(self._facts.read_bytes()))
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (ValueError, TypeError):
            facts = None
        if facts is None or facts.format != _FORMAT:
            raise Error(Code.UNKNOWN_RUN, f"{self._facts} is damaged, or is from a newer release")
        return facts

    def known_facts(self) -> Facts:
        if facts := self.facts():
            return facts
        raise Error(Code.UNKNOWN_RUN, f"no run has {self.output} as its output")

    def save(self, facts: Facts) -> None:
        with self._writing("run.json") as file:
            file.write(json.dumps(asdict(facts)).encode())
        os.replace(file.name, self._facts)
        if os.name == "posix":  # A journal that outlived its facts would be taken for litter.
            folder = os.open(self.path, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)

    @property
    def cancelled(self) -> bool:
        return self._cancelled.exists()

    @cancelled.setter
    def cancelled(self, value: bool) -> None:
        if value:
            self._cancelled.touch(0o600)
        else:
            self._cancelled.unlink(missing_ok=True)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Makes the folder and keeps other runs out. One that never got its facts is removed."""
        try:
            self.path.mkdir(0o700)
        except FileExistsError:
            if not self._lock.exists() and (not self.path.is_dir() or any(self.path.iterdir())):
                raise Error(Code.OUTPUT_EXISTS, f"{self.path} is in the way of the run") from None
        with self._holding(seconds=1) as held:
            if not held:
                raise Error(Code.OUTPUT_BUSY, f"another run is writing {self.output}")
            try:
                yield
            finally:
                if not self._facts.exists():
                    shutil.rmtree(self.path, ignore_errors=True)

    @property
    def watched(self) -> bool:
        """Whether a process is running this run."""
        with self._holding(seconds=0.05) as held:
            return not held

    @contextmanager
    def _holding(self, seconds: float) -> Iterator[bool]:
        """SQLite's lock works on every system, between threads too, and ends with its process."""
        with closing(sqlite3.connect(self._lock, seconds, isolation_level=None)) as database:
            try:
                database.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    raise OSError(f"{self._lock}: {error}") from None
                held = False
            else:
                held = True
            yield held

    def require_outputs(self, source: os.stat_result | None, ours: bool) -> None:
        """Refuses to write over the input, or over files of others before the run has any."""
        taken([self.output, self.errors], [source] if source else [], overwrite=ours)

    def discard(self, facts: Facts) -> None:
        """Forgets a run that spent no real money, and removes what it wrote."""
        self._require_unchanged(facts)
        for path in (self.output, self.errors, self._facts):
            path.unlink(missing_ok=True)

    def _require_unchanged(self, facts: Facts) -> None:
        for path in taken([self.output, self.errors], [], overwrite=True):
            if _digest(path) not in facts.outputs:
                reason = f"{path} is not as this run wrote it: move it away, and run again"
                raise Error(Code.OUTPUT_EXISTS, reason)

    def clear_journal(self) -> None:
        for path in [*self.path.glob("journal.db*"), self._cancelled]:
            path.unlink(missing_ok=True)

    async def publish(
        self, facts: Facts, answers: Iterable[bytes], errors: Iterable[bytes]
    ) -> None:
        """Each file appears whole, and the answers last. With no errors, that file is absent."""
        drafts = await self._draft("answers", answers), await self._draft("errors", errors)
        await asyncio.to_thread(self._require_unchanged, facts)
        facts.outputs += [await asyncio.to_thread(_digest, draft) for draft in drafts]
        facts.written = None
        self.save(facts)
        os.replace(drafts[1], self.errors)
        if not self.errors.stat().st_size:
            self.errors.unlink()
        os.replace(drafts[0], self.output)

    async def _draft(self, name: str, rows: Iterable[bytes]) -> Path:
        with self._writing(name) as file:
            for count, row in enumerate(rows):
                file.write(row)
                if count % _ROWS_A_STEP == 0:
                    await asyncio.sleep(0)
        return Path(file.name)

    @contextmanager
    def _writing(self, name: str) -> Iterator[BinaryIO]:
        """A draft has a fixed name, so one that a crash leaves behind is written over."""
        opener = partial(os.open, mode=0o600)
        with open(self.path / f"{name}.draft", "wb", 1 << 20, opener=opener) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
