"""Asks the coordinator who takes each line of a batch, and holds its answer to what was asked."""

import asyncio
from dataclasses import dataclass
from typing import Any, NamedTuple

import httpx

from ._private import Coordinator, format_usd, usd_atomic, wire_atomic
from .lines import Demand, Group, Lines
from .refusals import bad_answer, invalid

OPEN = 0
"""The provider of an order that rests until any provider takes it."""


class Share(NamedTuple):
    """Some lines of the batch, and the terms that they go out on."""

    model_id: int
    provider: int
    rate_in: int
    rate_out: int
    places: list[int]


@dataclass(slots=True)
class _Entry:
    demand: Demand
    group: Group
    model_id: int
    ceilings: tuple[int | None, int | None]
    unplaced: list[int]


class _Offer(NamedTuple):
    provider: int
    rates: tuple[int, int]
    lines: int


class Planner:
    """Works in threads, since a file may have as many distinct demands as lines."""

    def __init__(self, coordinator: Coordinator, window: str, decimals: int) -> None:
        self._coordinator, self._window, self._decimals = coordinator, window, decimals

    async def plan(self, lines: Lines) -> list[Share]:
        ids = {model: await self._coordinator.model_id(model) for model in lines.models()}
        entries = await asyncio.to_thread(self._entries, lines, ids)
        offers = await self._offers(entries, with_ceilings=True)
        shares = await asyncio.to_thread(self._place, entries, offers)
        resting = [entry for entry in entries if entry.unplaced]
        for entry in resting:
            if entry.demand.providers is not None or entry.ceilings == (None, None):
                raise self._no_taker(entry)
        # A side without a ceiling rests at the cheapest live rate.
        unpriced = [entry for entry in resting if None in entry.ceilings]
        market = await self._offers(unpriced, with_ceilings=False) if unpriced else []
        for entry, asks in zip(unpriced, market, strict=True):
            if not asks:
                raise self._no_taker(entry)
            (max_in, max_out), (rate_in, rate_out) = entry.ceilings, asks[0].rates
            entry.ceilings = (
                rate_in if max_in is None else max_in,
                rate_out if max_out is None else max_out,
            )
        for entry in resting:
            max_in, max_out = entry.ceilings
            assert max_in is not None and max_out is not None
            shares.append(Share(entry.model_id, OPEN, max_in, max_out, entry.unplaced))
        return shares

    def _entries(self, lines: Lines, model_ids: dict[str, int]) -> list[_Entry]:
        entries = []
        for demand, group in lines.groups.items():
            where = f"line {lines.numbers[group.places[0]]}"
            ceilings = (
                usd_atomic(demand.max_rate_in, f"{where}: max_rate_in", self._decimals),
                usd_atomic(demand.max_rate_out, f"{where}: max_rate_out", self._decimals),
            )
            entries.append(_Entry(demand, group, model_ids[demand.model], ceilings, group.places))
        return entries

    async def _offers(self, entries: list[_Entry], with_ceilings: bool) -> list[list[_Offer]]:
        models = await asyncio.to_thread(lambda: [self._ask(e, with_ceilings) for e in entries])
        answer = await self._coordinator.request(
            "POST",
            "/v1/batches",
            json={"completion_window": self._window, "models": models},
            retry=False,
            allow_statuses=frozenset({402}),
        )
        if answer.status_code != 402:
            raise bad_answer("the coordinator answered a question with no plan", answer.status_code)
        return await asyncio.to_thread(self._read_plan, answer, len(entries))

    def _ask(self, entry: _Entry, with_ceilings: bool) -> dict[str, Any]:
        asked: dict[str, Any] = {
            "model_id": entry.model_id,
            "lines": len(entry.unplaced),
            "units_in": entry.group.units_in,
            "units_out": entry.group.units_out,
        }
        for name, ceiling in zip(("max_rate_in", "max_rate_out"), entry.ceilings, strict=True):
            if with_ceilings and ceiling is not None:
                asked[name] = format_usd(ceiling, self._decimals)
        if entry.demand.providers is not None:
            asked["providers"] = list(entry.demand.providers)
        return asked

    def _read_plan(self, answer: httpx.Response, expected: int) -> list[list[_Offer]]:
        try:
            plan = [list(map(self._offer, entry["allocation"])) for entry in answer.json()["plan"]]
        except (KeyError, TypeError, ValueError) as error:
            raise bad_answer(f"the coordinator's plan is malformed: {error!r}", 402) from error
        if len(plan) != expected:
            raise bad_answer(f"the plan has {len(plan)} entries, not {expected}", 402)
        return plan

    def _offer(self, share: Any) -> _Offer:
        provider, lines = int(share["provider_id"]), int(share["lines"])
        if provider <= OPEN or lines < 0:
            raise ValueError("a provider_id or a count of lines is out of range")
        rate_in = wire_atomic(share["rate_in"], "rate_in", self._decimals, 402)
        rate_out = wire_atomic(share["rate_out"], "rate_out", self._decimals, 402)
        return _Offer(provider, (rate_in, rate_out), lines)

    def _place(self, entries: list[_Entry], plan: list[list[_Offer]]) -> list[Share]:
        shares = []
        for entry, offers in zip(entries, plan, strict=True):
            for provider, rates, lines in offers:
                if provider not in (entry.demand.providers or [provider]):
                    raise bad_answer(f"the plan uses provider {provider}, who is not allowed", 402)
                sides = zip(rates, entry.ceilings, strict=True)
                if any(ceiling is not None and rate > ceiling for rate, ceiling in sides):
                    raise bad_answer(f"the plan pays provider {provider} above a ceiling", 402)
                placed, entry.unplaced = entry.unplaced[:lines], entry.unplaced[lines:]
                if placed:
                    shares.append(Share(entry.model_id, provider, *rates, placed))
        return shares

    def _no_taker(self, entry: _Entry) -> Exception:
        if entry.demand.providers is None:
            remedy = "Give them both max_rate_in and max_rate_out, so that they can wait for one"
        else:
            allowed = ", ".join(map(str, entry.demand.providers))
            remedy = f"Raise their ceilings, or allow more providers than {allowed}"
        return invalid(
            f"{len(entry.unplaced)} of {len(entry.group.places)} lines for {entry.demand.model!r} "
            f"find no provider in the {self._window} window, so nothing was signed. {remedy}"
        )
