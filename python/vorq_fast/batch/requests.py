"""Quotes and signs a file of OpenAI-style request lines."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from decimal import Decimal
from typing import BinaryIO, TypeVar

from .._core import BoxKey, OrderBuilder, Signer, quote_lines, sign_lines
from .._files.jsonl import on_line
from .._files.staging import Staging
from ..errors import Code, Error
from ..market import Market
from .chunks import File, OnError, OnProgress, StrPath, map_lines, opened
from .outputs import Outputs, Signed
from .seen import Seen
from .summary import Summary, Tally

_Row = TypeVar("_Row", tuple[str | None, str, str, int, int, int], Signed)


def quote_file(
    source: File,
    market: Market,
    *,
    max_amount: str | Decimal | None = None,
    threads: int | None = None,
    on_error: OnError = None,
    on_progress: OnProgress = None,
) -> Summary:
    """The units and worst case of a file, with no key. It refuses the lines that signing would."""
    tally, asks = Tally(market.network.decimals, max_amount, on_error), dict(market.asks)
    with opened(source) as file, Seen() as seen:
        rows = map_lines(
            file,
            lambda lines: quote_lines(lines, asks, market.network, market.fees, threads),
            on_progress,
        )
        for _ in _judged(rows, tally, seen):
            pass
    return tally.summary()


def sign_file(
    source: File,
    output: File,
    market: Market,
    signer: Signer,
    *,
    manifest: StrPath | None = None,
    set_aside: StrPath | None = None,
    overwrite: bool = False,
    protect: Iterable[StrPath] = (),
    max_amount: str | Decimal | None = None,
    result_key: str | bytes | BoxKey | None = None,
    threads: int | None = None,
    on_error: OnError = None,
    on_progress: OnProgress = None,
) -> Summary:
    """Signs every line, or raises and writes nothing.

    A path as `output` is split at the coordinator's limits, and gets a manifest beside it. Given
    `set_aside`, bad lines go to that file and the rest are signed. `on_error` hears of every bad
    line. Not even `overwrite` replaces the source or a file in `protect`.
    """
    decimals, asks = market.network.decimals, dict(market.asks)
    tally = Tally(decimals, max_amount, on_error)
    builder = OrderBuilder(signer, market.network, market.fees, result_key=result_key)
    with opened(source) as file, Staging() as staging, Seen() as seen:
        outputs = Outputs(staging, output, manifest, set_aside, _inputs(file, protect), overwrite)
        rows = map_lines(file, lambda lines: sign_lines(lines, asks, builder, threads), on_progress)
        for number, line, order in _judged(rows, tally, seen):
            if order is None:
                outputs.set_aside(line)
            elif set_aside or not tally.bad_lines:
                outputs.add(number, order, decimals)
        return outputs.publish(tally.summary(bad_lines_allowed=bool(set_aside)))


def _inputs(source: BinaryIO, protect: Iterable[StrPath]) -> list[os.stat_result]:
    inputs = [os.stat(path) for path in protect]
    with suppress(OSError, AttributeError):  # A stream need not be a file.
        inputs.append(os.fstat(source.fileno()))
    return inputs


def _judged(
    rows: Iterable[tuple[int, bytes, _Row | Error]], tally: Tally, seen: Seen
) -> Iterator[tuple[int, bytes, _Row | None]]:
    """Applies the rules that span lines, and tallies. A bad line comes out with `None`."""
    url, url_line = None, 0
    for number, line, row in rows:
        error: Error | None
        if isinstance(row, Error):
            error = row
        elif url and row[1] != url:
            reason = f"differs from line {url_line}'s: embeddings need a file of their own"
            error = Error(Code.MIXED_URLS, reason, "url")
        elif not (error := tally.too_dear(row[5])):
            if row[0] is None or not (first := seen.earlier(row[0], number)):
                if not url:
                    url, url_line = row[1], number
                tally.add(row[2], row[3], row[4], row[5])
                yield number, line, row
                continue
            error = Error(Code.DUPLICATE_CUSTOM_ID, f"is also on line {first}", "custom_id")
        tally.refuse(on_line(error, number))
        yield number, line, None
