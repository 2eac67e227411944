"""The prepaid balance: reading it, and deposits and withdrawals that move money only once."""

import asyncio
import json
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, NamedTuple

from .. import _runtime as runtime
from .._core import Network, format_usd, parse_usd
from ..errors import Code, Error
from .catalog import Catalog
from .session import Session
from .wire import WireError, in_doubt, is_retryable, reading, reworded, whole

_DEPOSIT_LIFE, _DAY = 3600, 86400
_TOP_UPS_A_DAY = 24
_MAX_DEPOSIT_FEE = "1"
_REST_AFTER_REFUSAL = 5


class Balance(NamedTuple):
    """A wallet's prepaid money, in atomic units. Orders that wait have `reserved` some of it."""

    balance: int
    reserved: int
    available: int
    deposit_fee: int


class DepositSlot:
    """Holds the one deposit whose fate is not known. A store can put a durable one in its place."""

    _body: bytes | None = None

    async def offer(self, body: bytes | None) -> bytes | None:
        """Keeps `body` if the slot is empty, and returns what the slot then holds."""
        self._body = self._body or body
        return self._body

    async def clear(self, body: bytes) -> None:
        self._body = None


class Funds:
    def __init__(self, session: Session, catalog: Catalog) -> None:
        self._session, self._catalog = session, catalog
        self.slot, self.extra_top_up = DepositSlot(), 0
        self.deposited = 0  # What this client has moved from the wallet, with the deposit fees.
        self._turn = asyncio.Lock()
        self._wanted = self._last_withdrawal = 0
        self._top_ups: deque[float] = deque(maxlen=_TOP_UPS_A_DAY)
        self._refused: tuple[float, Error] | None = None

    async def balance(self) -> Balance:
        await self._require_prepaid()
        path = f"/v1/balance?owner={self._session.wallet.address}"
        return await self._read((await self._session.call("GET", path, auth=True)).data)

    async def deposit(self, amount: int) -> Balance:
        """Moves `amount` from the wallet. The balance gains that less the deposit fee.

        If the answer to a deposit of the same amount was lost, this finishes that one.
        """
        await self._require_prepaid()
        async with self._turn:
            body = await self._deposit_body(amount)
            while True:
                kept = await self.slot.offer(body) or body
                if json.loads(kept)["value"] == json.loads(body)["value"]:
                    return await self._send_deposit(kept)
                await self._finish(kept)

    async def ensure(
        self, amount: int, top_up: int | None, ahead: Callable[[], Awaitable[int]] | None = None
    ) -> None:
        """Has `amount` available. One deposit brings what all callers are short, plus `top_up`.

        `ahead` gives the total of all orders that wait to be sent, the caller's included.
        """
        if not (await self._catalog.era()).prepaid:
            return
        self._wanted += amount
        try:
            async with self._turn:
                while True:
                    if kept := await self.slot.offer(None):
                        await self._finish(kept)
                    now = await self.balance()
                    if now.available >= amount:
                        return
                    if top_up is None:
                        raise shortage(amount, now.available, await self._catalog.network())
                    short = max(self._wanted, await ahead() if ahead else 0) - now.available
                    if await self._top_up(short + top_up + self.extra_top_up, now, amount):
                        return
        finally:
            self._wanted -= amount

    async def withdraw(self, amount: int) -> Balance:
        async with self._turn:
            before = await self.balance()
            try:
                return await self._withdraw(amount, before)
            except WireError as error:
                # Each second serves one withdrawal, and another process may have used this one.
                stale = error.wire_code == "StaleOp" and not error.unsure
                if not stale or (await self.balance()).balance != before.balance:
                    raise
            return await self._withdraw(amount, before)

    async def _withdraw(self, amount: int, before: Balance) -> Balance:
        wallet, network = self._session.wallet, await self._catalog.network()
        self._last_withdrawal = issued_at = max(int(runtime.now()), self._last_withdrawal + 1)
        body = {
            "owner": wallet.address,
            "amount": format_usd(amount, network.decimals),
            "issued_at": issued_at,
            "signature": wallet.sign_withdrawal(amount, issued_at, network),
        }
        try:
            return await self._move("/v1/withdrawals", body)
        except WireError as error:
            if not error.unsure:
                raise
            # A repeat is refused, so only the balance tells whether the first copy paid.
            with suppress(WireError):
                fell = before.balance - (after := await self.balance()).balance
                if fell == amount or (fell > amount and error.wire_code == "StaleOp"):
                    return after
            raise in_doubt(error, "the withdrawal may have gone through") from None

    async def _top_up(self, credit: int, now: Balance, enough: int) -> bool:
        """Deposits so that the balance gains `credit`. False if another process got in first."""
        if self._refused and runtime.monotonic() < self._refused[0]:
            raise self._refused[1].replace()
        if len(self._top_ups) == _TOP_UPS_A_DAY and runtime.monotonic() < self._top_ups[0] + _DAY:
            reason = f"{_TOP_UPS_A_DAY} top-ups in a day are the most: use a larger one"
            raise Error(Code.DEPOSIT_LIMIT, reason)
        if now.deposit_fee > parse_usd(_MAX_DEPOSIT_FEE, (await self._catalog.network()).decimals):
            reason = f"the exchange names a deposit fee above ${_MAX_DEPOSIT_FEE}"
            raise Error(Code.OVER_MAX_AMOUNT, reason)
        body = await self._deposit_body(credit + now.deposit_fee)
        if await self.slot.offer(body) != body:
            return False
        if (await self.balance()).available >= enough:
            # Another process made a whole deposit since `now` was read.
            await self.slot.clear(body)
            return True
        self._top_ups.append(runtime.monotonic())
        try:
            await self._send_deposit(body)
        except WireError as error:
            if not _undecided(error):
                # Else each waiting order would sign a deposit and meet the same refusal.
                self._top_ups.pop()
                self._refused = runtime.monotonic() + _REST_AFTER_REFUSAL, error.replace()
            raise
        return True

    async def _deposit_body(self, amount: int) -> bytes:
        wallet, network = self._session.wallet, await self._catalog.network()
        nonce, valid_before = (
            "0x" + runtime.random_bytes(32).hex(),
            int(runtime.now()) + _DEPOSIT_LIFE,
        )
        body = {
            "owner": wallet.address,
            "value": format_usd(amount, network.decimals),
            "valid_before": valid_before,
            "nonce": nonce,
            "auth_sig": wallet.sign_deposit(amount, valid_before, nonce, network),
        }
        return json.dumps(body).encode()

    async def _finish(self, body: bytes) -> None:
        """Learns the fate of an earlier deposit. Its refusal is not the caller's concern."""
        try:
            await self._send_deposit(body)
        except WireError as error:
            if _undecided(error):
                raise

    async def _send_deposit(self, body: bytes) -> Balance:
        """A spent nonce answers 200 and moves nothing, so the same body is always safe to send."""
        try:
            balance = await self._move("/v1/deposits", body)
        except WireError as error:
            refusal = error
            if error.wire_code == "unknown":
                reason = f"the token refused the deposit; the wallet may lack USDC ({error.reason})"
                refusal = reworded(error, Code.INSUFFICIENT_BALANCE, reason)
            if _undecided(error):
                raise in_doubt(refusal, "the deposit may still go through") from None
            await self.slot.clear(body)
            raise refusal from None
        await self.slot.clear(body)
        self.deposited += parse_usd(json.loads(body)["value"])
        self._refused = None
        return balance

    async def _move(self, path: str, body: Any) -> Balance:
        try:
            reply = await self._session.call(
                "POST", path, body, auth=True, queued=True, relayed=True
            )
        except WireError as error:
            if error.code == Code.RATE_LIMITED:
                raise reworded(error, Code.DEPOSIT_LIMIT, error.reason) from None
            if error.wire_code == "insufficient_balance":
                raise reworded(error, Code.INSUFFICIENT_BALANCE, error.reason) from None
            raise
        try:
            return await self._read(reply.data)
        except WireError as error:
            error.unsure = True
            raise

    async def _read(self, body: Any) -> Balance:
        decimals = (await self._catalog.network()).decimals
        with reading("balance"):
            return Balance(*(whole(parse_usd(body[f], decimals), 128) for f in Balance._fields))

    async def _require_prepaid(self) -> None:
        if not (await self._catalog.era()).prepaid:
            reason = "under rules 0.2.0 there is no balance: the wallet pays for each job"
            raise Error(Code.WRONG_NETWORK, reason)


def shortage(amount: int, available: int, network: Network) -> Error:
    needed, there = (format_usd(max(each, 0), network.decimals) for each in (amount, available))
    reason = f"${needed} is needed, and the wallet has ${there} available on the exchange"
    return Error(Code.INSUFFICIENT_BALANCE, f"{reason}: make a deposit, or allow a top-up")


def _undecided(error: WireError) -> bool:
    return error.unsure or is_retryable(error)
