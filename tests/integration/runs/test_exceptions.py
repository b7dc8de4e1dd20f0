"""Whatever users' code raises is that code's failure, and never the worker's crash."""

import asyncio
import concurrent.futures
import inspect
import sys

from pydantic import BaseModel, field_validator

from runkeel import Memory, ToolError, tool
from runkeel.engine.threads import Threads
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


async def test_an_exit_in_a_task_that_a_tool_starts_fails_only_the_call(start_on_sqlite):
    async def leave():
        sys.exit(2)

    async def interrupt():
        raise KeyboardInterrupt

    async def in_a_group():
        async with asyncio.TaskGroup() as group:
            group.create_task(interrupt())

    @tool(effect="read", retries=0)
    async def spawn(nested: bool):
        """Fail."""
        await asyncio.gather(in_a_group() if nested else leave())

    calls = [Call("spawn", nested=False), Call("spawn", nested=True)]
    harness = await start_on_sqlite(agent(spawn), [calls, "ok"])
    assert (await harness.run("")).status == "completed"
    assert [result[:6] for result in tool_results(harness)] == ["Error:"] * 2


async def test_a_tools_tasks_are_still_made_by_the_programs_own_factory():
    made = []

    def factory(loop, work, **options):
        made.append(asyncio.Task(work, loop=loop, **options))
        return made[-1]

    async def spawn():
        never_started = asyncio.sleep(60)
        cancelled = asyncio.create_task(never_started)
        cancelled.cancel()
        await asyncio.wait([cancelled])
        assert cancelled in made and inspect.getcoroutinestate(never_started) == "CORO_CLOSED"
        return await asyncio.create_task(asyncio.sleep(0, "result"))

    loop, threads = asyncio.get_running_loop(), Threads()
    earlier = loop.get_task_factory()
    loop.set_task_factory(factory)
    try:
        assert await threads.call(spawn) == "result"
        ours = asyncio.sleep(0)
        task = asyncio.create_task(ours)
        assert task.get_coro() is ours
        await task
    finally:
        loop.set_task_factory(earlier)
        await threads.close()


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
