"""A worker that is killed in the middle of a reply, as its readers see it."""

import asyncio
import json
import os
import re
from contextlib import asynccontextmanager
from decimal import Decimal

from tests.crash import streams
from tests.crash.cluster import Cluster
from tests.crash.plans import AMPLE_CAP, TOKEN, Plan
from tests.crash.provider import SILENT_AFTER
from tests.support.programs import NODE_MODULES, find
from tests.support.workers import PATIENCE, ROOT, eventually


async def kill_in_mid_reply(cluster, has_partial_text):
    """Return the evidence of a run whose first worker dies once its readers have some text."""
    cluster.provider.falls_silent.add("run")
    victim = cluster.start_worker()
    cluster.submit(Plan("run", cap=AMPLE_CAP, streams=True).then("mail"))
    await eventually(has_partial_text)
    victim.kill()
    cluster.start_worker()
    return await cluster.verify()


@asynccontextmanager
async def the_guides_reader(cluster, folder):
    """Run the Node.js reader of the docs. Yields a list that fills with each text it shows."""
    guide = (ROOT / "docs/how-to/stream-replies.md").read_text()
    (folder / "read.mjs").write_text(re.search(r'```js title="read.mjs"\n(.*?)```', guide, re.S)[1])
    (folder / "node_modules").symlink_to(NODE_MODULES)
    env = {
        f"RUNKEEL_{name.upper()}": cluster.settings[name] for name in ("broker_url", "namespace")
    }
    node = await asyncio.create_subprocess_exec(
        *(find("node"), "read.mjs", TOKEN, "run"),
        cwd=folder,
        env=os.environ | env,
        stdout=asyncio.subprocess.PIPE,
    )
    shown = []

    async def read():
        async for line in node.stdout:
            shown.append(json.loads(line))

    reading = asyncio.create_task(read())
    try:
        await eventually(lambda: shown)
        yield shown
        await asyncio.wait_for(reading, PATIENCE)
    finally:
        if not reading.done():
            node.kill()
        await node.wait()


async def test_stock_clients_end_with_the_final_text_and_the_cost_covers_the_bill(
    cluster, tmp_path
):
    def text_of(attempt):
        data = [json.loads(body)["data"] for body in bodies]
        return "".join(each["text"] for each in data if each.get("attempt") == attempt)

    async with (
        cluster.caller.live(TOKEN) as bodies,
        the_guides_reader(cluster, tmp_path) as shown,
    ):
        evidence = await kill_in_mid_reply(cluster, lambda: len(shown[-1]) == SILENT_AFTER)
        cut_off, final = cluster.provider.answers["run"]
        await eventually(lambda: text_of(2) == final)

    result = evidence.results["run"]
    assert text_of(1) == cut_off[:SILENT_AFTER] != final[:SILENT_AFTER]
    assert all(cut_off.startswith(text) or final.startswith(text) for text in shown)
    assert shown[-1] == result["output"] == final
    # The lost call is charged its reservation, which guesses the prompt's size from above.
    cost, billed = Decimal(result["usage"]["cost_usd"]), evidence.bill["run"]
    assert result["usage"]["estimated"]
    assert billed <= cost < 2 * billed


async def test_with_no_broker_a_reader_in_another_process_does_too(tmp_path):
    async with Cluster(f"sqlite:///{tmp_path / 'runkeel.db'}", None, "runkeel") as cluster:
        async with streams.following(cluster) as viewings:
            await kill_in_mid_reply(
                cluster, lambda: viewings and len(viewings["run"].text) == SILENT_AFTER
            )
        cut_off, final = cluster.provider.answers["run"]

    assert (viewings["run"].replaced, viewings["run"].text) == ([cut_off[:SILENT_AFTER]], final)
