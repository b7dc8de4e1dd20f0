"""Keeps what is needed to explain a chaos run that failed, before its servers are removed."""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.crash.forms import nodes_of
from tests.support.programs import find


def keep_logs(cluster, servers, timeline):
    """Copy the logs, the messages and the database to a new folder, and return its path."""
    folder = Path(tempfile.mkdtemp(prefix="runkeel-chaos-"))
    (folder / "faults.log").write_text("".join(f"{line}\n" for line in timeline))
    for worker in cluster.workers:
        shutil.copy(worker.log, folder / f"worker-{worker.name}log")
    for role, server in servers._asdict().items():
        for node in nodes_of(server):
            shutil.copy(node.log, folder / f"{role}-{node.port}.log")
    shutil.copy(cluster.log, folder / "effects.jsonl")
    for name, messages in (("events", cluster.events), ("commands", cluster.commands)):
        lines = (f"{json.dumps(message)}\n" for message in messages)
        (folder / f"{name}.jsonl").write_text("".join(lines))
    database = getattr(servers.database, "primary", servers.database)
    subprocess.run([find("pg_dump"), "--file", folder / "database.sql", database.url])
    return folder
