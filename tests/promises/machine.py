"""The state machine: the steps of which Hypothesis makes histories, and how they are judged.

What it draws never depends on what the worker did, because runs that go side by side may end in
either order. So a seed always gives the same steps, and no rule has a precondition.
"""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import timedelta

import uvloop
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from tests.promises import designs
from tests.promises.designs import ANNEX, DESK, answers, mishaps, one_of, picks, requests, sometimes
from tests.promises.even_draws import even_draws
from tests.promises.history import History
from tests.promises.judge import Violation, judge
from tests.promises.people import People
from tests.promises.records import Record
from tests.promises.stage import Stage
from tests.promises.story import story

OnHistory = Callable[[list[Record], list[Violation]], None]


@dataclass(frozen=True, kw_only=True)
class Search:
    """How many histories to play, and where.

    Args:
        postgres: The URL of a server to make databases on. With None they are SQLite files.
        shrinks: Whether a history on which `on_history` raises is made as short as can be.
    """

    histories: int
    seed: int
    steps: int = 8
    postgres: str | None = None
    shrinks: bool = False


class Promises(RuleBasedStateMachine):
    """One history: a deployment, a first request, some steps, and answers to all that waits."""

    def __init__(self, runner: asyncio.Runner, stage: Stage, on_history: OnHistory) -> None:
        super().__init__()
        self._runner, self._stage, self._on_history = runner, stage, on_history
        self._people = People(stage)
        self._has_begun = False

    def _play(self, step, mishap=None) -> None:
        self._runner.run(self._people.play(step, mishap))

    @initialize(design=designs.designs, tenant=designs.tenants, request=requests, mishap=mishaps)
    def begin(self, design, tenant, request, mishap):
        self._runner.run(self._stage.begin(design, tenant))
        self._has_begun = True
        self.request(request, mishap)

    @rule(request=requests, mishap=mishaps)
    def request(self, request, mishap):
        self._play(self._people.request(request), mishap)

    @rule(request=requests)
    def take_a_turn(self, request):
        self._play(self._people.request(replace(request, in_session=True)))

    @rule(first=requests, second=requests, on_busy=designs.second_messages, is_late=sometimes)
    def take_two_turns(self, first, second, on_busy, is_late):
        """Without this, a request seldom finds its session busy."""
        self.take_a_turn(first)
        self.take_a_turn(replace(second, on_busy=on_busy, is_late=is_late))

    @rule(answer=answers, pick=picks, mishap=mishaps)
    def answer(self, answer, pick, mishap):
        self._play(self._people.answer(answer, pick), mishap)

    @rule(answer=answers)
    def answer_at_once(self, answer):
        """This doubles the odds of an answer, without which few histories get far."""
        self._play(self._people.answer(answer, 0))

    @rule(answer=answers, pick=picks)
    def decide_late(self, answer, pick):
        self._play(self._people.decide_late(answer, pick))

    @rule(pick=picks, mishap=mishaps)
    def complete(self, pick, mishap):
        self._play(self._people.complete(pick), mishap)

    @rule(pick=picks)
    def repeat_a_command(self, pick):
        self._play(self._people.repeat(pick))

    @rule(pick=picks, mishap=mishaps)
    def retry(self, pick, mishap):
        self._play(self._people.retry(pick), mishap)

    @rule(pick=picks)
    def cancel(self, pick):
        self._play(self._people.cancel(pick))

    @rule(by=one_of("run_id", "run_id", "data_subject", "session_id"), pick=picks)
    def erase(self, by, pick):
        self._play(self._people.erase(by, pick))

    @rule(tool=one_of(*designs.TOOLS), hooks=designs.hooks, keeps_annex=one_of(True, True, False))
    def deploy(self, tool, hooks, keeps_annex):
        design = self._stage.design.with_hooks(tool, hooks)
        agents = (DESK, ANNEX) if keeps_annex else (DESK,)
        self._play(self._stage.deploy(replace(design, agents=agents)))

    @rule(versions=designs.versions, request=requests, answer=answers)
    def roll_out(self, versions, request, answer):
        """A version shows only in a run that was open at the deploy, or in a later turn."""
        self._play(self._stage.deploy(replace(self._stage.design, versions=versions)))
        self.answer_at_once(answer)
        self.take_a_turn(request)

    @rule(
        duration=one_of(timedelta(hours=2), timedelta(days=2), timedelta(days=20)), mishap=mishaps
    )
    def pass_time(self, duration, mishap):
        self._play(self._stage.pass_time(duration), mishap)

    @rule(change=one_of("pause", "remove"), missed=one_of("latest", "latest", "skip"))
    def reschedule(self, change, missed):
        self._play(self._people.reschedule(change, missed))
        self._play(self._stage.pass_time(timedelta(hours=2)))

    @rule(name=one_of(None, DESK, designs.CHILD, *designs.TOOLS), answer=answers, request=requests)
    def pause(self, name, answer, request):
        """An answer and a request follow, so that the pause has something to hold back."""
        self._play(self._people.pause(name))
        self.answer_at_once(answer)
        self.request(request, None)

    @rule(pick=picks, mishap=mishaps)
    def resume(self, pick, mishap):
        self._play(self._people.resume(pick), mishap)

    @rule()
    def let_slow_threads_end(self):
        self._play(self._stage.wake_slow_threads(go_on=True))

    def teardown(self):
        if not self._has_begun:
            return
        log = self._stage.world.log
        self._runner.run(self._people.wind_down())
        self._runner.run(self._people.try_a_what_if())
        if History(log).open_runs:  # They would disturb the next history.
            self._runner.run(self._stage.close())
        self._on_history(log, judge(log))


class BrokenPromise(AssertionError):
    """A history breaks a rule of the judge."""


def fail_on_violation(log: list[Record], violations: list[Violation]) -> None:
    if violations:
        broken = "\n".join(f"{name}: {problem}" for name, problem in violations)
        raise BrokenPromise(f"{broken}\n\n{story(log)}")


def explore(search: Search, on_history: OnHistory = fail_on_violation) -> None:
    """Play a search's histories, and give each to `on_history` with its violations."""
    options = settings(
        max_examples=search.histories,
        stateful_step_count=search.steps,
        phases=[Phase.generate, Phase.shrink] if search.shrinks else [Phase.generate],
        backend=even_draws(search.seed),
        database=None,
        deadline=None,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    stage = Stage(search.postgres)
    with asyncio.Runner(loop_factory=uvloop.new_event_loop) as runner:
        try:
            new_machine = seed(search.seed)(lambda: Promises(runner, stage, on_history))
            run_state_machine_as_test(new_machine, settings=options)
        finally:
            runner.run(stage.close())
