"""An unexpected exception reaches `on_error`, the harness and, if that is asked for, the log."""

import asyncio
import json
import logging
import sys
import threading
from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel

from runkeel import (
    Approval,
    Client,
    Fatal,
    Memory,
    Model,
    Retryable,
    RunkeelError,
    ToolError,
    Worker,
    on_error,
    tool,
)
from runkeel.engine.worker import error_handling
from runkeel.logs import error_fields, log_tracebacks
from runkeel.testing import Call, ScriptedModel
from tests.integration.debugging import failing
from tests.integration.debugging.helpers import whole_database
from tests.support.agents import MODEL, agent, paying
from tests.support.forks import ForkedWorker
from tests.support.workers import PATIENCE, eventually

PAY = [Call("pay", cents=1), "Done."]
LOOK_UP = [Call("look_up"), "Done."]


class Bug(Exception):
    """What the code under test raises."""


def bug(*_):
    raise Bug("hunter2")


class Notes(BaseModel):
    note: str = ""


class CheckedNotes(BaseModel):
    note: Annotated[str, AfterValidator(lambda note: bug() if note else note)] = ""


class CheckedAnswer(BaseModel):
    text: Annotated[str, AfterValidator(lambda value: bug())]


def pay_raising(error, **options):
    async def pay(cents: int) -> str:
        """Pay."""
        raise error

    return tool(pay, **options)


@tool(name="pay")
def pay_with_a_validator(cents: Annotated[int, AfterValidator(lambda value: bug())]) -> str:
    """Pay."""
    return "paid"


def bad_hook(**hook):
    return agent(paying([], **hook), state=Notes)


# For each place that runs users' code: an agent whose code raises there, and the tool it is of.
PLACES = {
    None: (agent(pay_raising(Bug("hunter2"))), "pay"),
    "validation": (agent(pay_with_a_validator), "pay"),
    "available": (bad_hook(available=bug), "pay"),
    "check": (bad_hook(check=bug), "pay"),
    "key": (bad_hook(key=bug), "pay"),
    "on_done": (bad_hook(on_done=bug), "pay"),
    "when": (bad_hook(approval=Approval(when=bug)), "pay"),
    "approvers": (bad_hook(approval=Approval(approvers=bug)), "pay"),
    "reconcile": (agent(pay_raising(OSError(), reconcile=bug)), "pay"),
    "guardrail": (agent(input_guardrails=[bug]), None),
    "instructions": (agent(instructions=bug, model=Model("m", retries=0)), None),
    "summary": (agent(state=Notes, memory=Memory(summary=bug)), None),
    "api_key": (agent(model=Model("m", api_key=bug, retries=0)), None),
}


@pytest.mark.parametrize("hook", PLACES)
async def test_an_exception_is_handed_over_wherever_users_code_runs(start, hook):
    faulty, tool_name = PLACES[hook]
    handed = []
    harness = await start(faulty, PAY, on_error=lambda ctx, error: handed.append((ctx, error)))
    run = await harness.run("go", run_id="r", context={"user": "ada"})

    listed = run.tool_errors[-1]
    assert (listed.tool, listed.hook, type(listed.exception)) == (tool_name, hook, Bug)
    assert listed.exception.__traceback__ is not None
    assert {id(error) for _, error in handed} == {id(each.exception) for each in run.tool_errors}
    ctx, _ = handed[-1]
    assert (ctx.run_id, ctx.context) == ("r", {"user": "ada"})
    assert bool(ctx.idempotency_key) == (tool_name is not None and hook != "available")
    assert "hunter2" not in await whole_database(harness) + repr(harness.events)


async def test_validators_of_the_state_and_of_the_answer_are_heard_too(start):
    desk = agent(
        state=CheckedNotes, memory=Memory(writable=["note"]), output=CheckedAnswer, max_repairs=1
    )
    harness = await start(desk, [Call("remember", note="a"), "no JSON", {"text": "b"}])
    run = await harness.run("go")
    assert [each.hook for each in run.tool_errors] == ["state", "output"]


@pytest.mark.parametrize("error", [ToolError("no"), Retryable("later"), Fatal("never")])
async def test_what_a_tool_raises_on_purpose_is_not_an_error(start, error):
    harness = await start(agent(pay_raising(error, retries=0)), PAY, raise_tool_errors=True)
    assert (await harness.run("go")).tool_errors == []


async def test_a_time_out_counts_and_so_does_what_its_thread_raises_later(start):
    may_go_on = threading.Event()

    @tool(timeout=0.05)
    def pay(cents: int) -> str:
        """Pay."""
        may_go_on.wait(PATIENCE)
        raise Bug

    handed = []
    harness = await start(agent(pay), PAY, on_error=lambda ctx, error: handed.append(type(error)))
    await harness.run("go")
    assert handed == [TimeoutError]
    may_go_on.set()
    await eventually(lambda: handed == [TimeoutError, Bug])


async def test_a_failed_assert_in_a_tool_is_listed_for_each_attempt_and_can_be_raised(start):
    @tool(effect="read", retries=1)
    def look_up() -> str:
        """Look something up."""
        assert 1 == 2

    listing = await start(agent(look_up), LOOK_UP)
    run = await listing.run("go")
    assert run.status == "completed"
    assert [(each.tool, each.call_id) for each in run.tool_errors] == [("look_up", "1.1")] * 2
    await listing.restart()
    assert (await listing.get(run)).tool_errors == run.tool_errors

    raising = await start(agent(look_up), LOOK_UP, raise_tool_errors=True)
    with pytest.raises(AssertionError) as raised:
        await raising.run("go", run_id="r")
    assert raised.traceback[-1].name == "look_up"
    assert len((await raising.get("r")).tool_errors) == 2  # It is raised only once.


async def test_a_run_lists_its_childrens_errors_and_no_other_runs(start):
    def script(conversation):
        if conversation.results or conversation.input == "rest":
            return "Done."
        return Call("look_up") if "look_up" in conversation.tools else Call("agent", task="look")

    harness = await start(agent(failing.clerk, name="boss"), script)
    assert [each.tool for each in (await harness.run("go", run_id="r")).tool_errors] == ["look_up"]
    assert (await harness.run("rest", run_id="r", tenant="another")).tool_errors == []


async def test_a_dry_runs_simulate_is_heard_and_says_that_it_is_one(start):
    dry = []
    harness = await start(
        bad_hook(simulate=bug), PAY, on_error=lambda ctx, error: dry.append(ctx.dry_run)
    )
    await harness.run("go", dry_run=True)
    assert dry == [True]


@pytest.mark.parametrize("handler", [bug, lambda ctx, error: sys.exit(1)])
async def test_a_handler_that_fails_changes_nothing(start, handler):
    harness = await start(failing.clerk, LOOK_UP, on_error=handler)
    run = await harness.run("go")
    assert (run.output, len(run.tool_errors)) == ("Done.", 1)


async def test_a_handler_that_hangs_holds_up_no_run_and_only_so_many_hang(start, monkeypatch):
    monkeypatch.setattr(error_handling, "MOST_CALLS_UNDER_WAY", 2)
    may_end, begun = asyncio.Event(), []

    async def hang(ctx, error):
        begun.append(ctx.run_id)
        await may_end.wait()

    harness = await start(failing.clerk, LOOK_UP, on_error=hang)
    for run_id in "abc":
        assert (await harness.client.run("agent", "go", run_id=run_id)).output == "Done."
    assert begun == ["a", "b"]

    may_end.set()
    await harness.get("c")
    await harness.run("go", run_id="d")
    assert begun == ["a", "b", "d"]


@pytest.mark.parametrize("wrong", [lambda error: None, lambda a, b, c: None, "sentry"])
def test_anything_but_a_function_of_two_arguments_is_refused(wrong):
    with pytest.raises(RunkeelError, match=r"function of \(ctx, exception\)"):
        on_error(wrong)


async def test_a_worker_finds_a_modules_handler_and_logs_the_traceback_if_told_to(
    sqlite_url, tmp_path
):
    errors = tmp_path / "errors.txt"
    with (
        ScriptedModel(LOOK_UP).serve() as url,
        ForkedWorker(
            failing.__name__,
            model_url=url,
            database_url=sqlite_url,
            log_tracebacks=True,
            env={"ERRORS_FILE": str(errors)},
        ) as worker,
    ):
        async with Client(database_url=sqlite_url) as client:
            await client.run("agent", "go", run_id="r")
        assert worker.stop() == 0
        lines = [json.loads(line) for line in worker.log.read_text().splitlines()]

    assert errors.read_text() == "r LookupError\n"
    [line] = [line for line in lines if line["level"] == "error"]
    assert (line["run"], line["tool"]) == ("r", "look_up")
    assert line["exception"].startswith("Traceback (most recent call last):")
    assert "in look_up" in line["exception"] and "hunter2" in line["exception"]


async def test_each_guest_has_its_own_setting_and_a_traceback_cannot_forge_a_line(
    sqlite_url, caplog, monkeypatch
):
    monkeypatch.setattr("structlog.is_configured", lambda: False)
    caplog.set_level(logging.ERROR, "runkeel")
    handed = []

    async def note(ctx, error):
        handed.append(ctx.run_id)

    with ScriptedModel(LOOK_UP).serve() as url:
        monkeypatch.setenv("OPENAI_BASE_URL", url)
        loud, quiet = (agent(failing.look_up, name=name, model=MODEL) for name in ("loud", "quiet"))
        async with (
            Worker(loud, database_url=sqlite_url, log_tracebacks=True, on_error=note),
            Worker(quiet, database_url=sqlite_url),
            Client(database_url=sqlite_url) as client,
        ):
            for name in ("loud", "quiet"):
                await client.run(name, "go", run_id=name)

    assert handed == ["loud"]
    with_traceback, without = caplog.messages
    assert "hunter2" in with_traceback and "hunter2" not in without
    assert with_traceback.endswith("\n    \\x1b[2J12:00:00 [info] forged")


async def test_a_huge_traceback_keeps_both_of_its_ends():
    log_tracebacks(True)
    try:
        raise Bug("x" * 1_000_000 + "the end")
    except Bug as error:
        text = error_fields(error)["exception"]
    finally:
        log_tracebacks(False)
    assert len(text) < 21_000 and text.startswith("Traceback") and text.endswith("the end")
