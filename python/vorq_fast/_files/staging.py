"""Writes files out of sight, and gives them their names all together or not at all."""

import os
import shutil
import stat
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO, Self

from ..errors import Code, Error


def taken(targets: Iterable[Path], inputs: Sequence[os.stat_result], overwrite: bool) -> list[Path]:
    """The targets that exist. Raises unless every one of them may be replaced."""
    found = [(target, target.lstat()) for target in targets if os.path.lexists(target)]
    for target, status in found:
        if not stat.S_ISREG(status.st_mode):
            raise Error(Code.INVALID_OUTPUT, f"{target} is not a regular file")
        if any(os.path.samestat(status, source) for source in inputs):
            raise Error(Code.INVALID_OUTPUT, f"{target} is an input, and is never overwritten")
    if found and not overwrite:
        raise _exists(found[0][0])
    return [target for target, _ in found]


def _exists(target: Path) -> Error:
    return Error(Code.OUTPUT_EXISTS, f"{target} already exists")


class Staging:
    """Drafts in hidden folders beside their targets. Leaving the block removes what is left."""

    def __init__(self) -> None:
        self._folders: dict[Path, Path] = {}
        self._files: list[BinaryIO] = []
        self._count = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for file in self._files:
            # Closing writes what is buffered, which fails again on a full disk.
            with suppress(OSError):
                file.close()
        for folder in self._folders.values():
            shutil.rmtree(folder, ignore_errors=True)

    def create(self, target: Path) -> BinaryIO:
        """A new draft on the file system of `target`. Only its owner can read it."""
        opener = partial(os.open, mode=0o600)
        file = open(self._spare_name(target), "xb", 1 << 20, opener=opener)  # noqa: SIM115
        self._files.append(file)
        return file

    def finish(self, draft: BinaryIO) -> None:
        """Closes a draft, once its bytes are on the disk."""
        if not draft.closed:
            draft.flush()
            os.fsync(draft.fileno())
            draft.close()

    def publish(self, drafts: dict[Path, BinaryIO], replaced: Iterable[Path] = ()) -> None:
        """Removes `replaced` and names the drafts. After a failure, all is as it was."""
        for draft in drafts.values():
            self.finish(draft)
        backups = {old: self._spare_name(old) for old in replaced}
        ours = {target: os.stat(draft.name) for target, draft in drafts.items()}
        try:
            for old, backup in backups.items():
                old.rename(backup)
            for target, draft in drafts.items():
                _name(draft.name, target)
        except BaseException:
            for target, status in ours.items():
                with suppress(OSError):
                    if os.path.samestat(target.lstat(), status):
                        target.unlink()
            for old, backup in backups.items():
                with suppress(FileNotFoundError):
                    backup.replace(old)
            raise

    def _spare_name(self, target: Path) -> Path:
        parent = target.parent
        if parent not in self._folders:
            try:
                self._folders[parent] = Path(tempfile.mkdtemp(".tmp", ".vorq-fast-", parent))
            except OSError as error:
                raise OSError(error.errno, error.strerror, str(target)) from None
        self._count += 1
        return self._folders[parent] / str(self._count)


def _name(draft: str, target: Path) -> None:
    """Unlike a rename, a link fails if another program has just made the target."""
    try:
        os.link(draft, target)
    except OSError:
        if os.path.lexists(target):
            raise _exists(target) from None
        os.rename(draft, target)  # The file system has no hard links.
