"""The two forms of a chaos run: on single servers, and on a cluster."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from tests.crash.agents import PATIENCE_SECONDS
from tests.crash.cluster_faults import ClusterFaults
from tests.crash.faults import Faults
from tests.support.clusters import NatsCluster, PostgresPair
from tests.support.servers import Nats, Postgres, RabbitMQ, Redis
from tests.support.workers import PATIENCE, ROOT

LEASE_SECONDS = 2
BROKERS = {"nats": Nats, "rabbitmq": RabbitMQ, "redis": Redis}


class Servers(NamedTuple):
    """The database and the broker of a chaos run. Each is one server, or has `nodes`."""

    database: Any
    broker: Any


def nodes_of(server):
    return getattr(server, "nodes", [server])


@contextmanager
def _single_servers(broker="nats", *, fsync=True) -> Iterator[Servers]:
    with Postgres(fsync=fsync) as postgres, BROKERS[broker]() as server:
        yield Servers(postgres, server)


@contextmanager
def _replicated_servers(broker="nats", *, fsync=True) -> Iterator[Servers]:
    assert broker == "nats"
    # PostgreSQL's own default, which is quicker to use up than the test servers' usual limit.
    limit = "max_connections = 100"
    with PostgresPair(fsync=fsync, config=limit) as pair, NatsCluster() as nats:
        yield Servers(pair, nats)


@dataclass(frozen=True)
class Form:
    """What differs between the two forms."""

    start_servers: Callable[..., AbstractContextManager[Servers]]
    faults: type[Faults]
    agents_module: str
    scheduled_agent: str  # The one that the ticks of the schedule run.
    # Whether half of the runs call a second provider, which has no outages.
    has_steady_provider: bool
    # The longest that a killed worker's runs may take to move on, if anything is promised.
    recovery_seconds: float | None
    # How long a run may go without an event, after the last fault, before it counts as lost.
    silent_seconds: float
    default_runs: int
    default_faults: int
    page: Path  # Where the figures are published.


SINGLE = Form(
    start_servers=_single_servers,
    faults=Faults,
    agents_module="tests.crash.agents",
    scheduled_agent="clerk",
    has_steady_provider=False,
    recovery_seconds=LEASE_SECONDS + 2,
    silent_seconds=PATIENCE,
    default_runs=10_000,
    default_faults=100,
    page=ROOT / "docs/development/chaos-tests.md",
)
CLUSTER = Form(
    start_servers=_replicated_servers,
    faults=ClusterFaults,
    agents_module="tests.crash.patient_agents",
    scheduled_agent="steady_clerk",
    has_steady_provider=True,
    # The bound holds while a worker has free slots, and after an outage the backlog takes them all.
    recovery_seconds=None,
    # If lost calls have used up a tenant's budget, their runs wait for a credit that never comes.
    silent_seconds=PATIENCE_SECONDS + PATIENCE,
    default_runs=20_000,
    default_faults=200,
    page=ROOT / "docs/development/chaos-on-a-cluster.md",
)
FORMS = {"single": SINGLE, "cluster": CLUSTER}
