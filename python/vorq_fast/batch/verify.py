"""Verifies files of signed orders against a market."""

import os
from collections.abc import Iterable, Sequence
from decimal import Decimal

from .._core import VerifiedOrder, verify_order, verify_orders
from ..errors import Code, Error
from ..market import Market, wrong_type
from .chunks import File, OnError, OnProgress, map_lines, opened
from .outputs import MAX_BYTES, MAX_LINES
from .seen import Seen
from .summary import Summary, Sums

_REMEMBERED_OFFERS = 4096


def verify_files(
    sources: File | Sequence[File],
    market: Market,
    *,
    owners: Iterable[str] | None = None,
    now: float | None = None,
    max_amount: str | Decimal | None = None,
    threads: int | None = None,
    on_error: OnError = None,
    on_progress: OnProgress = None,
) -> Summary:
    """Checks one file or a list of them as the coordinator would, with the market's fees and asks.

    Each file is one batch, with one endpoint and one window. A job id may stand only once in all
    the files. A private network requires `owners`.
    """
    if refusal := wrong_type(market, "market", Market):
        raise refusal
    files = [sources] if isinstance(sources, str) or not isinstance(sources, Sequence) else sources
    sums = Sums(market, max_amount, on_error)
    checks = _Checks(market, owners, now, threads)
    with Seen() as seen:
        for place, source in enumerate(files, 1):
            name = _name(source, place)
            where = f" (in {name})" if len(files) > 1 else ""
            batch = _Batch(on_a_chain=market.network.name is None)
            with opened(source) as file:
                for number, line, order in map_lines(file, checks.orders, on_progress):
                    batch.weigh(line, number, where)
                    try:
                        if isinstance(order, Error):
                            raise order
                        model, amount, terms = checks.model(line, order), order.amount, order.terms
                        assert amount is not None  # The fees were given.
                        if dear := sums.too_dear(amount):
                            raise dear
                        batch.admit(order, number)
                        here = f"line {number} of {name}" if where else f"line {number}"
                        if first := seen.earlier(order.job_id, here):
                            raise Error(Code.DUPLICATE_JOB_ID, f"is also on {first}", "job_id")
                    except Error as error:
                        sums.refuse(error.replace(reason=error.reason + where).at_line(number))
                    else:
                        sums.add(model, terms.units_in, terms.units_out, amount, order.cap)
    return sums.summary()


def _name(source: File, place: int) -> str:
    if isinstance(source, str | os.PathLike):
        return os.fsencode(source).decode(errors="backslashreplace")
    return f"file {place}"


class _Batch:
    """What the lines of one file must share, and on a chain the coordinator's limits for a file."""

    def __init__(self, on_a_chain: bool) -> None:
        self._on_a_chain = on_a_chain
        self._lines = self._bytes = 0
        self._first: dict[str, tuple[object, int]] = {}

    def weigh(self, line: bytes, number: int, where: str) -> None:
        self._lines += 1
        self._bytes += len(line) + 1
        if self._on_a_chain and (self._lines > MAX_LINES or self._bytes > MAX_BYTES):
            reason = f"a batch file has at most {MAX_LINES:,} lines and {MAX_BYTES >> 20} MiB"
            raise Error(Code.TOO_LARGE, reason + where, line=number)

    def admit(self, order: VerifiedOrder, number: int) -> None:
        if order.url is not None:
            self._share("url", order.url, number, Code.ENDPOINT_MISMATCH)
        if self._on_a_chain:
            self._share("sla_secs", order.terms.sla_secs, number, Code.MIXED_WINDOWS)

    def _share(self, field: str, value: object, number: int, code: Code) -> None:
        first, line = self._first.setdefault(field, (value, number))
        if value != first:
            raise Error(code, f"is {value}, and line {line} has {first}: a batch has one", field)


class _Checks:
    def __init__(
        self, market: Market, owners: Iterable[str] | None, now: float | None, threads: int | None
    ) -> None:
        self._market, self._now, self._threads = market, now, threads
        self._owners = owners if owners is None or isinstance(owners, str) else list(owners)
        self._models: dict[tuple[int, ...], str] = {}
        # A fault of the arguments is no fault of a line.
        self.orders([])

    def orders(self, lines: list[bytes]) -> list[VerifiedOrder | Error]:
        network, fees = self._market.network, self._market.fees
        return verify_orders(
            lines,
            network,
            self._owners,
            fees,
            now=self._now,
            threads=self._threads,
            return_exceptions=True,
        )

    def model(self, line: bytes, order: VerifiedOrder) -> str:
        """The name of the ask that an order meets. The core judges each distinct offer once."""
        terms = order.terms
        offer = terms.model_id, terms.designated, terms.sla_secs, terms.rate_in, terms.rate_out
        if offer not in self._models:
            if len(self._models) == _REMEMBERED_OFFERS:
                self._models.clear()
            self._models[offer] = self._match(line, offer)
        return self._models[offer]

    def _match(self, line: bytes, offer: tuple[int, ...]) -> str:
        """Several names can share a model id, so the ask that is most like the offer goes first."""
        ranked = []
        for name, ask in self._market.asks.items():
            if ask.model_id == offer[0]:
                asked = ask.provider_id, ask.sla_secs, ask.rates.rate_in, ask.rates.rate_out
                ranked.append(([a != b for a, b in zip(asked, offer[1:], strict=True)], name))
        refusals = []
        for _, name in sorted(ranked):
            ask = self._market.asks[name]
            try:
                verify_order(line, self._market.network, self._owners, ask=ask, now=self._now)
            except Error as error:
                refusals.append(error)
            else:
                return name
        unknown = Error(Code.UNKNOWN_MODEL, "the market has no ask for it", "model_id")
        raise refusals[0] if refusals else unknown
