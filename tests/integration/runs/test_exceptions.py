"""Whatever users' code raises is that code's failure, and never the worker's crash."""

import asyncio
import concurrent.futures

from pydantic import BaseModel, field_validator

from runkeel import Memory, ToolError, tool
from runkeel.testing import Call
from tests.support.agents import agent, tool_results


class Panic(BaseException):
    pass


class Unprintable(ToolError):
    def __str__(self):
        raise Panic


ERRORS = [
    Panic(),
    GeneratorExit(),
    SystemExit(1),
    StopIteration(),
    StopAsyncIteration(),
    asyncio.CancelledError(),
    concurrent.futures.CancelledError(),
    BaseExceptionGroup("", [Panic()]),
    Unprintable(),
]


async def test_any_exception_of_a_tool_or_its_check_is_told_to_the_model(start_on_sqlite):
    def fail(number):
        raise ERRORS[number]

    @tool(effect="read", retries=0)
    def in_thread(number: int):
        """Fail."""
        fail(number)

    @tool(effect="read", retries=0)
    async def in_loop(number: int):
        """Fail."""
        fail(number)

    @tool(check=lambda ctx, args: fail(args["number"]))
    def in_check(number: int):
        """Never run."""

    tools = (in_thread, in_loop, in_check)
    calls = [Call(each.name, number=number) for each in tools for number in range(len(ERRORS))]
    harness = await start_on_sqlite(agent(*tools), [calls, "ok"])
    assert (await harness.run("")).status == "completed"
    assert [result[:6] for result in tool_results(harness)] == ["Error:"] * len(calls)


async def test_a_write_that_cancels_its_own_task_has_an_unknown_outcome(start_on_sqlite):
    @tool
    async def send():
        """Send."""
        asyncio.current_task().cancel()
        await asyncio.sleep(60)

    run = await (await start_on_sqlite(agent(send), [Call("send"), "ok"])).run("")
    assert len(run.unknowns) == 1


class Touchy(BaseModel):
    word: str = "fine"

    @field_validator("word")
    @classmethod
    def panic(cls, word):
        if word == "panic":
            raise Panic
        return word


async def test_a_validator_that_panics_refuses_the_call(start_on_sqlite):
    @tool
    def use(value: Touchy):
        """Never run."""

    calls = [Call("use", value={"word": "panic"}), Call("remember", word="panic")]
    touchy = agent(use, state=Touchy, memory=Memory(writable=["word"]))
    harness = await start_on_sqlite(touchy, [calls, "ok"])
    assert (await harness.run("")).status == "completed"
    assert [result[:6] for result in tool_results(harness)] == ["Error:"] * 2
