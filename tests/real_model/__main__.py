"""`make real-model`: real workers, the openai client and a real model, on both APIs.

The checks are of runkeel, and decide the exit status. The evaluation is of the model, and is
only reported.
"""

import argparse
import asyncio
import os
import subprocess
import sys
import tempfile
from importlib.resources import files
from pathlib import Path

from runkeel import Client
from tests.real_model.llama import CONTEXT, NAME, Llama
from tests.support.workers import RUNKEEL, Worker


async def reads_a_card(client, worker):
    run = await client.run("workshop", "What is the status of card TW-A-01?")
    return run, run.status == "completed" and run.usage.tool_calls > 0 and not run.usage.estimated


async def pauses_restarts_and_closes_the_card_once(client, worker):
    async with client.events() as events:
        run_id = await client.submit("workshop", "Close card TW-A-02.")
        async for event in events:
            if event.subject == run_id and event.name == "run.finished":
                break
            if event.subject == run_id and event.name == "approval.requested":
                worker.kill()
                worker.start()
                await client.approve(run_id, event.data["approval_id"], by="real-model")
    run = await client.result(run_id)
    done = [effect.tool for effect in run.effects if effect.outcome == "done"]
    return run, run.status == "completed" and done == ["close_card"]


async def gives_a_typed_answer(client, worker):
    run = await client.run("typed", "Card TW-A-02 was inspected today.")
    return run, run.status == "completed"


async def stops_at_the_output_cap_and_knows_it(client, worker):
    run = await client.run("capped", "Write a long story about a lighthouse.")
    return run, run.usage.output_tokens == 16 and run.error and run.error.code == "invalid_output"


async def names_a_prompt_that_is_too_long(client, worker):
    run = await client.run("capped", "one two " * CONTEXT)
    return run, run.error and run.error.code == "context_overflow"


CHECKS = (
    reads_a_card,
    pauses_restarts_and_closes_the_card_once,
    gives_a_typed_answer,
    stops_at_the_output_cap_and_knows_it,
    names_a_prompt_that_is_too_long,
)


async def check(worker, database_url) -> bool:
    results = []
    async with Client(database_url=database_url) as client:
        for each in CHECKS:
            run, passed = await each(client, worker)
            results.append(passed)
            outcome = f"{run.error.code}: {run.error.message}" if run.error else repr(run.output)
            print(f"{'pass' if passed else 'FAIL'}  {each.__name__.replace('_', ' ')}")
            print(f"      {run.usage.steps} steps, {run.usage.retries} retries: {outcome}")
    return all(results)


def evaluate(env, report) -> bool:
    """Whether the evaluation ran, whatever the model scored."""
    cases = files("runkeel_examples") / "workshop_cases.yaml"
    options = ("--jobs", "1", "--timeout", "3600", "--report", report)
    subprocess.run([*RUNKEEL, "eval", "tests.real_model.workshop", cases, *options], env=env)
    return report.exists()


def main() -> int:
    parser = argparse.ArgumentParser(prog="make real-model", description=__doc__)
    parser.add_argument("--api", choices=("chat", "responses"), help="only this API")
    parser.add_argument("--threads", type=int, default=2, help="for the model (default 2)")
    parser.add_argument("--only", choices=("checks", "eval"), help="only this part")
    options = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    for name in [name for name in os.environ if name.startswith(("RUNKEEL_", "OPENAI_", "OTEL_"))]:
        del os.environ[name]  # No setting of the developer's own may send this elsewhere.
    passed = True
    with Llama(options.threads) as llama, tempfile.TemporaryDirectory() as folder:
        for api in [options.api] if options.api else ["chat", "responses"]:
            print(f"\n{NAME} on llama.cpp, api={api}")
            url = f"sqlite:///{folder}/{api}.db"
            env = {"REAL_MODEL_API": api}
            worker = Worker(
                "tests.real_model.agents", model_url=llama.url, database_url=url, env=env
            )
            if options.only != "eval":
                with worker:
                    passed &= asyncio.run(check(worker, url))
            if options.only != "checks":
                passed &= evaluate(worker.env, Path(folder, f"{api}.json"))
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
