"""Prometheus metrics. This needs the `metrics` extra."""

from collections.abc import Callable

from aiohttp import web
from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)

from midturn.server.logs import route_name

BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 5, 30)


class Metrics:
    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        ProcessCollector(registry=self._registry)
        self._requests = Histogram(
            "midturn_request_seconds",
            "Time to answer a request",
            ("route", "status"),
            buckets=BUCKETS,
            registry=self._registry,
        )

    def gauge(self, name: str, about: str, read: Callable[[], float]) -> None:
        Gauge(f"midturn_{name}", about, registry=self._registry).set_function(read)

    def count_request(self, request: web.Request, status: int, seconds: float) -> None:
        self._requests.labels(route_name(request), status).observe(seconds)

    async def serve(self, _: web.Request) -> web.Response:
        body = generate_latest(self._registry)
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})
