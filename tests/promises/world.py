"""The world outside runkeel in one history: the tools' target, the model's provider and the log."""

import asyncio
import json
import threading
from collections import Counter
from dataclasses import dataclass, replace
from decimal import Decimal

import runkeel
from runkeel import Retryable, ToolError
from runkeel.testing import Call, Conversation, Reply
from tests.promises.designs import CHILD, LOST, Ask, Fate, Mishap, Plan, TenantDesign
from tests.promises.records import (
    Acted,
    Asked,
    Began,
    Billed,
    CallName,
    Record,
    Refused,
    Saw,
    WasDown,
    Wrote,
)

FATAL = getattr(runkeel, "Fatal", ())  # Release 0.1.0 has none.
# In dollars for a million tokens.
INPUT_PRICE, OUTPUT_PRICE = 1, 10
_PART_OF_A_REPLY = 8  # In characters.


class World:
    """All that one history's tools and model share. It goes on through crashes and deploys."""

    def __init__(self, tenant: str, limits: TenantDesign, *, has_outages: bool) -> None:
        self.tenant = tenant
        self.limits = limits
        self.has_outages = has_outages
        self.log: list[Record] = []
        self.target = Target(self.log)
        self.provider = Provider(self)
        self.slow_threads: list[SlowThread] = []

        self._mishap: Mishap | None = None
        self._places_to_skip = 0
        self._go_on = asyncio.Event()
        self.held: asyncio.Future[str] | None = None  # Gets the job whose call is being held.

    def arm(self, mishap: Mishap | None) -> None:
        """Have the call that a mishap is to hit held, until `release`."""
        self._mishap, self._places_to_skip = mishap, mishap.skip if mishap else 0
        self._go_on = asyncio.Event()
        self.held = asyncio.get_running_loop().create_future()

    async def pass_through(self, place: str, job: str) -> None:
        """Return at once, unless this is where the mishap happens."""
        if go_on := self.hold(place, job):
            await go_on.wait()

    def hold(self, place: str, job: str) -> asyncio.Event | None:
        """Return what a call has to wait for, if this is where the mishap happens."""
        if self._mishap is None or self._mishap.at != place:
            return None
        self._places_to_skip -= 1
        if self._places_to_skip >= 0:
            return None
        self._mishap = None
        self.held.set_result(job)
        return self._go_on

    def release(self) -> None:
        self._mishap = None
        self._go_on.set()


@dataclass
class Deps:
    """What one worker's lifespan yields. `is_gone` is set when that worker is cut off."""

    worlds: dict[str, World]
    is_gone: bool = False


class SlowThread:
    """The thread of a sync tool that hangs, until it is let go on or dies with its worker."""

    def __init__(self) -> None:
        self._woken, self.over = threading.Event(), threading.Event()
        self._goes_on = False

    def hang(self) -> None:
        self._woken.wait()
        if not self._goes_on:
            raise ConnectionAbortedError("the worker is gone")

    async def wake(self, *, goes_on: bool) -> None:
        self._goes_on = goes_on
        self._woken.set()
        await asyncio.to_thread(self.over.wait)


class Target:
    """The system that the tools change. It honours idempotency keys where it is given them."""

    def __init__(self, log: list[Record]) -> None:
        self._log = log
        self.fates: dict[CallName, list[Fate]] = {}
        self.attempts: Counter[CallName] = Counter()
        self.running: Counter[CallName] = Counter()
        self.effects: list[Began] = []
        self._was_declined: dict[str, bool] = {}  # The first answer under each idempotency key.

    def has_acted(self, call: CallName) -> bool:
        return any(effect.call == call for effect in self.effects)

    def total(self, job: str, child: str | None) -> Decimal:
        """Return what a job has paid, or one child of it. Children run side by side."""
        mine = (e for e in self.effects if e.call.job == job and child in (None, e.child))
        return sum((effect.amount for effect in mine), Decimal(0))

    def act(self, attempt: Began, *, honours_key: bool) -> None:
        """Do what the attempt's fate says, and raise what a tool would then raise."""
        fates = self.fates[attempt.call]
        fate = fates.pop(0) if fates else "works"
        if fate == "busy":
            raise Retryable("the target is busy")
        if fate == "busy for a while":
            pause = {"after": 0.1} if hasattr(Retryable, "after") else {}
            raise Retryable("the target is busy", **pause)
        if fate == "fatal" and FATAL:
            raise FATAL("the target has locked us out")
        if fate == "fails before":
            raise ConnectionResetError
        key = attempt.idempotency_key
        if not (honours_key and key in self._was_declined):
            self._was_declined[key] = fate == "declined"
            if fate != "declined":
                self.effects.append(attempt)
                self._log.append(Acted(attempt.call))
        if self._was_declined[key]:
            raise ToolError("the target declined")
        if fate == "fails after":
            raise ConnectionResetError


class Provider:
    """A model that follows each task's plan, uses all the output that it may, and keeps a bill."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._replies: dict[str, list[list[tuple[Call, Asked | None]]]] = {}
        self._refused_at: dict[str, int | None] = {}
        self._outages: dict[str, list[int]] = {}

    def learn(self, job: str, plan: Plan, task: str | None = None) -> str:
        """Get ready to follow a plan, and return the input that asks for it."""
        task = task or job
        self._refused_at[task] = plan.refused_at
        self._outages[task] = list(plan.outage) if self._world.has_outages else []
        self._replies[task] = [
            [self._call(job, f"{task}.{step}{at}", call) for at, call in enumerate(reply)]
            for step, reply in enumerate(plan.replies)
        ]
        return f"task {self._world.tenant} {job} {task}"

    def _call(self, job: str, place: str, ask: Ask | Plan) -> tuple[Call, Asked | None]:
        if isinstance(ask, Plan):
            return Call(CHILD, task=self.learn(job, ask, place)), None
        fates = self._world.target.fates
        name = CallName(job, ask.tool, "shared")
        if not ask.shared_invoice or name in fates:  # No two calls of a job have one name.
            name = CallName(job, ask.tool, place)
        fates[name] = list(ask.fates)
        text = f'{{"invoice": "{name.invoice}", "amount": {ask.amount}'
        text += f', "options": {ask.options}}}' if ask.options else "}"
        options = json.loads(ask.options) if ask.options else None
        return Call(ask.tool, text), Asked(name, Decimal(ask.amount.strip('"')), options)

    async def reply(self, conversation: Conversation, job: str, task: str, step: int) -> Reply:
        log = self._world.log
        if task == job:
            log.append(_what_it_saw(conversation, job))
        if self._refused_at[task] == step:
            self._refused_at[task] = None
            log.append(Refused(task))
            # A refusal that could be about a session's history would be tried again.
            return Reply(status=400, body={"error": "Unsupported parameter: 'temperature'"})
        outage = self._outages[task]
        failure = outage.pop(0) if outage and step == 1 else None
        if failure:
            log.append(WasDown(job, is_lost=failure == LOST))
            if failure != LOST:
                return Reply(status=failure)
        # A token for each byte of text is the most that an honest provider can count.
        texts = (message.get("content") or "" for message in conversation.messages)
        tokens_in, tokens_out = sum(map(len, texts)) + 100, conversation.output_cap
        cost = Decimal(tokens_in * INPUT_PRICE + tokens_out * OUTPUT_PRICE) / 1_000_000
        log.append(Billed(job, task, step, cost))
        is_streamed = conversation.body.get("stream")
        if not is_streamed:
            await self._world.pass_through("model call", job)
            if failure:
                return Reply(status=failure)

        replies = self._replies[task]
        calls = replies[step] if step < len(replies) else []
        log.extend(asked for _, asked in calls if asked)
        reply = Reply(
            text="" if calls else "Done.",
            calls=[call for call, _ in calls],
            input_tokens=tokens_in,
            output_tokens=tokens_out,
        )
        return self._as_stream(reply, job, task, is_lost=bool(failure)) if is_streamed else reply

    def _as_stream(self, reply: Reply, job: str, task: str, *, is_lost: bool) -> Reply:
        """Give a reply a text of its own, in the middle of which a loss or a mishap comes."""
        log = self._world.log
        text = f"{len(log)} is this reply, {len(log)}."
        log.append(Wrote(task, text))
        go_on = self._world.hold("model call", job)
        return replace(
            reply,
            text=text,
            pause_after=_PART_OF_A_REPLY if go_on else None,
            resume=go_on,
            cut_after=_PART_OF_A_REPLY if is_lost else None,
        )


def _what_it_saw(conversation: Conversation, job: str) -> Saw:
    inputs = [each["content"] for each in conversation.messages if each["role"] == "user"]
    jobs = tuple(text.split()[2] for text in inputs if text.startswith("task "))
    has_gaps = any(text.startswith("[Left out") for text in inputs)
    return Saw(job, jobs, has_gaps, version=conversation.instructions or None)


def read_task(conversation: Conversation) -> tuple[str, str, str, int]:
    """Return the tenant, the job and the task that a request is for, and the replies so far."""
    replies = 0
    for message in reversed(conversation.messages):
        replies += message["role"] == "assistant"
        if message["role"] == "user" and message["content"].startswith("task "):
            _, tenant, job, task = message["content"].split()
            return tenant, job, task, replies
    raise LookupError("the conversation has lost its input")
