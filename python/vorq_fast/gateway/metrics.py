"""What `/metrics` tells Prometheus. No label holds a tenant's name or text."""

from functools import cache

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

_SECONDS = (0.01, 0.05, 0.25, 1, 5, 15, 60, 300, 900, 3600, 7200)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        requests = Counter(
            "vorq_gateway_requests",
            "Requests that have ended. Status 499 is a client that left.",
            ["route", "status"],
            registry=registry,
        )
        seconds = Histogram(
            "vorq_gateway_request_seconds",
            "How long requests took.",
            ["route"],
            buckets=_SECONDS,
            registry=registry,
        )
        self.jobs = Counter("vorq_gateway_jobs", "Jobs that were placed.", registry=registry)
        self.joins = Counter(
            "vorq_gateway_joins", "Requests that joined an earlier job.", registry=registry
        )
        self.waiting = Gauge(
            "vorq_gateway_waiting", "Requests that wait for their job.", registry=registry
        )
        self._requests, self._seconds = cache(requests.labels), cache(seconds.labels)

    def count(self, route: str, status: int | None, seconds: float) -> None:
        self._requests(route, status).inc()
        self._seconds(route).observe(seconds)
