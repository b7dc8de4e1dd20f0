"""The slow service to which the `export` tool hands its jobs."""

import asyncio
import json
import random

_LOOK_SECONDS = 0.05
_LONGEST_JOB_SECONDS = 0.5  # About as long as the tool, so that either may end first.


async def complete_jobs(log, send):
    """Complete each job in the tools' log, twice, and then never again.

    The tool waits for a day, so a completion that runkeel loses shows as a lost run.
    """
    loop, unfinished_line = asyncio.get_running_loop(), b""
    with open(log, "rb") as file:
        while True:
            *lines, unfinished_line = (unfinished_line + file.read()).split(b"\n")
            for line in map(json.loads, lines):
                if line["tool"] == "export":
                    body = {"tenant": line["tenant"], "idempotency_key": line["key"]}
                    body["result"] = line["ref"]
                    seconds = random.Random(line["ref"]).uniform(0, _LONGEST_JOB_SECONDS)
                    loop.call_later(seconds, send, "complete", body, body)
            await asyncio.sleep(_LOOK_SECONDS)
