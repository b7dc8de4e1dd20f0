"""Real servers on free loopback ports. `config` is added to a server's own configuration file."""

import os
import pwd
import shutil
import signal
import subprocess
import uuid
from pathlib import Path

from tests.support.kafka_mock import KafkaMock
from tests.support.network import HOST, Proxy, free_port
from tests.support.programs import find
from tests.support.server import Server

__all__ = [
    "KafkaMock",
    "Nats",
    "Nginx",
    "PgBouncer",
    "Postgres",
    "Proxy",
    "RabbitMQ",
    "Redis",
    "Server",
    "free_port",
]


def unprivileged(directory: Path) -> dict:
    """Return `Popen` options for a program that refuses to run as root, and give it `directory`."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    shutil.chown(directory, nobody.pw_uid, nobody.pw_gid)
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


class Postgres(Server):
    """A PostgreSQL cluster, which gives each test a database of its own."""

    # SIGTERM would wait for every client to leave.
    stop_signal = signal.SIGINT

    def __init__(self, *, fsync: bool = True, config: str = ""):
        super().__init__()
        self.url = f"postgresql://postgres@{HOST}:{self.port}/postgres"
        self._config = (
            f"listen_addresses = '{HOST}'\nport = {self.port}\nunix_socket_directories = ''\n"
            f"max_connections = 300\nfsync = {'on' if fsync else 'off'}\n{config}\n"
        )

    def create_database(self, copy_of: str | None = None) -> str:
        """Return the URL of a new database. It is blank, or a copy of the one at another URL."""
        name = f"test_{uuid.uuid4().hex[:12]}"
        template = copy_of.rpartition("/")[2] if copy_of else "DEFAULT"
        self.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return f"postgresql://postgres@{HOST}:{self.port}/{name}"

    def drop_database(self, url: str):
        self.execute(f"DROP DATABASE IF EXISTS {url.rpartition('/')[2]} WITH (FORCE)")

    def execute(self, sql: str, url: str | None = None) -> str:
        """Run SQL through psql and return its rows, one a line, with `|` between columns."""
        # Debian's psql on PATH is a Perl wrapper that takes longer than the statement.
        psql = Path(find("postgres")).resolve().with_name("psql")
        command = [psql, "--no-psqlrc", "-qAt", "-c", sql, url or self.url]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stderr)
        return done.stdout.strip()

    def _launch(self):
        user = unprivileged(self.directory)
        if not self.data.exists():
            options = ["-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]
            if self._spawn(find("initdb"), "-D", self.data, *options, **user).wait():
                raise RuntimeError(self.log.read_text())
            with (self.data / "postgresql.conf").open("a") as config:
                config.write(self._config)
        # After a kill, a child that init has yet to reap can make the old lock look alive.
        (self.data / "postmaster.pid").unlink(missing_ok=True)
        return self._spawn(find("postgres"), "-D", self.data, **user)

    def _answers(self):
        try:
            return "ready" in (self.data / "postmaster.pid").read_text().split()
        except FileNotFoundError:
            return False

    def close(self):
        # An immediate shutdown, unlike SIGKILL, gives back the shared memory.
        self.stop_signal = signal.SIGQUIT
        self.stop()
        super().close()


class Nginx(Server):
    """nginx as one process. Set `config`, the inside of its `http` block, before it starts."""

    config = ""

    def _launch(self):
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        folders = "".join(f"{kind}_temp_path {kind};\n" for kind in kinds)
        (self.directory / "nginx.conf").write_text(
            "daemon off;\nmaster_process off;\npid nginx.pid;\nerror_log stderr;\nevents {}\n"
            f"http {{\naccess_log off;\n{folders}{self.config}}}\n"
        )
        options = ("-p", self.directory, "-c", "nginx.conf", "-e", "stderr")
        return self._spawn(find("nginx"), *options, **unprivileged(self.directory))


class PgBouncer(Server):
    """PgBouncer in transaction mode, which rotates its server connections so that none is kept."""

    def __init__(self, postgres: Postgres, *, size: int = 4):
        super().__init__()
        self._postgres = postgres
        (self.directory / "users").write_text('"postgres" ""\n')
        (self.directory / "pgbouncer.ini").write_text(
            f"[databases]\n* = host={HOST} port={postgres.port}\n"
            f"[pgbouncer]\nlisten_addr = {HOST}\nlisten_port = {self.port}\nunix_socket_dir =\n"
            f"auth_type = trust\nauth_file = users\nmax_client_conn = 200\n"
            f"pool_mode = transaction\ndefault_pool_size = {size}\nserver_round_robin = 1\n"
        )

    def through(self, url: str) -> str:
        """Return the URL that reaches the same database through this pooler."""
        return url.replace(f":{self._postgres.port}/", f":{self.port}/")

    def _launch(self):
        return self._spawn(find("pgbouncer"), "pgbouncer.ini", **unprivileged(self.directory))


class Nats(Server):
    """A NATS server with JetStream."""

    def __init__(self, *, config: str = ""):
        super().__init__()
        self.url = f"nats://{HOST}:{self.port}"
        (self.directory / "nats.conf").write_text(
            f'listen: "{HOST}:{self.port}"\njetstream {{ store_dir: "{self.data}" }}\n{config}\n'
        )

    def _launch(self):
        return self._spawn(find("nats-server"), "--config", "nats.conf")

    def _answers(self):
        return (self._exchange(b"") or b"").startswith(b"INFO")


class Redis(Server):
    """A Redis server that syncs every write to disk."""

    def __init__(self, *, config: str = ""):
        super().__init__()
        self.url = f"redis://{HOST}:{self.port}"
        (self.directory / "redis.conf").write_text(
            f'bind {HOST}\nport {self.port}\ndir "{self.data}"\nsave ""\n'
            f"appendonly yes\nappendfsync always\n{config}\n"
        )

    def _launch(self):
        self.data.mkdir(exist_ok=True)
        return self._spawn(find("redis-server"), self.directory / "redis.conf")

    def _answers(self):
        return (self._exchange(b"PING\r\n") or b"").startswith((b"+PONG", b"-NOAUTH"))


class RabbitMQ(Server):
    """A RabbitMQ node with no plugins, and an Erlang port mapper of its own."""

    def __init__(self, *, config: str = ""):
        super().__init__()
        self.url = f"amqp://guest:guest@{HOST}:{self.port}/"
        self._epmd = None
        self._epmd_port, self._distribution_port = free_port(), free_port()
        (self.directory / "plugins").write_text("[].\n")
        (self.directory / "rabbitmq.conf").write_text(
            f"listeners.tcp.1 = {HOST}:{self.port}\n{config}\n"
        )

    def _launch(self):
        # Left to itself Erlang starts a port mapper that outlives it and listens everywhere.
        if self._epmd is None:
            self._epmd = self._spawn(find("epmd"), "-address", HOST, "-port", self._epmd_port)
        server = Path(find("rabbitmq-server"))
        env = {
            "PATH": f"{server.parent}{os.pathsep}{os.environ['PATH']}",
            "HOME": self.directory,
            "LANG": "C.UTF-8",
            "ERL_EPMD_ADDRESS": HOST,
            "ERL_EPMD_PORT": self._epmd_port,
            "RABBITMQ_NODENAME": f"test{self.port}@localhost",
            "RABBITMQ_DIST_PORT": self._distribution_port,
            "RABBITMQ_CONF_ENV_FILE": self.directory / "absent",
            "RABBITMQ_ADVANCED_CONFIG_FILE": self.directory / "absent.config",
            "RABBITMQ_CONFIG_FILE": self.directory / "rabbitmq.conf",
            "RABBITMQ_ENABLED_PLUGINS_FILE": self.directory / "plugins",
            "RABBITMQ_MNESIA_BASE": self.data,
            "RABBITMQ_LOG_BASE": self.directory,
            "RABBITMQ_LOGS": "-",
            # Erlang's schedulers spin while idle, which starves the tests on a small machine.
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "+sbwt none +sbwtdcpu none +sbwtdio none "
            "+stbt u -start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
        }
        return self._spawn(server, env={name: str(value) for name, value in env.items()})

    def _answers(self):
        return bool(self._exchange(b"AMQP\x00\x00\x09\x01"))

    def close(self):
        super().close()
        if self._epmd is not None:
            self._epmd.kill()
            self._epmd.wait()
