"""A peer's worker, which runs in `.venv-peers`. It writes its runs' outcomes to a file."""

import asyncio
import json
import pkgutil
import sys
from pathlib import Path

from tests.benchmarks.mail.forms import FORMS
from tests.benchmarks.mail.job import Job, MailSteps
from tests.benchmarks.peers.loop import Config, make_client


async def main(
    form: str,
    model_url: str,
    store_url: str,
    sink_url: str,
    prompts: dict[str, str],
    is_restart: bool,
    result_file: str,
) -> None:
    program = pkgutil.resolve_name(f"{__package__}.{FORMS[form].program}")
    config = Config(f"{model_url}/v1", store_url)
    async with make_client(config) as client:
        steps = MailSteps(client, config.guard, sink_url)
        outcomes = await program(Job(config, steps, prompts, is_restart))
    Path(result_file).write_text(json.dumps([outcome.name for outcome in outcomes]))


if __name__ == "__main__":
    asyncio.run(main(**json.loads(sys.argv[1])))
