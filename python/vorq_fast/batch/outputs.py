"""The files of one signing run: the orders in parts, the manifest, and the lines set aside."""

import dataclasses
import os
import re
import shutil
from collections.abc import Sequence
from json.encoder import encode_basestring_ascii as quoted
from pathlib import Path
from tempfile import gettempdir
from typing import BinaryIO, TypeAlias

from .._core import format_usd
from .._files.staging import Staging, taken
from ..errors import Code, Error
from .chunks import File, StrPath, require_binary
from .summary import Summary

# The most that the coordinator takes in one file.
MAX_LINES = 50_000
MAX_BYTES = 200 << 20

# custom_id, endpoint, model, sla_secs, units_in, units_out, cap, fee and amount.
Row: TypeAlias = tuple[str | None, str, str, int, int, int, int, int, int]
# A row, its job id, and its signed line.
SignedRow: TypeAlias = tuple[Row, str, bytes]


class Outputs:
    """Refuses names that are taken before any work is done, and shows nothing until `publish`."""

    def __init__(
        self,
        staging: Staging,
        output: File,
        manifest: StrPath | None,
        set_aside: StrPath | None,
        inputs: Sequence[os.stat_result],
        overwrite: bool,
    ) -> None:
        self._staging, self._inputs, self._overwrite = staging, inputs, overwrite
        self._output: Path | BinaryIO
        if isinstance(output, str | os.PathLike):
            self._output = Path(output)
            if not self._output.name or os.fspath(output).endswith(("/", os.sep)):
                raise Error(Code.INVALID_OUTPUT, "the output must name a file, not a folder")
            manifest = manifest or _tagged(self._output, "manifest")
        else:
            self._output = require_binary(output, "output")
        self._manifest = Path(manifest) if manifest else None
        self._set_aside = Path(set_aside) if set_aside else None
        self._parts: list[BinaryIO] = []
        self._start_part()
        self._drafts = {
            path: staging.create(path) for path in (self._set_aside, self._manifest) if path
        }
        self._write_manifest = self._drafts[self._manifest].write if self._manifest else None
        self._require_distinct()
        self._taken()

    def add(self, number: int, order: SignedRow, decimals: int) -> None:
        (custom_id, _, model, _, units_in, units_out, _, _, amount), job_id, line = order
        full = self._lines == MAX_LINES or self._bytes + len(line) >= MAX_BYTES
        if full and isinstance(self._output, Path):
            self._staging.finish(self._parts[-1])
            self._start_part()
        write = self._parts[-1].write
        write(line)
        write(b"\n")
        self._lines += 1
        self._bytes += len(line) + 1
        if self._write_manifest:
            named = "null" if custom_id is None else quoted(custom_id)
            row = (
                f'{{"line":{number},"custom_id":{named},"job_id":"{job_id}",'
                f'"model":{quoted(model)},"units_in":{units_in},"units_out":{units_out},'
                f'"amount":{amount},"amount_usd":"{format_usd(amount, decimals)}",'
                f'"part":{len(self._parts)}}}\n'
            )
            self._write_manifest(row.encode())

    def set_aside(self, line: bytes) -> None:
        if self._set_aside:
            self._drafts[self._set_aside].writelines((line, b"\n"))

    def publish(self, summary: Summary) -> Summary:
        if self._set_aside and not summary.bad_lines:
            del self._drafts[self._set_aside]
        if not isinstance(self._output, Path):
            self._parts[0].close()  # It is only copied, so it need not reach the disk.
        for draft in (self._parts[-1], *self._drafts.values()):
            self._staging.finish(draft)
        replaced = self._taken()
        files: list[Path] = []
        if not isinstance(self._output, Path):
            with open(self._parts[0].name, "rb") as orders:
                shutil.copyfileobj(orders, self._output, 1 << 20)
            self._output.flush()
        elif len(self._parts) == 1:
            files = [self._output]
        else:
            files = [_tagged(self._output, f"part-{n + 1:04}") for n in range(len(self._parts))]
        # The manifest comes last, so a program that waits for it finds every part.
        self._staging.publish(dict(zip(files, self._parts, strict=False)) | self._drafts, replaced)
        set_aside = self._set_aside if summary.bad_lines else None
        return dataclasses.replace(
            summary, files=tuple(files), manifest=self._manifest, set_aside=set_aside
        )

    def _start_part(self) -> None:
        beside = self._output if isinstance(self._output, Path) else Path(gettempdir(), "orders")
        self._parts.append(self._staging.create(beside))
        self._lines = self._bytes = 0

    def _holds_orders(self, path: Path) -> bool:
        """Whether this run or an earlier one could give that name to a file of orders."""
        output = self._output
        if not isinstance(output, Path):
            return False
        names = rf"{re.escape(output.stem)}(\.part-\d{{4,}})?{re.escape(output.suffix)}"
        return bool(re.fullmatch(names, path.name)) and path.parent.samefile(output.parent)

    def _require_distinct(self) -> None:
        others = [path for path in (self._manifest, self._set_aside) if path]
        places = {os.path.realpath(path) for path in others}
        if len(places) < len(others) or any(map(self._holds_orders, others)):
            reason = "the orders, the manifest and the lines set aside each need their own name"
            raise Error(Code.INVALID_OUTPUT, reason)

    def _taken(self) -> list[Path]:
        """What an earlier run left, which must not end up beside this run's files."""
        targets = [path for path in (self._manifest, self._set_aside) if path]
        if isinstance(self._output, Path):
            earlier = filter(self._holds_orders, self._output.parent.iterdir())
            targets = [self._output, *sorted(earlier), *targets]
        return taken(dict.fromkeys(targets), self._inputs, self._overwrite)


def _tagged(output: Path, tag: str) -> Path:
    return output.with_name(f"{output.stem}.{tag}{output.suffix}")
