"""How the command line and the console show an approval's defaults, and read an edit."""

import io

import pytest
from rich.console import Console

from runkeel import RunkeelError
from runkeel.store.summaries import WaitSummary
from runkeel_cli import inputs
from runkeel_cli.views.waits import print_card
from runkeel_console.form_fields import argument_fields

WAIT = WaitSummary(
    id="approval_1",
    topic="approval",
    tenant="default",
    run_id="r",
    agent="support",
    tool="refund",
    asked_at="2030-01-01T00:00:00Z",
    arguments={"refund": {"cents": None, "lines": [{"a/b": 1}]}, "refunded": 5, "note": ""},
    defaults=["/refund/cents", "/refund/lines/0/a~1b", "/note"],
)


def test_a_card_marks_the_defaults_under_their_argument():
    print_card(Console(file=(printed := io.StringIO()), width=100), WAIT)
    assert [line[2:].strip() for line in printed.getvalue().splitlines()[3:-1]] == [
        "(defaults: cents, lines.0.a/b)",
        '"refunded": 5',
        '"note": ""',
        "(default)",
    ]


def test_an_edit_that_would_lose_digits_is_refused_before_it_is_sent():
    typed = '{"amount": 1.123456789012345678}'
    with pytest.raises(RunkeelError, match="amount: the number would lose digits"):
        inputs.edit_value("--arguments", typed)
    with pytest.raises(RunkeelError, match=r"refund\.amount: the number would lose digits"):
        argument_fields(WAIT.arguments)[0].read({"field0": typed})
    assert inputs.edit_value("--arguments", '{"amount": 1.10}') == {"amount": 1.1}
