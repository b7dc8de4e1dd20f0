"""Counting what histories break, in processes of their own, which may import another release."""

import gc
import json
import logging
import os
import subprocess
import sys
from collections import Counter
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import structlog
from hypothesis.errors import Flaky

from tests.promises.judge import Violation
from tests.promises.machine import BrokenPromise, Search, explore, fail_on_violation
from tests.promises.records import Heard, Record, Sent
from tests.promises.story import story

_ROOT = Path(__file__).parents[2]


@dataclass
class Survey:
    """What some histories held, how many broke each rule, and the shortest one that did."""

    histories: int = 0
    happened: Counter[str] = field(default_factory=Counter)
    broken: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)

    def count(self, log: list[Record], violations: list[Violation]) -> None:
        self.histories += 1
        self.happened.update(map(_name, log))
        for rule, problem in dict(reversed(violations)).items():
            self.broken[rule] += 1
            self._keep_shorter(rule, f"{problem}\n{story(log)}")

    def add(self, other: "Survey") -> None:
        self.histories += other.histories
        self.happened.update(other.happened)
        self.broken.update(other.broken)
        for rule, example in other.examples.items():
            self._keep_shorter(rule, example)

    def _keep_shorter(self, rule: str, example: str) -> None:
        self.examples[rule] = min(self.examples.get(rule, example), example, key=len)

    def report(self) -> str:
        lines = [f"== {rule}: {example}\n" for rule, example in self.examples.items()]
        lines.append(", ".join(f"{n:,} {name}" for name, n in sorted(self.happened.items())))
        lines.append(f"\n{self.histories:,} histories, and {len(self.broken)} rules broken")
        lines += (f"{count:7,}  {rule}" for rule, count in self.broken.most_common())
        return "\n".join(lines)


def survey_in_processes(search: Search, processes: int, env: Mapping[str, str]) -> Survey:
    """Share out a search among new processes, which have `env` added to their environment."""

    def run_part(number: int) -> Survey:
        share = len(range(number, search.histories, processes))
        part = replace(search, histories=share, seed=search.seed * 1000 + number)
        command = [sys.executable, "-m", __name__, json.dumps(asdict(part))]
        # The model is scripted, but no mistake may reach a real one.
        offline = {"OPENAI_BASE_URL": "http://127.0.0.1:9/v1"}
        output = subprocess.check_output(command, env={**os.environ, **env, **offline}, cwd=_ROOT)
        return Survey(**json.loads(output))

    total = Survey()
    with ThreadPoolExecutor(processes) as pool:
        for survey in pool.map(run_part, range(min(processes, search.histories))):
            total.add(survey)
    return total


def take_survey(search: Search) -> Survey:
    """Play a search in this process. One that shrinks ends at its first violation."""
    survey = Survey()

    def on_history(log: list[Record], violations: list[Violation]) -> None:
        survey.count(log, violations)
        if search.shrinks:
            fail_on_violation(log, violations)

    try:
        explore(search, on_history)
    except (BrokenPromise, Flaky):  # Whether a history breaks a rule may depend on a race.
        if not survey.broken:
            raise
    return survey


def print_survey(search: Search) -> None:
    """Print a search's survey as JSON, and nothing else, for the process that started this one."""
    with redirect_stdout(sys.stderr):  # Hypothesis prints a warning when shrinking is slow.
        survey = take_survey(search)
    print(json.dumps(vars(survey)))


def _name(record: Record) -> str:
    match record:
        case Sent(command):
            return command
        case Heard(event):
            return event
    return type(record).__name__


if __name__ == "__main__":
    # The tools fail on purpose, and the worker would say so each time.
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.CRITICAL))
    gc.freeze()
    gc.set_threshold(20_000)
    print_survey(Search(**json.loads(sys.argv[1])))
