"""Which of a worker's activities may overlap, and in what order those that may not take turns."""

from contextlib import ExitStack

import pytest

from runkeel.engine.run.trials import was_frozen_by_own_code
from runkeel.engine.worker import quarantine
from runkeel.engine.worker.quarantine import Activity, CrashQuarantine

ORDINARY, WRITE, SHARED, SOLE, LAST = Activity


class Line:
    """A quarantine whose turns are joined and left by name."""

    def __init__(self):
        self._quarantine = CrashQuarantine()
        self._turns, self._exits = {}, {}

    def join(self, **activities):
        for name, activity in activities.items():
            self._exits[name] = ExitStack()
            self._turns[name] = self._exits[name].enter_context(self._quarantine.turn(activity))
            self._turns[name].start_clock()

    def leave(self, *names):
        for name in names:
            self._exits.pop(name).close()
            del self._turns[name]

    async def wait_for(self, name):
        await self._turns[name].wait()

    @property
    def begun(self):
        return {name for name, turn in self._turns.items() if turn.has_begun}


@pytest.fixture
async def line(monkeypatch):
    monkeypatch.setattr(quarantine, "_BRIEF_SECONDS", 3600)
    line = Line()
    yield line
    line.leave(*line._turns)


MAY_OVERLAP = [
    {ORDINARY},
    {ORDINARY, WRITE},
    {ORDINARY, SHARED},
    {ORDINARY, SOLE},
    {WRITE},
    {SHARED},
]


@pytest.mark.parametrize("first", Activity)
@pytest.mark.parametrize("second", Activity)
async def test_an_activity_waits_only_for_those_that_it_may_not_overlap(line, first, second):
    line.join(first=first, second=second)

    assert ("second" in line.begun) == ({first, second} in MAY_OVERLAP)
    line.leave("first")
    assert line.begun == {"second"}


async def test_new_writes_do_not_overtake_a_trial_but_reads_do(line):
    line.join(write=WRITE, trial=SHARED, later=WRITE, other_trial=SHARED, read=ORDINARY)
    assert line.begun == {"write", "read"}

    line.leave("write")
    assert line.begun == {"trial", "other_trial", "read"}


async def test_writes_go_between_the_trials_of_a_row_of_suspects(line):
    line.join(first=SOLE, second=SOLE, third=SOLE, write=WRITE, other_write=WRITE)

    line.leave("first")
    assert line.begun == {"write", "other_write"}
    line.join(later=WRITE)
    line.leave("write", "other_write")
    assert line.begun == {"second"}


async def test_a_stream_of_reads_does_not_keep_a_last_trial_waiting(line):
    line.join(earlier=SHARED, read=ORDINARY, last=LAST, later=ORDINARY)

    line.leave("earlier", "read")
    assert line.begun == {"last"}


async def test_a_trial_that_gives_up_its_place_holds_nothing_back(line):
    line.join(write=WRITE, trial=SOLE, later=WRITE)

    line.leave("trial")
    assert line.begun == {"write", "later"}


@pytest.mark.parametrize(("slow", "waiting"), [(WRITE, SHARED), (SHARED, WRITE)])
async def test_before_any_crash_a_slow_call_holds_others_up_only_briefly(
    line, monkeypatch, slow, waiting
):
    line.join(slow=slow, waiting=waiting, sole=SOLE)
    monkeypatch.setattr(quarantine, "_BRIEF_SECONDS", 0)

    await line.wait_for("waiting")
    assert line.begun == {"slow", "waiting"}


@pytest.mark.parametrize(
    ("seconds", "cpu_seconds", "expected"),
    [
        pytest.param(20, 19, True, id="computing past its lease"),
        pytest.param(20, 0.1, False, id="paused"),
        pytest.param(0.2, 0.2, False, id="merely busy"),
    ],
)
def test_a_freeze_is_told_from_a_pause(seconds, cpu_seconds, expected):
    assert was_frozen_by_own_code(seconds, cpu_seconds, lease_seconds=15) is expected
