"""The long form of the state machine: `python -m tests.promises --help`."""

import argparse
import os
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from tests.promises.machine import Search
from tests.promises.survey import survey_in_processes
from tests.support.servers import Postgres
from tests.upgrade import releases


def main() -> int:
    parser = argparse.ArgumentParser(description="Search generated histories for a broken promise.")
    add = parser.add_argument
    add("--histories", type=int, default=2000)
    add("--steps", type=int, default=Search.steps, help="the most in one history")
    add("--database", choices=["sqlite", "postgres"], default="sqlite")
    add("--seed", type=int, default=1)
    add("--processes", type=int, default=1)
    add("--release", choices=releases.COMMITS, help="search this, in place of the checkout")
    add("--survey", action="store_true", help="count all violations, and shrink none")
    options = parser.parse_args()

    with ExitStack() as stack:
        postgres, env = None, {}
        if options.database == "postgres":
            postgres = stack.enter_context(Postgres(fsync=False)).url
        if options.release:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            env = releases.install(options.release, folder).env
        search = Search(
            histories=options.histories,
            steps=options.steps,
            seed=options.seed,
            postgres=postgres,
            shrinks=not options.survey,
        )
        began, cpu_before = time.monotonic(), _cpu_seconds()
        survey = survey_in_processes(search, options.processes, env)
        seconds, cpu = time.monotonic() - began, _cpu_seconds() - cpu_before
    print(survey.report())
    print(f"{seconds:.0f} s, with {cpu / survey.histories:.2f} s of Python's CPU for a history")
    return 1 if survey.broken else 0


def _cpu_seconds() -> float:
    return os.times().children_user + os.times().children_system


if __name__ == "__main__":
    sys.exit(main())
