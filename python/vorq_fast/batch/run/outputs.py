"""Writes the rows that have ended to a file of answers and a file of failed lines."""

import asyncio
import hashlib
import os
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from ... import _runtime as runtime
from ..._files.staging import Staging, taken
from ...errors import Code, Error
from .folder import RunFolder
from .identity import Hasher
from .lines import STEP
from .manifest import RunManifest
from .state import RunState


class Outputs:
    """Replaces only the files that this run wrote, which the folder's list `written` tells."""

    def __init__(self, folder: RunFolder, hasher: Hasher, manifest: RunManifest) -> None:
        self._list, self._hasher, self._manifest = folder.written, hasher, manifest

    async def require_ours(self, targets: Iterable[Path]) -> list[Path]:
        """The targets that exist. Raises if one was edited, or is somebody else's."""
        known = set(self._list.read_text().split()) if self._list.exists() else set()
        known.update(self._stamps_of_format_1())
        found = taken(targets, [], overwrite=True)
        for path in found:
            if await runtime.to_thread(self._stamp, path) not in known:
                reason = f"{path} is not as this run wrote it: move it away, and try again"
                raise Error(Code.OUTPUT_EXISTS, reason)
        return found

    async def write(self, state: RunState, answers: Path, errors: Path) -> None:
        """Each file appears whole, and the answers last. An empty file of errors is left out."""
        decimals, sandbox = self._manifest.decimals, self._manifest.sandbox
        with Staging() as staging:
            drafts = {errors: staging.create(errors), answers: staging.create(answers)}
            for count, (index, failed_item) in enumerate(state.ended_lines()):
                row = state.rows.row(index, failed_item, decimals, sandbox)
                drafts[answers if failed_item is None else errors].write(row)
                if count % STEP == 0:
                    await asyncio.sleep(0)
            if not drafts[errors].tell():
                del drafts[errors]
            for draft in drafts.values():
                staging.finish(draft)
                self._remember([await runtime.to_thread(self._stamp, Path(draft.name))])
            staging.publish(drafts, await self.require_ours([answers, errors]))

    def migrate(self) -> None:
        if stamps := self._stamps_of_format_1():
            self._remember(stamps)

    def _remember(self, stamps: list[str]) -> None:
        with open(self._list, "a", opener=partial(os.open, mode=0o600)) as file:
            print("", *stamps, file=file, flush=True)
            os.fsync(file.fileno())

    def _stamp(self, path: Path) -> str:
        if self._manifest.sandbox and not self._manifest.format_1:  # Its key is thrown away.
            return f"{path.stat().st_size}.{path.stat().st_mtime_ns}"
        with path.open("rb") as file:
            return self._keyed(hashlib.file_digest(file, "sha256").hexdigest())

    def _stamps_of_format_1(self) -> list[str]:
        return list(map(self._keyed, (self._manifest.format_1 or {}).get("outputs", ())))

    def _keyed(self, sha256: str) -> str:
        return self._hasher.digest(b"output", sha256.encode()).hex()
