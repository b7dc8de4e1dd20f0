"""Workloads about streaming: the first token, many streams at once, and what it commits."""

import asyncio
import statistics
import time
import uuid
from dataclasses import dataclass, field

from openai import AsyncOpenAI
from pydantic_core import from_json

from tests.benchmarks.bench import Bench
from tests.benchmarks.caller import Caller, output
from tests.benchmarks.meter import ALONE, STALL_SECONDS, Sample, cpu_seconds
from tests.benchmarks.task import MODEL, Story

STREAMS = 500
SECONDS = 30
CALLS = 8  # Behind each sample of the time to the first token.
_TOKEN = "bench"


@dataclass
class Heard:
    """What the subscriber has of one run's text, from live messages alone."""

    length: int  # Of the whole text.
    text: str = ""
    messages: int = 0
    first_at: float = 0
    last_at: float = 0
    is_whole: asyncio.Event = field(default_factory=asyncio.Event)


class Subscriber:
    """Starts runs that stream, and times their text as it arrives."""

    def __init__(self, caller: Caller) -> None:
        self._caller = caller
        self._heard: dict[str, Heard] = {}

    async def submit(self, run_id: str, prompt: str) -> str:
        fields = {"run_id": run_id, "agent": "bench", "input": prompt}
        return output(await self._caller.ask("run", **fields, stream=True, reply_to=_TOKEN))

    async def hear(self, story: Story) -> Heard:
        """Return once a story's run has ended, and all its text has come as live messages."""
        run_id = uuid.uuid4().hex
        heard = self._heard[run_id] = Heard(len(story.answer))
        answer = await self.submit(run_id, story.prompt)
        await heard.is_whole.wait()
        if not answer == heard.text == story.answer:
            raise RuntimeError(f"the answer was {answer!r}, and {heard.text!r} was streamed")
        return self._heard.pop(run_id)

    async def receive(self, message) -> None:
        data = from_json(message.data)["data"]
        if heard := self._heard.get(data["run_id"]):
            heard.last_at = time.perf_counter()
            heard.first_at = heard.first_at or heard.last_at
            heard.text += data["text"]
            heard.messages += 1
            if len(heard.text) >= heard.length:
                heard.is_whole.set()


async def streams(bench: Bench) -> None:
    """The first token against a direct call, 500 streams on one worker, and commits."""
    count, calls = bench.scaled(STREAMS), bench.scaled(CALLS)
    long_story = Story(tokens=bench.scaled(SECONDS * Story.per_second))
    async with (
        bench.deploy(concurrency=STREAMS) as deployment,
        AsyncOpenAI(base_url=f"{bench.model.url}/v1", api_key="unused") as direct,
    ):
        subscriber, meter = Subscriber(deployment.caller), deployment.meter
        await deployment.caller.subscribe(f"runkeel.live.{_TOKEN}", subscriber.receive)
        for _ in range(bench.repeat):
            async with asyncio.timeout(STALL_SECONDS):
                bench.record("first-token", await _first_token(subscriber, direct, calls))
        async with asyncio.timeout(STALL_SECONDS + SECONDS):
            before = cpu_seconds(meter.workers)
            sample = await _at_once(subscriber, long_story, count)
        sample["of_a_core"] = (cpu_seconds(meter.workers) - before) / sample["seconds"]
        bench.record("streams", sample | {"memory_mb": meter.memory_mb()})
        forms = [("not-streamed", deployment.caller.submit), ("streamed", subscriber.submit)]
        for load, submit in bench.in_turns(forms):
            bench.record(load, await deployment.measure(ALONE, submit))


async def _first_token(subscriber: Subscriber, direct: AsyncOpenAI, calls: int) -> Sample:
    story = Story(tokens=3)

    async def through_runkeel() -> float:
        start = time.perf_counter()
        return (await subscriber.hear(story)).first_at - start

    async def directly() -> float:
        start, messages = time.perf_counter(), [{"role": "user", "content": story.prompt}]
        chunks = await direct.chat.completions.create(model=MODEL, messages=messages, stream=True)
        arrivals = [time.perf_counter() async for _ in chunks]
        return arrivals[0] - start

    # They take turns, and the first of each only warms up.
    pairs = [(await through_runkeel(), await directly()) for _ in range(1 + calls)]
    ours, theirs = (1000 * statistics.median(times) for times in zip(*pairs[1:], strict=True))
    return {"of_direct": ours / theirs, "runkeel_ms": ours, "direct_ms": theirs}


async def _at_once(subscriber: Subscriber, story: Story, count: int) -> Sample:
    start = time.perf_counter()
    heard = await asyncio.gather(*(subscriber.hear(story) for _ in range(count)))
    seconds = max(each.last_at for each in heard) - start
    return {
        "of_ideal": story.seconds / seconds,
        "tokens_a_message": count * story.tokens / sum(each.messages for each in heard),
        "seconds": seconds,
    }
