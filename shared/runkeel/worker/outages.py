"""The gauge of the model endpoints that this worker finds to be down."""

from collections.abc import Iterable, Iterator

from prometheus_client.metrics_core import GaugeMetricFamily
from prometheus_client.registry import Collector

from runkeel.engine.agents import PreparedAgent
from runkeel.models.breaker import EndpointName


class OutageGauge(Collector):
    """Reports how long each endpoint has been down. Each worker has its own view of that."""

    def __init__(self, agents: Iterable[PreparedAgent]) -> None:
        self._breakers = [breaker for agent in agents for breaker in agent.breakers]

    def collect(self) -> Iterator[GaugeMetricFamily]:
        # Breakers that differ only in their URLs' paths, or in their credentials, have one name.
        seconds: dict[EndpointName, float] = {}
        for breaker in self._breakers:
            seconds[breaker.name] = max(seconds.get(breaker.name, 0), breaker.seconds_down)
        about = "How long a model has been down for this worker, or 0."
        family = GaugeMetricFamily("runkeel_model_down_seconds", about, labels=["model", "address"])
        for name, value in seconds.items():
            family.add_metric([name.model, name.address], value)
        yield family
