"""Every history that a session can come to have is one that each provider takes.

Seeded sessions run on a real worker, with a chain of all the strict servers as fallbacks. Most
requests are checked and then answered with "no quota", so several servers see each history.
"""

import itertools
import random
from collections import Counter

import pytest
from pydantic import BaseModel

from runkeel import Agent, Blocked, Limits, Repair, tool
from runkeel.core.transcript import SUMMARY
from runkeel.testing import Call, Harness, Reply, ScriptedModel
from tests.integration.models.helpers import error_reply
from tests.integration.models.strict_rules import Refusal, calls_in
from tests.integration.models.strict_servers import SERVERS

INPUTS = ("Go on.", "Go on.", "", " \n", {"order": 7})
RESULTS = {"nothing": "", "blank": " \n", "short": "seen", "long": "x" * 300}
IMAGE = [{"type": "image", "url": "data:image/png;base64,QUJD"}]


@tool(effect="read")
async def look(what: str) -> str:
    """Look something up."""
    return RESULTS[what]


@tool(approval=True)
async def send() -> str:
    """Send it."""
    return "sent"


class Notes(BaseModel):
    stage: str = "new"


def judge(ctx, answer):
    if answer == "Weak.":
        raise Repair("Say more.")
    if answer == "Rude.":
        raise Blocked("It is rude.")


class Sessions:
    """The scripted side of the generated sessions, and a tally of what happened in them."""

    def __init__(self, seed, names):
        self.random = random.Random(seed)
        self.servers = dict(zip(names, SERVERS, strict=True))
        self.serial = itertools.count()
        self.refusals = []
        self.seen = Counter()

    def agents(self):
        """Return agents whose chains of models start at different servers."""
        clerk = Agent(name="clerk", model=self.chain(), output_guardrails=[judge])
        options = {"tools": [look, send], "handoffs": [clerk], "output_guardrails": [judge]}
        return [
            Agent(name="desk", model=self.chain(), limits=Limits(max_steps=3), **options),
            Agent(name="planner", model=self.chain(), state=Notes, instructions=" ", **options),
            clerk,
        ]

    def chain(self):
        order = self.random.sample(list(self.servers), len(self.servers))
        first, *others = order
        fallbacks = [self.servers[name].definition(name=name) for name in others]
        return self.servers[first].definition(name=first, fallbacks=fallbacks)

    def script(self, asked):
        server = self.servers[asked.body["model"]]
        try:
            server.check(asked)
        except Refusal as refusal:
            self.refusals.append((server.model, str(refusal), asked.messages))
            return error_reply(400, str(refusal))
        self.seen[server.model] += bool(calls_in(asked.messages))
        self.seen["summary"] += SUMMARY in str(asked.body).replace("\\n", "\n")
        self.seen["hand-over"] += "now has this conversation" in str(asked.body)

        chance = self.random.random()
        if chance < 0.55:
            return error_reply(429, type="insufficient_quota")
        if chance < 0.6:
            return error_reply(400, "prompt is too long")
        if chance < 0.62:
            return Reply(finish_reason=self.random.choice(["length", "content_filter"]))
        if chance < 0.87 and asked.tools:
            return server.reply(self.random.choice(["", " ", "Hm."]), self.calls(), self.serial)
        answer = self.random.choice(["Done.", "Done.", "Weak.", "Rude."])
        return server.reply(answer, [], self.serial)

    def calls(self):
        what = self.random.choice(list(RESULTS))
        return self.random.choice(
            [
                [Call("look", what=what)],
                [Call("look", what=what), Call("look", '{"what": '), Call("no such tool")],
                [Call("look", what=what), Call("send")],
                [Call("hand_over_to_clerk")],
            ]
        )

    async def take_turn(self, harness, session_id, earlier):
        run = await harness.run(
            self.random.choice(INPUTS),
            agent=self.random.choice(["desk", "planner"]),
            session_id=session_id,
            attachments=IMAGE if self.random.random() < 0.1 else None,
        )
        for _ in range(2):
            while run.status == "waiting":
                settle = self.random.choice([harness.cancel, harness.approve, harness.reject])
                run = await settle(run)
            self.seen[run.error.code if run.error else run.status] += 1
            assert not run.error or run.error.code != "bad_request", run.error
            if run.status != "failed" or self.random.random() < 0.4:
                break
            run = await harness.get(await harness.client.retry(run.run_id))
            self.seen["retry"] += 1
        while run.status == "waiting":
            run = await harness.cancel(run)
        earlier.append(run)
        if self.random.random() < 0.15:
            await harness.client.erase(run_id=self.random.choice(earlier).run_id, wait=60)
            self.seen["erasure"] += 1


REAL_NAMES = [server.model for server in SERVERS]
HIDDEN_NAMES = [f"alias-{number}" for number in range(len(SERVERS))]
EVERYTHING = {*REAL_NAMES, "summary", "hand-over", "erasure", "retry", "cancelled", "completed"}


async def run_sessions(seed, names, *, at_least):
    """Run some sessions, and then more until each kind of history has been seen."""
    world = Sessions(seed, names)
    async with Harness(world.agents(), ScriptedModel(world.script)) as harness:
        for session in range(20):
            earlier = []
            for _ in range(7):
                await world.take_turn(harness, f"s{session}", earlier)
            if session + 1 >= at_least and set(+world.seen) >= EVERYTHING:
                return world
    pytest.fail(f"no session had {EVERYTHING - set(+world.seen)}")


async def test_no_provider_refuses_a_generated_history():
    assert (await run_sessions(1, REAL_NAMES, at_least=2)).refusals == []


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2, 6))
async def test_no_provider_refuses_any_of_many_generated_histories(seed):
    assert (await run_sessions(seed, REAL_NAMES, at_least=5)).refusals == []


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
async def test_no_run_ends_on_a_refusal_where_a_gateway_hides_the_models_names(seed):
    assert (await run_sessions(seed, HIDDEN_NAMES, at_least=5)).refusals
