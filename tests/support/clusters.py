"""Replicated servers on loopback, for tests of failover."""

import contextlib
import json
import time
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import psutil

from tests.support.network import HOST, free_port
from tests.support.programs import find
from tests.support.servers import Nats, Postgres, unprivileged

Found = TypeVar("Found")


class PostgresNode(Postgres):
    """A PostgreSQL server that can become the standby of another."""

    def set(self, name: str, value: str) -> None:
        """Change a setting, for the connections that are open too."""
        # Without this a read-only server would refuse to change its own settings.
        url = f"{self.url}?options=-cdefault_transaction_read_only%3Doff"
        self.execute(f"ALTER SYSTEM SET {name} = '{value}'", url)
        self.execute("SELECT pg_reload_conf()")
        _wait_for(lambda: self.execute(f"SHOW {name}") == value, f"{name} to change")

    def copy_from(self, primary: "PostgresNode") -> None:
        """Replace this server's data with a copy of the primary's."""
        self.wipe()
        program = Path(find("postgres")).resolve().with_name("pg_basebackup")
        options = ["--dbname", primary.url, "--pgdata", self.data, "--checkpoint=fast", "--no-sync"]
        if self._spawn(program, *options, **unprivileged(self.directory)).wait():
            raise RuntimeError(self.log.read_text())
        # The copy names the primary's port. The last value of a setting is the one that counts.
        with (self.data / "postgresql.conf").open("a") as config:
            config.write(self._config)

    def start_as_standby_of(self, primary: "PostgresNode") -> None:
        """Start read-only, and follow the primary."""
        source = f"host={HOST} port={primary.port} user=postgres"
        (self.data / "postgresql.auto.conf").write_text(f"primary_conninfo = '{source}'\n")
        (self.data / "standby.signal").touch()
        self.start()


class PostgresPair:
    """A PostgreSQL primary with a synchronous standby. Each server keeps its address for good.

    `primary` and `standby` change places at each promotion. As with the usual failover managers,
    a new primary commits alone until the other server has come back as its standby.
    """

    def __init__(self, *, fsync: bool = True, config: str = ""):
        config = f"wal_retrieve_retry_interval = 100ms\nwal_keep_size = 256MB\n{config}"
        self.nodes = [PostgresNode(fsync=fsync, config=config) for _ in range(2)]
        self.primary, self.standby = self.nodes
        self.url = self.url_of("postgres")
        self.promoted_at = None  # When the latest promotion was over, on the monotonic clock.

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.close()

    def start(self):
        self.primary.start()
        self.rejoin()
        return self

    def close(self) -> None:
        for node in self.nodes:
            node.close()

    def url_of(self, database: str) -> str:
        """Return a URL with both hosts, the first primary first, and no options."""
        hosts = ",".join(f"{HOST}:{node.port}" for node in self.nodes)
        return f"postgresql://postgres@{hosts}/{database}"

    def create_database(self) -> str:
        """Create an empty database, and return its URL with both hosts."""
        return self.url_of(_database_in(self.primary.create_database()))

    def drop_database(self, url: str) -> None:
        self.primary.drop_database(url)

    def execute(self, sql: str, url: str | None = None) -> str:
        """Run SQL on the present primary, in the database that `url` names."""
        database = _database_in(url or self.url)
        return self.primary.execute(sql, f"{self.primary.url.rpartition('/')[0]}/{database}")

    def fail_over(self) -> None:
        """Kill the primary and promote the standby. `rejoin` brings the old primary back."""
        self.primary.kill()
        self.promote()

    def demote_in_place(self) -> None:
        """Make the primary read-only with its connections still open, and promote the standby.

        A commit that was under way hangs, since no standby confirms it. `rejoin` ends that.
        """
        self.primary.set("default_transaction_read_only", "on")
        self.promote()

    def freeze_and_promote(self) -> None:
        """Stop the primary's processes where they are, and promote the standby.

        As when a machine hangs, no connection is closed and none is answered. `rejoin` ends that.
        """
        postmaster = psutil.Process(self.primary.process.pid)
        postmaster.suspend()
        for child in postmaster.children():
            with contextlib.suppress(psutil.NoSuchProcess):
                child.suspend()
        self.promote()

    def switch_over(self, *, read_only_seconds: float = 0) -> None:
        """Swap the roles as planned maintenance does, with the old primary back before the new.

        For `read_only_seconds` both servers take connections, and neither takes a write.
        """
        # A shutdown in good order sends the standby everything, so no new copy is needed.
        self.primary.stop()
        self.primary.start_as_standby_of(self.standby)
        time.sleep(read_only_seconds)
        self.promote()
        self._commit_synchronously()

    def promote(self) -> None:
        """Promote the standby, and return once it takes writes. The old primary is left alone."""
        if self.standby.execute("SELECT pg_promote(wait_seconds => 120)") != "t":
            raise RuntimeError(f"The standby was not promoted:\n{self.standby.log.read_text()}")
        self.promoted_at = time.monotonic()
        self.primary, self.standby = self.standby, self.primary

    def rejoin(self) -> None:
        """Bring the other server back on its old address, read-only, as the synchronous standby."""
        self.standby.copy_from(self.primary)
        self.standby.start_as_standby_of(self.primary)
        self._commit_synchronously()

    def wait_for_standby(self) -> None:
        """Return once the standby has all that was committed, and confirms every new commit."""
        position = self.primary.execute("SELECT pg_current_wal_flush_lsn()")
        caught_up = f"sync_state = 'sync' AND flush_lsn >= '{position}'"
        _wait_for(lambda: self._standby_is(caught_up), "the standby to catch up")

    def _commit_synchronously(self) -> None:
        _wait_for(lambda: self._standby_is("state = 'streaming'"), "the standby to connect")
        self.primary.set("synchronous_standby_names", "*")
        self.wait_for_standby()

    def _standby_is(self, condition: str) -> bool:
        return bool(self.primary.execute(f"SELECT 1 FROM pg_stat_replication WHERE {condition}"))


class NatsNode(Nats):
    """One server of a NATS cluster. `route_ports` has every server's, its own among them."""

    def __init__(self, number: int, route_ports: list[int], *, config: str = ""):
        self.name = f"node-{number}"
        self._monitor_port = free_port()
        routes = ", ".join(f'"nats://{HOST}:{port}"' for port in route_ports)
        super().__init__(
            config=f'server_name: "{self.name}"\nhttp: "{HOST}:{self._monitor_port}"\n'
            f'cluster {{ name: "test", listen: "{HOST}:{route_ports[number]}", '
            f"routes: [{routes}] }}\n{config}"
        )

    def report(self, path: str) -> dict:
        """Return a page of the server's monitoring, or nothing if it is down."""
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with opener.open(f"http://{HOST}:{self._monitor_port}/{path}", timeout=5) as response:
                return json.load(response)
        except OSError:
            return {}

    def streams(self) -> dict[str, dict]:
        """Return what this server knows of each stream of which it has a replica, by name."""
        accounts = self.report("jsz?accounts=true&streams=true&consumers=true&config=true")
        return {
            stream["name"]: stream
            for account in accounts.get("account_details", ())
            for stream in account.get("stream_detail", ())
        }

    def groups(self) -> dict[str, dict]:
        """Return this server's view of the cluster, its streams and their durable consumers.

        Each is a group of servers with a `leader`, and with the others as its `replicas`.
        """
        groups = {"the cluster": self.report("jsz").get("meta_cluster", {})}
        for name, stream in self.streams().items():
            groups[name] = stream.get("cluster", {})
            for consumer in stream.get("consumer_detail", ()):
                if consumer.get("config", {}).get("durable_name"):
                    groups[f"{name}.{consumer['name']}"] = consumer.get("cluster", {})
        return groups


class NatsCluster:
    """Three NATS servers with JetStream. Kill one with `node.kill()`, and `revive` it."""

    def __init__(self, *, config: str = ""):
        route_ports = [free_port() for _ in range(3)]
        self.nodes = [NatsNode(number, route_ports, config=config) for number in range(3)]
        self.url = "nats://" + ",".join(f"{HOST}:{node.port}" for node in self.nodes)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.close()

    def start(self):
        """Start every server that is down, and return once all are up to date."""
        for node in self.nodes:
            node.start()
        for node in self.nodes:
            self.revive(node)
        # A stream can be placed only on servers that the leader has heard from.
        _wait_for(self._leader_knows_every_server, "the NATS servers to find each other")
        return self

    def close(self) -> None:
        for node in self.nodes:
            node.close()

    def revive(self, node: NatsNode) -> None:
        """Start a server again, and return once its streams have caught up."""
        node.start()
        _wait_for(lambda: self._has_caught_up(node), f"{node.name} to catch up")

    def leader(self) -> NatsNode:
        """Wait until the cluster has a leader, which creates streams and consumers. Return it."""
        return self._leader_of("the cluster", lambda node: node.report("jsz").get("meta_cluster"))

    def stream_leader(self, stream: str) -> NatsNode:
        """Wait until the stream has a leader, and return it."""
        return self._leader_of(stream, lambda node: node.streams().get(stream, {}).get("cluster"))

    def consumer_leader(self, stream: str, consumer: str) -> NatsNode:
        """Wait until the stream's consumer has a leader, and return it."""

        def group_of(node: NatsNode) -> dict | None:
            consumers = node.streams().get(stream, {}).get("consumer_detail", ())
            return next((one.get("cluster") for one in consumers if one["name"] == consumer), None)

        return self._leader_of(consumer, group_of)

    def _leader_of(self, what: str, group_of: Callable[[NatsNode], dict | None]) -> NatsNode:
        def leads(node: NatsNode) -> bool:
            # Only its own word counts, since the others may still name a leader that has died.
            return node.running and (group_of(node) or {}).get("leader") == node.name

        return _wait_for(lambda: next(filter(leads, self.nodes), None), f"a leader of {what}")

    def _has_caught_up(self, node: NatsNode) -> bool:
        """Return whether each group that the node is in has a leader, who finds it up to date.

        The node's `/healthz` would also wait for temporary consumers that died with it.
        """
        groups = {other.name: other.groups() for other in self.nodes if other.running}
        for name, own_view in groups[node.name].items():
            leader = own_view.get("leader")
            leaders_view = groups.get(leader, {}).get(name, {})
            if not leader or leaders_view.get("leader") != leader:
                return False
            current = [one["name"] for one in leaders_view.get("replicas", ()) if one["current"]]
            if node.name not in (leader, *current):
                return False
        return bool(groups[node.name])

    def _leader_knows_every_server(self) -> bool:
        others = self.leader().report("jsz").get("meta_cluster", {}).get("replicas", ())
        return sum(other["current"] and not other.get("offline") for other in others) == 2


def _database_in(url: str) -> str:
    return url.partition("?")[0].rpartition("/")[2]


def _wait_for(look: Callable[[], Found | None], what: str) -> Found:
    deadline = time.monotonic() + 120
    while not (found := look()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited two minutes for {what}.")
        time.sleep(0.05)
    return found
