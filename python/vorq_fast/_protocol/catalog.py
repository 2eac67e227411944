"""What the exchange offers: its network, models, providers, prices and fees."""

import asyncio
from collections.abc import Sequence
from typing import Any, NamedTuple

from .. import _runtime as runtime
from .._core import Ask, Fees, Network, Rates, Terms, Units, parse_usd
from ..errors import Code, Error
from .era import MAX_CLOCK_SKEW, Era
from .session import Session, refusal
from .wire import WireError, name, objects, reading, whole

WINDOWS = {3600: "1h", 86400: "24h"}
MAX_LINES = 50_000

_USDC_DECIMALS = 6
_MAX_UINT32 = 2**32 - 1
_PLAN_ENTRIES = 16
_FEW_ROWS, _MOST_ROWS = 10, 100_000
# How old the list of models may be, for a name that it has and for one that it lacks.
_MODELS_AGE, _MODELS_AGE_ON_MISS = 300, 2


class Limits(NamedTuple):
    """Whom an order may go to: the highest rates in USD, and the providers, or `None` for any."""

    max_rate_in: str | None = None
    max_rate_out: str | None = None
    providers: tuple[int, ...] | None = None

    def ceilings(self) -> dict[str, str]:
        named = {"max_rate_in": self.max_rate_in, "max_rate_out": self.max_rate_out}
        return {side: usd for side, usd in named.items() if usd is not None}

    def allow(self, ask: Ask) -> bool:
        rates = {"max_rate_in": ask.rates.rate_in, "max_rate_out": ask.rates.rate_out}
        return (self.providers is None or ask.provider_id in self.providers) and all(
            rates[side] <= parse_usd(usd, ask.rates.decimals)
            for side, usd in self.ceilings().items()
        )


class Demand(NamedTuple):
    """Lines to plan for, with the sums of their units."""

    model_id: int
    lines: int
    units_in: int
    units_out: int
    limits: Limits = Limits()


class Offer(NamedTuple):
    """A live provider's ask, how many lines it has room for, and the row that said so."""

    ask: Ask
    lines: int
    raw: dict[str, Any]


class Listing(NamedTuple):
    """A provider's key to seal to, or `None` if it is not listed.

    It has claimed `active_jobs`, of all wallets, and may hold `capacity` at once.
    """

    box_key: str | None
    active_jobs: int
    capacity: int


class Catalog:
    def __init__(self, session: Session, rules: str | None, assume: str | None) -> None:
        self._session, self._rules, self._assume = session, rules, assume
        self._chain: dict[str, Any] | None = None
        self._network: Network | None = None
        self._models: dict[str, int] = {}
        self._fees: Fees | None = None
        self._listings: dict[int, tuple[float, Listing]] = {}
        self._models_at = self._fees_at = float("-inf")
        self._listing, self._quoting = asyncio.Lock(), asyncio.Lock()

    async def chain(self) -> dict[str, Any]:
        if self._chain is None:
            body = (await self._session.call("GET", "/evm/chain")).data
            with reading("chain"):
                self._chain = objects([body])[0]
        return self._chain

    async def network(self) -> Network:
        """The network, read once. An unknown registry needs `rules`."""
        if self._network is None:
            body = await self.chain()
            try:
                network = Network.from_wire(body, self._rules)
            except Error as error:
                if error.code == Code.UNKNOWN_REGISTRY and self._assume:
                    network = Network.from_wire(body, self._assume)
                elif error.path == "rules" or error.code.endswith("_registry"):
                    raise
                else:
                    self._chain = None
                    with reading("chain"):
                        raise
            # Every limit is in USD, so a coordinator that could choose the decimals would lift all.
            if network.decimals != _USDC_DECIMALS:
                reason = (
                    f"the exchange says that USDC has {network.decimals} decimals, and it has 6"
                )
                raise WireError(Code.BAD_ANSWER, reason)
            self._network = network
        return self._network

    async def era(self) -> Era:
        return Era.of((await self.network()).rules)

    async def models(self, max_age: float = _MODELS_AGE) -> dict[str, int]:
        """The id of each enabled model, by its name."""
        oldest = runtime.monotonic() - max_age
        if self._models_at < oldest:
            async with self._listing:
                if self._models_at < oldest:
                    asked_at, rows = runtime.monotonic(), await self._rows("/v1/models?", "data")
                    with reading("model"):
                        ids = {str.__str__(r["id"]): whole(r["vorq"]["model_id"]) for r in rows}
                    self._models, self._models_at = ids, asked_at
        return self._models

    async def model_id(self, model: str) -> int:
        for max_age in (_MODELS_AGE, _MODELS_AGE_ON_MISS):
            if model in (models := await self.models(max_age)):
                return models[model]
        raise Error(Code.UNKNOWN_MODEL, "the exchange has no enabled model of this name", "model")

    async def provider(self, provider_id: int) -> dict[str, Any]:
        record = (await self._session.call("GET", f"/evm/providers/{provider_id:d}")).data
        with reading("provider"):
            return objects([record])[0]

    async def listing(self, provider_id: int, max_age: float = 0) -> Listing:
        read_at, known = self._listings.get(provider_id, (0, None))
        if known and runtime.monotonic() < read_at + max_age:
            return known
        record = await self.provider(provider_id)
        with reading("provider"):
            key, active_jobs = record.get("box_key"), record.get("active_jobs")
            usable = key and record.get("listed") is not False and int(key, 16)
            jobs = whole(active_jobs or 0), whole(record.get("capacity") or 0, 53)
            listing = Listing(name(key) if usable else None, *jobs)
        self._listings[provider_id] = runtime.monotonic(), listing
        return listing

    async def latest_claim(self, provider_id: int) -> int:
        """When a provider claimed the newest job that it is running, for any wallet, or 0."""
        path = f"/evm/jobs?provider={provider_id:d}&state=Claimed&order=newest&limit={_FEW_ROWS}"
        page = (await self._session.call("GET", path)).data
        with reading("list"):
            return max((whole(row["claimed_at"], 53) for row in objects(page["jobs"])), default=0)

    async def asks(self, window: int, model_id: int | None = None, max_age: float = 0) -> list[Ask]:
        """Every published ask for the window, cheapest first. Its provider may be offline.

        `max_age` is how old what is known of the providers' keys may be.
        """
        network = await self.network()
        query = "" if model_id is None else f"model={model_id:d}&"
        rows = await self._rows(f"/evm/asks?{query}", "asks")
        with reading("ask"):
            rows = [r for r in rows if r["sla"] == window and model_id in (None, r["model_id"])]
            providers = {whole(row["provider_id"]) for row in rows}
        keys, faults = {}, []
        for each in sorted(providers):
            try:
                keys[each] = (await self.listing(each, max_age)).box_key
            except WireError as error:
                # One provider must not spoil the list, but silence means that the exchange is down.
                if error.code == Code.EXCHANGE_UNAVAILABLE and error.status != 500:
                    raise
                faults.append(error)
        if faults and not keys:
            raise faults[0]
        with reading("ask"):
            asks = [
                ask
                for row in rows
                if (key := keys.get(row["provider_id"]))
                and (ask := _ask({**row, "box_key": key}, row["model_id"], window, network))
            ]
        return sorted(asks, key=lambda ask: ask.rates.rate_in + ask.rates.rate_out)

    async def best_asks(self, window: int) -> dict[str, Ask]:
        """Each model's cheapest ask, by its name: a live provider's, if one has a free slot."""
        published, best = await self.asks(window), {}
        for model, model_id in (await self.models()).items():
            if asks := [ask for ask in published if ask.model_id == model_id]:
                live = await self.probe(model_id, window, Units("text", 1000, 1000), Limits())
                best[model] = live[0].ask if live else asks[0]
        return best

    async def probe(self, model_id: int, window: int, units: Units, limits: Limits) -> list[Offer]:
        """The cheapest few providers that are live, have a free slot, and are within the limits."""
        body: dict[str, Any] = {"model_id": model_id, "sla_secs": window, **limits.ceilings()}
        body.update(units_in=units.units_in, units_out=units.units_out)
        if limits.providers and len(limits.providers) == 1:
            body["designated"] = limits.providers[0]
        network, answer = await self.network(), await self._challenge("/v1/jobs", body)
        with reading("list of providers"):
            offers = [
                Offer(ask, 1, row)
                for row in objects(answer["candidates"])
                if (ask := _ask(row, model_id, window, network))
            ]
        return [offer for offer in offers if limits.allow(offer.ask)]

    async def plan(self, window: int, demands: Sequence[Demand]) -> list[list[Offer]]:
        """For each demand, the providers with free slots. They may take fewer lines than it has."""
        network, plans = await self.network(), []
        for start in range(0, len(demands), _PLAN_ENTRIES):
            some = demands[start : start + _PLAN_ENTRIES]
            body = {"completion_window": WINDOWS[window], "models": [_entry(d) for d in some]}
            answer = await self._challenge("/v1/batches", body, auth=True)
            with reading("plan"):
                for demand, entry in zip(some, answer["plan"], strict=True):
                    offers, left = [], demand.lines
                    for row in objects(entry["allocation"]):
                        ask = _ask(row, demand.model_id, window, network)
                        lines = min(left, whole(row["lines"]))
                        if ask and lines and demand.limits.allow(ask):
                            offers.append(Offer(ask, lines, row))
                            left -= lines
                    plans.append(offers)
        return plans

    async def fees(self, max_age: float = 5) -> Fees:
        """The current fees. Only the quote of a signed order states the gas fee."""
        oldest = runtime.monotonic() - max_age
        if self._fees and self._fees_at > oldest:
            return self._fees
        async with self._quoting:
            if self._fees and self._fees_at > oldest and max_age:
                return self._fees
            try:
                return await self._quote(min((await self.models()).values(), default=0))
            except WireError as error:
                if error.code != Code.RATE_LIMITED:
                    raise
            # The day's single jobs of that model are used up. A quote needs no real model.
            return await self._quote(_MAX_UINT32)

    async def learn(self, answer: Any) -> Fees:
        """Keeps the fees of a quote, if it has the form that the network's rules give it."""
        network, prepaid = await self.network(), (await self.era()).prepaid
        with reading("quote"):
            quote = answer["quote"]
            if prepaid == ("authorization" in quote):
                fees = None
            else:
                whole(parse_usd(quote["gas_fee"], network.decimals), 53)
                fees = Fees(whole(quote["fee_bps"]), quote["gas_fee"])
        if fees is None:
            reason = f"the exchange's quotes are not those of rules {network.rules}"
            raise WireError(Code.UNKNOWN_REGISTRY, reason)
        self._fees, self._fees_at = fees, runtime.monotonic()
        return fees

    async def _quote(self, model_id: int) -> Fees:
        """Asks with an order that is useless to its holder: no rates, and no such provider."""
        wallet = self._session.wallet
        body: dict[str, Any] = {
            "c": "0x" + runtime.random_bytes(32).hex(),
            "model_id": model_id,
            "sla_secs": min(WINDOWS),
            "rate_in": 0,
            "rate_out": 0,
            "units_in": 1,
            "units_out": 1,
            "designated": _MAX_UINT32,
            "expires_at": int(runtime.now()) + MAX_CLOCK_SKEW,
        }
        terms = Terms(**body)
        signature = wallet.sign_order(terms, await self.network())
        body.update(owner=wallet.address, job_id=terms.job_id(wallet.address), signature=signature)
        body.update(rate_in="0", rate_out="0")
        return await self.learn(await self._challenge("/v1/jobs", body))

    async def _challenge(self, path: str, body: dict[str, Any], auth: bool = False) -> Any:
        """A question that changes nothing, and whose answer has the status 402."""
        reply = await self._session.call("POST", path, body, auth=auth, accept=(402,))
        if isinstance(reply.data, dict) and "error" in reply.data:
            raise refusal(reply, reply.data)
        return reply.data

    async def _rows(self, path: str, member: str) -> list[dict[str, Any]]:
        rows: list[dict[str, Any]] = []
        async for page in self._session.pages(path, member):
            rows += page
            if len(rows) > _MOST_ROWS:
                raise WireError(Code.BAD_ANSWER, f"the exchange lists over {_MOST_ROWS:,} rows")
        return rows


def _ask(row: dict[str, Any], model_id: int, window: int, network: Network) -> Ask | None:
    """`None` for a rate or a key that no order can have. One provider must not spoil the list."""
    # Provider 0 would make an open order, which any provider may claim.
    if not whole(row["provider_id"]):
        raise ValueError
    rates = Rates(row["rate_in"], row["rate_out"], network.decimals)
    if max(rates.rate_in, rates.rate_out) >= 2**63:
        return None
    try:
        return Ask(model_id, row["provider_id"], row["box_key"], rates, window)
    except Error as error:
        if error.path == "box_key" and isinstance(row["box_key"], str):
            return None
        raise


def _entry(demand: Demand) -> dict[str, Any]:
    # The sums only rank providers, so they can shrink together until they fit.
    shrink = max(demand.units_in, demand.units_out) // _MAX_UINT32 + 1
    entry: dict[str, Any] = {"model_id": demand.model_id, "lines": min(demand.lines, MAX_LINES)}
    entry.update(units_in=demand.units_in // shrink, units_out=demand.units_out // shrink)
    if demand.limits.providers:
        entry["providers"] = list(demand.limits.providers)
    return {**entry, **demand.limits.ceilings()}
