"""The folder beside a run's output: the names of its files, its manifest and its lock."""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO

from ..._core import WalletSigner
from ...errors import Code, Error
from ..chunks import StrPath
from .manifest import RunManifest


def output_paths(output: StrPath, field: str = "output") -> tuple[Path, Path]:
    """The file of answers, and the file of failed lines beside it."""
    if not isinstance(output, str | os.PathLike):
        raise Error(Code.INVALID_FIELD, "must be a path", field)
    path = Path(output)
    if path.name in ("", "-", "..") or path.suffix.lower() == ".gz":
        raise Error(Code.INVALID_OUTPUT, "must name a plain file, as answers.jsonl", field)
    return path, path.with_name(f"{path.stem}.errors{path.suffix}")


def require_same_wallet(manifest: RunManifest, signer: WalletSigner, url: str | None) -> None:
    if url is not None and url.rstrip("/") != manifest.url:
        raise Error(Code.WRONG_NETWORK, "is not the exchange that this run began on", "url")
    if signer.address != manifest.owner:
        reason = f"is not the key of {manifest.owner}, whose run this is"
        raise Error(Code.UNKNOWN_OWNER, reason, "signer")


class RunFolder:
    def __init__(self, output: StrPath) -> None:
        self.output, self.errors = output_paths(output)
        self.path = self.output.with_name(self.output.name + ".run")
        self.journal = self.path / "journal.db"
        self.members = self.path / "members.db"
        self.input = self.path / "input"
        self.written = self.path / "written"
        self._manifest, self._lock = self.path / "run.json", self.path / "lock"
        self._cancelled = self.path / "cancelled"

    def manifest(self) -> RunManifest | None:
        try:
            text = self._manifest.read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return None
        if manifest := RunManifest.from_json(text):
            return manifest
        raise Error(Code.UNKNOWN_RUN, f"{self._manifest} is damaged, or is from a newer release")

    def known_manifest(self) -> RunManifest:
        if manifest := self.manifest():
            return manifest
        raise Error(Code.UNKNOWN_RUN, f"no run has {self.output} as its output")

    def save(self, manifest: RunManifest) -> None:
        with self.replacing(self._manifest) as file:
            file.write(manifest.to_json())

    @contextmanager
    def replacing(self, path: Path) -> Iterator[BinaryIO]:
        """Writes a file of the folder whole and durably. A crash leaves the earlier one."""
        draft = path.with_name(path.name + ".draft")
        with open(draft, "wb", opener=partial(os.open, mode=0o600)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
        if os.name == "posix":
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

    def forget(self) -> None:
        """For a run that spent no real money. The folder then goes when it is unlocked."""
        self._manifest.unlink(missing_ok=True)

    def clear(self) -> None:
        self.forget()
        for path in set(self.path.iterdir()) - {self._lock}:
            path.unlink()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Makes the folder and keeps other runs out. One that never got a manifest is removed."""
        try:
            self.path.mkdir(0o700)
        except FileExistsError:
            if not self._lock.exists() and (not self.path.is_dir() or any(self.path.iterdir())):
                raise Error(Code.OUTPUT_EXISTS, f"{self.path} is in the way of the run") from None
        with self._trying_lock(seconds=1) as held:
            if not held:
                raise Error(Code.OUTPUT_BUSY, f"another run is writing {self.output}")
            try:
                yield
            finally:
                if not self._manifest.exists():
                    shutil.rmtree(self.path, ignore_errors=True)

    @property
    def is_running(self) -> bool:
        with self._trying_lock(seconds=0.05) as held:
            return not held

    @contextmanager
    def _trying_lock(self, seconds: float) -> Iterator[bool]:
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
