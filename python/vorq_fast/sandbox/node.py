"""The sandbox's parts joined up: its routes, its rounds of work, and its controls."""

import asyncio
import re
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from math import inf
from typing import Any, NamedTuple

from .._core import parse_usd
from ..errors import Code, Error
from .accounts import Accounts
from .batches import BatchRoutes
from .book import Book
from .catalogue import PROVIDERS
from .discovery import Discovery
from .faults import Faults
from .files import Files
from .jobs import Jobs
from .provider import Provider
from .report import report_body
from .switches import ProviderSwitches, Switches
from .wire import Answer, Call, Fields, Json, Refusal
from .work import work

Providers = Mapping[int, Mapping[str, Any]]
_SECONDS_BETWEEN_ROUNDS = 0.001


class Route(NamedTuple):
    """`needs` has S where a session is needed, and X where the chain's index is read."""

    name: str
    handler: Callable[[Call], Awaitable[Answer]]
    needs: str = ""
    most_bytes: int = 1 << 20


class Node:
    """It needs no socket or thread: `routing.serve` answers requests while `work` runs."""

    def __init__(
        self, rules: str, seed: int, providers: Providers | None = None, **switches: Any
    ) -> None:
        self.book = Book(rules, seed, Switches().changed(switches))
        self.accounts, self.faults = Accounts(self.book), Faults(self.book)
        self.requests: Counter[str] = Counter()
        self._files = Files(self.book)
        self._batches = BatchRoutes(self.book, self._files)
        self._routes = [
            (re.compile(re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", route.name)), route)
            for route in self._all_routes()
        ]
        for provider, its_switches in (PROVIDERS if providers is None else providers).items():
            self.provider(provider, **its_switches)

    def find_route(self, method: str, path: str) -> tuple[Route | None, dict[str, str]]:
        """The route, and the values of its path's parameters."""
        request = f"{method} {path}"
        for pattern, route in self._routes:
            if match := pattern.fullmatch(request):
                return route, match.groupdict()
        return None, {}

    def _all_routes(self) -> list[Route]:
        accounts, files, batches = self.accounts, self._files, self._batches
        jobs, public = Jobs(self.book, files), Discovery(self.book)
        prepaid = [
            Route("GET /v1/balance", accounts.balance, "S"),
            Route("POST /v1/deposits", accounts.deposit, "S"),
            Route("POST /v1/withdrawals", accounts.withdraw, "S"),
        ]
        return [
            Route("GET /ipfs/{cid}", public.result),
            Route("GET /evm/chain", public.chain),
            Route("GET /v1/models", public.models, "X"),
            Route("GET /evm/models", public.models, "X"),
            Route("GET /v1/models/{name}", public.model, "X"),
            Route("GET /evm/asks", public.asks, "X"),
            Route("GET /evm/providers", public.providers, "X"),
            Route("GET /evm/providers/{id}", public.provider, "X"),
            Route("GET /evm/allowlist", public.allowlist, "X"),
            Route("GET /key", public.escrow_key),
            Route("GET /auth/nonce", accounts.nonce),
            Route("POST /auth/session", accounts.login),
            Route("POST /v1/jobs", jobs.post, most_bytes=20 << 20),
            Route("GET /v1/jobs/{id}", jobs.get, "X"),
            Route("POST /v1/jobs/{id}/cancel", jobs.cancel, most_bytes=8 << 10),
            Route("GET /evm/jobs", jobs.list_flat, "X"),
            Route("GET /evm/jobs/{id}", jobs.get_flat, "X"),
            Route("POST /v1/files", files.upload, "S", 200 << 20),
            Route("GET /v1/files/{id}", files.get, "S"),
            Route("GET /v1/files/{id}/content", files.content, "S"),
            Route("POST /v1/batches", batches.post, "S"),
            Route("GET /v1/batches", batches.newest_first, "SX"),
            Route("GET /v1/batches/{id}", batches.get, "SX"),
            Route("POST /v1/batches/{id}/cancel", batches.cancel, "SX"),
            *(prepaid if self.book.prepaid else []),
        ]

    async def work(self) -> None:
        """Does a round whenever something has changed or is due."""
        book = self.book
        while True:
            book.changed.clear()
            self._round()
            await asyncio.sleep(_SECONDS_BETWEEN_ROUNDS)
            seconds = None if book.next_round_at == inf else book.next_round_at - book.now()
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await book.changed.wait()

    def _round(self) -> None:
        self.book.rounds += 1
        self.book.next_round_at = inf
        work(self.book)
        self._batches.work()

    def set(self, **changes: Any) -> None:
        book = self.book
        book.set(book.switches.changed(changes))
        gas_fee = parse_usd(changes["gas_fee"]) if "gas_fee" in changes else book.gas_fee
        book.set_fees(changes.get("fee_bps", book.fee_bps), gas_fee)

    def provider(self, id: int, **changes: Any) -> None:
        if type(id) is not int or not 0 < id < 2**32:
            raise Error(Code.INVALID_FIELD, "must be a provider's number, from 1", "id")
        book = self.book
        provider = book.providers.get(id) or Provider(id, ProviderSwitches())
        provider.change(provider.switches.changed(changes), book.now())
        book.providers[id] = provider
        book.changed.set()

    def script(self, pattern: str, fault: str, times: int = 1, skip: int = 0) -> None:
        self.faults.script(pattern, fault, times, skip)

    def expire_sessions(self) -> None:
        self.accounts.sessions.live.clear()

    def advance(self, seconds: float) -> None:
        if type(seconds) not in (int, float) or not 0 <= seconds < 2**31:
            raise Error(Code.INVALID_FIELD, "must be a number of at least 0", "seconds")
        self.book.advance(seconds)
        self._round()

    def fund(self, address: str, usd: str) -> None:
        try:
            owner = Fields({"address": address}).hex("address", 20)
        except Refusal:
            raise Error(Code.INVALID_FIELD, "must be an address", "address") from None
        self.book.wallets[owner].balance += parse_usd(usd)
        self.book.changed.set()

    def report(self, jobs: bool) -> Json:
        return report_body(self.book, self.requests, jobs)
