"""What `/metrics` tells Prometheus. No label holds a tenant's name or text."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, generate_latest

from .. import _runtime as runtime
from ..exchange import Balance, ProviderStats, Record
from .stored import OpenJobs

_PREFIX = "vorq_gateway_"
_SECONDS = (0.01, 0.05, 0.25, 1, 5, 15, 60, 300, 900, 3600, 7200)
_ATOMIC_A_DOLLAR = 1e6


class Readings(NamedTuple):
    """How things stand at the time of a scrape. `clients` wait in this process."""

    troubles: set[str]
    balance: Balance | None = None
    clients: int = 0
    jobs: OpenJobs | None = None
    providers: tuple[ProviderStats, ...] = ()

    def collect(self) -> Iterator[Metric]:
        troubles = {(("name", name),): 1 for name in sorted(self.troubles)}
        yield _family("trouble", "1 for each trouble that /healthz names.", troubles)
        if self.balance:
            usd = self.balance.available / _ATOMIC_A_DOLLAR
            yield _family("balance_usd", "What the wallet has available.", {(): usd})
        yield _family("waiting_clients", "Requests that wait in this process.", {(): self.clients})
        if jobs := self.jobs:
            waiting = self.clients + jobs.background
            yield _family("waiting", "Waiting requests, and open background jobs.", {(): waiting})
            counts = {"queued": jobs.unclaimed, "in_progress": jobs.claimed}
            by_status = {(("status", name),): count for name, count in counts.items()}
            yield _family("open_jobs", "The wallet's jobs that have not ended.", by_status)
            age = 0 if jobs.oldest is None else max(0, runtime.now() - jobs.oldest)
            yield _family("oldest_job_seconds", "The age of the oldest open job.", {(): age})
        outcomes = {
            (("model", each.model), ("provider", str(each.provider)), ("outcome", outcome)): count
            for each in self.providers
            for outcome, count in (("completed", each.completed), ("failed", each.failed))
        }
        yield _family("provider_orders", "Claimed orders that have ended.", outcomes, "counter")


def _family(name: str, meaning: str, values: Mapping[Any, float], kind: str = "gauge") -> Metric:
    """The keys of `values` are pairs of a label and its value."""
    family = Metric(_PREFIX + name, meaning, kind)
    for labels, value in values.items():
        family.add_sample(family.name + "_total" * (kind == "counter"), dict(labels), value)
    return family


class Metrics:
    """What this process has counted since it started."""

    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(_PREFIX + name, meaning, labels, registry=registry)

        requests = counter("requests", "Status 499 is a client that left.", "route", "status")
        seconds = Histogram(
            _PREFIX + "request_seconds",
            "How long requests took.",
            ["route"],
            buckets=_SECONDS,
            registry=registry,
        )
        self._requests, self._seconds = cache(requests.labels), cache(seconds.labels)
        self._jobs = counter("jobs", "Jobs that were placed.")
        self._joins = counter("joins", "Requests that joined an earlier job.")
        self._ended = counter("ended_jobs", "Jobs that have ended.", "status")
        self._paid = counter("paid_usd", "What the wallet paid for them.")
        self._charged = counter("charged_usd", "What tenants were charged for them.")

    def count_request(self, route: str, status: int | None, seconds: float) -> None:
        self._requests(route, status).inc()
        self._seconds(route).observe(seconds)

    def count_job(self, new: bool) -> None:
        (self._jobs if new else self._joins).inc()

    def count_ending(self, record: Record) -> None:
        self._ended.labels(record.status).inc()
        self._paid.inc((record.paid.total if record.paid else 0) / _ATOMIC_A_DOLLAR)
        self._charged.inc((record.charged or 0) / _ATOMIC_A_DOLLAR)

    def render(self, readings: Readings) -> bytes:
        return generate_latest(self._registry) + generate_latest(readings)
