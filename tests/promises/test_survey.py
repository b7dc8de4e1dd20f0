"""A process of the long form hands back what it found."""

import json

from hypothesis.reporting import report

from tests.promises import survey
from tests.promises.machine import Search


def test_a_warning_from_hypothesis_does_not_spoil_the_printed_survey(monkeypatch, capsys):
    def explore_with_a_warning(search, on_history):
        on_history([], [])
        report("WARNING: shrinking is slow")

    monkeypatch.setattr(survey, "explore", explore_with_a_warning)
    survey.print_survey(Search(histories=1, seed=1))

    printed = capsys.readouterr()
    assert json.loads(printed.out)["histories"] == 1
    assert "shrinking is slow" in printed.err
