"""A new kind of wait, or a new command, is one file and one registration."""

import json
import subprocess
import sys

from tests.support.workers import ROOT


def test_a_registered_wait_and_command_work_with_no_other_change():
    program = [sys.executable, "-m", "tests.integration.extending.program"]
    done = subprocess.run(program, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout.splitlines()[-1])

    assert seen["outputs"] == {
        "met": "ann has a box",
        "nudged": "nudged",
        "late": "Nobody answered in time.",
    }
    # The repeat of the first decision changed nothing, and the different ones came too late.
    assert seen["events"] == [
        ["met", "arrived"],
        ["met", "too_late"],
        ["met", "too_late"],
        ["nudged", "withdrawn"],
        ["late", "expired"],
    ]
    new_channels = {"commands.confirm", "commands.nudge", "events.delivery.expected"}
    assert new_channels <= set(seen["channels"])
