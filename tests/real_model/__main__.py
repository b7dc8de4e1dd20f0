"""`make real-model`: real workers, the openai client and a real model, on both APIs.

The checks are of runkeel, and decide the exit status. The evaluation of the examples is of the
model, and is only reported.
"""

import argparse
import asyncio
import os
import subprocess
import sys
import tempfile
from importlib.resources import files

from runkeel import Client
from runkeel_examples import EXAMPLES
from tests.real_model.llama import CONTEXT, NAME, Llama
from tests.real_model.local import MAX_SECONDS
from tests.real_model.streams import STREAM_CHECKS
from tests.support.programs import TOOLS
from tests.support.workers import ROOT, RUNKEEL, Worker

AGENTS = "tests.real_model.agents"
APIS = ("chat", "responses")
REPORTS = TOOLS / "real-model"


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
    *STREAM_CHECKS,
)


async def check(worker, database_url, checks) -> bool:
    results = []
    async with Client(database_url=database_url) as client:
        for each in checks:
            run, passed = await each(client, worker)
            results.append(passed)
            outcome = f"{run.error.code}: {run.error.message}" if run.error else repr(run.output)
            print(f"{'pass' if passed else 'FAIL'}  {each.__name__.replace('_', ' ')}")
            print(f"      {run.usage.steps} steps, {run.usage.retries} retries: {outcome}")
    return all(results)


def evaluate(example, api, env) -> bool:
    """Run an example's cases, and return whether they ran, whatever the model scored."""
    cases = files("runkeel_examples") / f"{example}_cases.yaml"
    report = REPORTS / f"{example}-{api}.json"
    REPORTS.mkdir(parents=True, exist_ok=True)
    report.unlink(missing_ok=True)
    options = ("--jobs", "1", "--timeout", str(MAX_SECONDS), "--report", report)
    subprocess.run([*RUNKEEL, "eval", f"tests.real_model.{example}", cases, *options], env=env)
    return report.exists()


def parse_options():
    parser = argparse.ArgumentParser(prog="make real-model", description=__doc__)
    parser.add_argument(
        "--api", choices=APIS, help="by default both for the checks, and chat for the evaluation"
    )
    parser.add_argument("--threads", type=int, default=1, help="for the model (default 1)")
    parser.add_argument("--only", choices=("checks", "streams", "eval"), help="only this part")
    parser.add_argument(
        "--example", choices=EXAMPLES, action="append", help="evaluate only this; may be repeated"
    )
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    sys.stdout.reconfigure(line_buffering=True)
    for name in [name for name in os.environ if name.startswith(("RUNKEEL_", "OPENAI_", "OTEL_"))]:
        del os.environ[name]  # No setting of the developer's own may send this elsewhere.
    passed = True
    with Llama(options.threads) as llama, tempfile.TemporaryDirectory() as folder:
        if options.only != "eval":
            checks = STREAM_CHECKS if options.only == "streams" else CHECKS
            for api in [options.api] if options.api else APIS:
                print(f"\nChecks with {NAME} on llama.cpp, api={api}")
                url = f"sqlite:///{folder}/{api}.db"
                settings = {"model_url": llama.url, "database_url": url}
                with Worker(AGENTS, env={"REAL_MODEL_API": api}, **settings) as worker:
                    passed &= asyncio.run(check(worker, url, checks))
        if options.only in (None, "eval"):
            api = options.api or "chat"
            env = {**os.environ, "OPENAI_BASE_URL": llama.url, "REAL_MODEL_API": api}
            for example in options.example or EXAMPLES:
                print(f"\nEvaluation of {example} with {NAME} on llama.cpp, api={api}")
                passed &= evaluate(example, api, env | {"PYTHONPATH": str(ROOT)})
            print(f"\nThe reports are in {REPORTS}.")
        print(f"The model used {llama.cpu_seconds / 60:.1f} minutes of processor time.")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
