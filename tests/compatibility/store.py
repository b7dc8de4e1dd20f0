"""`python -m tests.compatibility.store` stores this version's databases, for later ones to open."""

import argparse
import asyncio
import json
import sys
import tempfile
from contextlib import nullcontext
from datetime import UTC, datetime, timedelta
from importlib.metadata import version
from unittest.mock import patch

from runkeel.testing import Harness, ScriptedModel
from tests.compatibility import program
from tests.compatibility.databases import STORED, dump, engine_of
from tests.compatibility.waits_recording import record_waits
from tests.support.servers import Postgres
from tests.support.workers import eventually


def harness_on(url: str, world: program.World) -> Harness:
    given = {"tenants": program.tenants, "lifespan": lambda: nullcontext(world)}
    return Harness(program.shop, ScriptedModel(world.script), database_url=url, **given)


def calls(*names: str, order: str) -> list:
    return [[name, {"order": order}] for name in names]


FINISHED = [*calls("refund", order="F"), ["write_file", {"path": "a.md", "content": "café"}]]


async def record(url: str) -> str:
    """Bring runs into every state that 0.1.0 could store, and return the database as SQL."""
    world = program.World()
    async with harness_on(url, world) as harness:
        run = harness.run
        finished = await harness.approve(await run(FINISHED, run_id="finished"), by="lead")
        await run(calls("mail", order="L"), run_id="failed", limits={"max_steps": 1})
        await run([["remember", {"city": "Oslo"}]], run_id="turn-1", session_id="s")
        question = await run([["ask", {"question": "When?"}]], run_id="turn-2", session_id="s")
        await run([], run_id="turn-3", session_id="s")
        gated = await run(calls("mail", "refund", order="G"), run_id="gated")
        task = json.dumps(calls("refund", order="C"))
        parent = await run([["clerk", {"task": task}]], run_id="parent")
        await run([], run_id="delayed", not_before=datetime.now(UTC) + timedelta(minutes=30))

        # The database is read while these are in flight, which is how a crash would leave it.
        world.frozen = True
        await harness.client.submit("shop", calls("look", order="M"), run_id="in-model")
        await harness.client.submit("shop", calls("mail", order="W"), run_id="in-write")
        await harness.client.submit("shop", calls("charge", order="I"), run_id="in-idempotent")
        await eventually(lambda: world.stuck == 3)
        notes = {
            "effects": world.effects,
            "cost_usd": finished.usage.cost_usd,
            "question_id": question.questions[0].question_id,
            "approvals": {each.run_id: each.approvals[0].approval_id for each in (gated, parent)},
        }
        return dump(url, notes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--unreleased", action="store_true", help="replace this version's files")
    folder = STORED / version("runkeel")
    if not parser.parse_args().unreleased and folder.exists():
        sys.exit(f"{folder} exists. If that version was never released, give --unreleased.")
    files = {}
    with (
        Postgres() as postgres,
        tempfile.TemporaryDirectory() as scratch,
        patch("socket.gethostname", return_value="worker"),
    ):
        for suffix, recorder in (("", record), ("-waits", record_waits)):
            for url in (f"sqlite:///{scratch}/runkeel{suffix}.db", postgres.create_database()):
                files[f"{engine_of(url)}{suffix}.sql"] = asyncio.run(recorder(url))
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
