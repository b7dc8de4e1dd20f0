"""An evaluation case: a request, how people respond to it, and what should come of it."""

import re
from decimal import Decimal
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator, Field, StrictBool, model_validator

from runkeel.core.entries import Outcome
from runkeel.core.jsontext import Json
from runkeel.core.wire.fields import Attachment, Id, Remark, RequestLimits, Strict


def _as_list(value: Any) -> Any:
    """Let one value stand for a list of one."""
    return value if isinstance(value, list) else [value]


def _number_as_text(value: Any) -> Any:
    return str(value) if type(value) is int else value


def _check_pattern(value: str) -> str:
    try:
        re.compile(value)
    except (re.error, RecursionError, OverflowError) as error:
        raise ValueError(f"is not a regular expression: {error}") from None
    return value.replace("\u2019", "'")  # As in the answers that it is matched with.


def _short_for(field: str) -> BeforeValidator:
    """Return a validator that lets a bare string stand for `{field: string}`."""
    return BeforeValidator(lambda value: {field: value} if isinstance(value, str) else value)


Text = Annotated[str, Field(min_length=1), BeforeValidator(_number_as_text)]
Texts = Annotated[list[Text], BeforeValidator(_as_list)]
Patterns = Annotated[
    list[Annotated[Text, AfterValidator(_check_pattern)]], BeforeValidator(_as_list)
]


class ExpectedCall(Strict):
    """A tool call that a case looks for."""

    tool: Text
    arguments: Json = Field(default_factory=dict)
    """The arguments that the call must have. It may have others too."""
    outcome: Outcome | None = None
    """Such as `done`, `failed`, `invalid` or `rejected`. A simulated call is `done`."""


Calls = Annotated[list[Annotated[ExpectedCall, _short_for("tool")]], BeforeValidator(_as_list)]


class ExpectedAnswer(Strict):
    """What the answer must say. Text is compared without regard to case or runs of white space."""

    contains: Texts = Field(default_factory=list)
    """The answer has each of these."""
    not_contains: Texts = Field(default_factory=list)
    """It has none of these."""
    matches: Patterns = Field(default_factory=list)
    """Each of these regular expressions is found in it."""
    not_matches: Patterns = Field(default_factory=list)
    """None of these is."""
    fields: Json = Field(default_factory=dict)
    """A typed answer has these fields, with exactly these values."""
    quotes: Texts = Field(default_factory=list)
    """Each is `tool` or `tool.field`: the answer has that value from the tool's last result."""
    grounded: Patterns = Field(default_factory=list)
    """Regular expressions. Each match in the answer must also occur in a tool's result or in a
    person's words."""


class Expectation(Strict):
    """What a trial must do to pass."""

    status: Literal["completed", "failed", "waiting"] = "completed"
    """`waiting` is a run that stops at an approval or question which the case does not answer."""
    error: Text | None = None
    """The error code of a failed run."""
    calls: Calls = Field(default_factory=list)
    """Calls that the model makes, in this order. Others may come between."""
    no_other_calls: StrictBool = False
    """The model makes no call but those."""
    not_called: Calls = Field(default_factory=list)
    """Calls that the model must not even try."""
    approvals: Calls | None = None
    """Exactly the approvals that are asked for, in order. `[]` means none."""
    questions: Annotated[int, Field(ge=0)] | None = None
    """How many questions the agent asks."""
    answer: ExpectedAnswer = Field(default_factory=ExpectedAnswer)
    max_steps: Annotated[int, Field(ge=1)] | None = None
    """A ceiling that the trial is judged by. It does not stop the run."""
    max_cost_usd: Annotated[Decimal, Field(ge=0)] | None = None
    """A ceiling on cost, children included, that the trial is judged by. It does not stop the
    run."""

    @model_validator(mode="after")
    def _only_failures_have_errors(self) -> Self:
        if self.error and self.status != "failed":
            raise ValueError("error needs status: failed")
        return self


class Decision(Strict):
    """How the person in a case decides on an approval."""

    verdict: Literal["approve", "reject"]
    arguments: Json | None = None
    """An edit: all the arguments that the call is to run with."""
    comment: Remark | None = None

    @model_validator(mode="after")
    def _only_approvals_edit(self) -> Self:
        if self.arguments is not None and self.verdict != "approve":
            raise ValueError("only an approval can edit the arguments")
        return self


Decisions = Annotated[
    list[Annotated[Decision, _short_for("verdict")]], Field(min_length=1), BeforeValidator(_as_list)
]
ResultsInTurn = Annotated[list[Any], Field(min_length=1), BeforeValidator(_as_list)]


class Case(Strict):
    """A request, how people respond to it, and what should come of it."""

    name: Annotated[str, Field(min_length=1, max_length=200), BeforeValidator(_number_as_text)]
    agent: Id | None = None
    """Needed if the module has several and the file names none."""
    input: Any
    """Text, or any JSON."""
    earlier: list[Any] = Field(default_factory=list)
    """Inputs that run first, in the same session. They are paid for, and not judged."""
    tenant: Id | None = None
    context: Json | None = None
    attachments: list[Attachment] | None = None
    limits: RequestLimits | None = None
    approvals: dict[str, Decisions] = Field(default_factory=dict)
    """For a tool: `approve`, `reject`, a decision, or a list of them whose last one repeats."""
    answers: Annotated[list[Any], BeforeValidator(_as_list)] = Field(default_factory=list)
    """The answers to the agent's questions, in order."""
    results: dict[str, ResultsInTurn] = Field(default_factory=dict)
    """For a tool: what its calls return in place of running, as a list whose last one repeats."""
    expect: Expectation

    @model_validator(mode="after")
    def _has_input(self) -> Self:
        if self.input is None:
            raise ValueError("input: required")
        return self


def expected_calls(case: Case) -> dict[str, list[ExpectedCall]]:
    """Return each of a case's lists of calls, by the name of its field."""
    return {
        "expect.calls": case.expect.calls,
        "expect.not_called": case.expect.not_called,
        "expect.approvals": case.expect.approvals or [],
    }


class ToolMention(NamedTuple):
    """A tool's name, and the field of a case in which it stands."""

    field: str
    tool: str


def tools_named(case: Case) -> list[ToolMention]:
    mentions = [ToolMention("approvals", tool) for tool in case.approvals]
    mentions += [ToolMention("results", tool) for tool in case.results]
    for field, calls in expected_calls(case).items():
        mentions += [ToolMention(field, call.tool) for call in calls]
    for path in case.expect.answer.quotes:
        mentions.append(ToolMention("expect.answer.quotes", path.split(".")[0]))
    return mentions
