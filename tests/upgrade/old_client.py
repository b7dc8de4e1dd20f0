"""An old release's `Client`, in a process of its own, and the test's handle on it.

Run as a module under that release, it reads calls from its input and writes their answers, and
every event that it hears, to its output. Each is a line of JSON.
"""

import asyncio
import itertools
import json
import sys

import structlog
from pydantic_core import to_jsonable_python

from runkeel import Client


class OldClient:
    """Calls the methods of a `Client` that stays open in another process, across an upgrade."""

    def __init__(self, env: dict[str, str]):
        self._env = env
        self._numbers = itertools.count(1)
        self._answers: dict[int, asyncio.Future] = {}
        self.events: list[dict] = []  # Each has `id`, `name` and `data`.

    async def __aenter__(self):
        pipe = asyncio.subprocess.PIPE
        self._process = await asyncio.create_subprocess_exec(
            sys.executable, "-m", __name__, env=self._env, stdin=pipe, stdout=pipe
        )
        assert await self._process.stdout.readline() == b"open\n", "the old client did not open"
        self._reading = asyncio.create_task(self._read())
        return self

    async def __aexit__(self, *_):
        self._process.kill()
        await self._process.wait()
        await self._reading

    async def call(self, method: str, *args, **kwargs):
        """Call a method of the `Client`, and return its result as JSON values."""
        number = next(self._numbers)
        self._answers[number] = asyncio.get_running_loop().create_future()
        request = {"number": number, "method": method, "args": args, "kwargs": kwargs}
        self._process.stdin.write(json.dumps(request).encode() + b"\n")
        answer = await self._answers[number]
        assert "error" not in answer, f"the old client's {method} raised {answer['error']}"
        return answer["result"]

    async def _read(self) -> None:
        async for line in self._process.stdout:
            message = json.loads(line)
            if "event" in message:
                self.events.append(message["event"])
            elif not (answer := self._answers[message["number"]]).cancelled():
                answer.set_result(message)


def _write(**message) -> None:
    print(json.dumps(message, default=to_jsonable_python), flush=True)


async def _answer(client: Client, request: dict) -> None:
    try:
        result = await getattr(client, request["method"])(*request["args"], **request["kwargs"])
    except Exception as error:
        _write(number=request["number"], error=repr(error))
    else:
        _write(number=request["number"], result=result)


async def _pass_on(events) -> None:
    async for event in events:
        _write(event={"id": event.id, "name": event.name, "data": event.data})


async def _serve() -> None:
    async with Client() as client, client.events() as events, asyncio.TaskGroup() as tasks:
        print("open", flush=True)
        listening = tasks.create_task(_pass_on(events))
        while line := await asyncio.to_thread(sys.stdin.readline):
            tasks.create_task(_answer(client, json.loads(line)))
        listening.cancel()


if __name__ == "__main__":
    # The client's own log would otherwise be mixed with the answers.
    structlog.configure(logger_factory=structlog.PrintLoggerFactory(sys.stderr))
    asyncio.run(_serve())
