"""Quotes and signs a file of OpenAI-style request lines."""

import os
from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal
from functools import partial
from typing import BinaryIO

from .._core import BoxKey, OrderBuilder, Signer, quote_lines, sign_lines
from .._files.staging import Staging
from ..errors import Code, Error
from ..market import Market, wrong_type
from .chunks import File, OnError, OnProgress, StrPath, map_lines, opened
from .outputs import Outputs, Row
from .seen import Seen
from .summary import Summary, Sums


def quote_file(
    source: File,
    market: Market,
    *,
    max_amount: str | Decimal | None = None,
    respell: bool = True,
    threads: int | None = None,
    on_error: OnError = None,
    on_progress: OnProgress = None,
) -> Summary:
    """The units and worst case of a file, with no key. It refuses the lines that signing would."""
    if refusal := wrong_type(market, "market", Market):
        raise refusal
    sums = Sums(market, max_amount, on_error)
    quote = partial(
        quote_lines,
        asks=dict(market.asks),
        network=market.network,
        fees=market.fees,
        threads=threads,
        respell=respell,
    )
    with opened(source) as file, Seen() as seen:
        judge = _Judge(market, sums, seen)
        for number, _, row in map_lines(file, quote, on_progress):
            judge.accepts(number, row)
    return sums.summary()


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
    respell: bool = True,
    threads: int | None = None,
    on_error: OnError = None,
    on_progress: OnProgress = None,
) -> Summary:
    """Signs every line, or raises and writes nothing.

    A path as `output` is split at the coordinator's limits, and gets a manifest beside it. Given
    `set_aside`, bad lines go to that file and the rest are signed. `on_error` hears of every bad
    line. Not even `overwrite` replaces the source or a file in `protect`.
    """
    if refusal := wrong_type(signer, "signer", Signer) or wrong_type(market, "market", Market):
        del signer, market  # Either may be a raw key, which a traceback's locals would show.
        raise refusal
    sums, decimals = Sums(market, max_amount, on_error), market.network.decimals
    builder = OrderBuilder(signer, market.network, market.fees, result_key=result_key)
    sign = partial(
        sign_lines, asks=dict(market.asks), builder=builder, threads=threads, respell=respell
    )
    with opened(source) as file, Staging() as staging, Seen() as seen:
        outputs = Outputs(staging, output, manifest, set_aside, _inputs(file, protect), overwrite)
        judge = _Judge(market, sums, seen)
        for number, line, order in map_lines(file, sign, on_progress):
            if isinstance(order, Error):
                judge.accepts(number, order)
            elif judge.accepts(number, order[0]):
                if set_aside or not sums.refusals.count:
                    outputs.add(number, order, decimals)
                continue
            outputs.set_aside(line)
        return outputs.publish(sums.summary(bad_lines_allowed=bool(set_aside)))


def _inputs(source: BinaryIO, protect: Iterable[StrPath]) -> list[os.stat_result]:
    inputs = [os.stat(path) for path in protect]
    with suppress(OSError, AttributeError):  # A stream need not be a file.
        inputs.append(os.fstat(source.fileno()))
    return inputs


class _Judge:
    """Applies the rules that span lines, and adds up the lines that pass."""

    def __init__(self, market: Market, sums: Sums, seen: Seen) -> None:
        self._sums, self._seen = sums, seen
        # The coordinator runs a file as one batch, with one endpoint and one window.
        self._one_window = market.network.name is None
        self._endpoint, self._window, self._first_line = "", 0, 0

    def accepts(self, number: int, row: Row | Error) -> bool:
        error = row if isinstance(row, Error) else self._add(number, row)
        if error:
            self._sums.refuse(error.at_line(number))
        return not error

    def _add(self, number: int, row: Row) -> Error | None:
        custom_id, endpoint, model, window, units_in, units_out, cap, _, amount = row
        if first := self._first_line:
            if endpoint != self._endpoint:
                reason = f"differs from line {first}'s: embeddings need a file of their own"
                return Error(Code.MIXED_URLS, reason, "url")
            if window != self._window and self._one_window:
                reason = f"its ask has another window than line {first}'s: a batch has only one"
                return Error(Code.MIXED_WINDOWS, reason, "body.model")
        if error := self._sums.too_dear(amount):
            return error
        if custom_id is not None and (earlier := self._seen.earlier(custom_id, number)):
            return Error(Code.DUPLICATE_CUSTOM_ID, f"is also on line {earlier}", "custom_id")
        if not first:
            self._endpoint, self._window, self._first_line = endpoint, window, number
        self._sums.add(model, units_in, units_out, amount, cap)
        return None
