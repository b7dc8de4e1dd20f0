"""A model that follows each run's plan, and keeps its own bill."""

import json
from collections import Counter, defaultdict
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from decimal import Decimal

from runkeel.testing import Call, Reply, ScriptedModel
from tests.crash.agents import PRICE
from tests.support.network import HOST, free_port

FAILURES = ("server_error", "rate_limit", "no_choices")
SILENT_AFTER = 20  # Characters.
_FOR_EVER = 3600
_SECONDS_A_CHUNK = 0.05
_SECONDS_A_SLOW_CHUNK = 0.3


class Provider:
    """The scripted model of the crash tests, which bills as a real provider would.

    It bills a request when it arrives, whether or not anyone lives to read the reply, and always
    for as many output tokens as the request allows. As a context it is served at `url`.
    """

    def __init__(self):
        self.model = ScriptedModel(self._reply)
        self.bill = Counter()  # Dollars by run, children included.
        self.asked = Counter()  # By the name of the run or child, and step.
        self.stalled = set()  # Runs whose calls get no reply.
        self.answers = defaultdict(list)  # By run: each answer that was begun as a stream.
        self.falls_silent = set()  # Runs whose first such answer stops after `SILENT_AFTER`.
        self.failure = None  # One of `FAILURES`, which every call then meets.
        self.failed = 0  # The calls that met one.
        self.outage = None
        self._pace = _SECONDS_A_CHUNK
        self._serving = ExitStack()

    def __enter__(self):
        self._port = free_port()
        self._listen()
        return self

    def __exit__(self, *_):
        self._serving.close()

    @contextmanager
    def streaming_slowly(self):
        """Draw out the answers that begin meanwhile, so that a fault can find one half written."""
        self._pace = _SECONDS_A_SLOW_CHUNK
        try:
            yield
        finally:
            self._pace = _SECONDS_A_CHUNK

    def begin_outage(self, outage):
        """Go down. The provider is then "unavailable" with 503s, "refuses" or "hangs"."""
        self.outage = outage
        if outage == "refuses":
            self._serving.close()

    def end_outage(self):
        if self.outage == "refuses":
            self._listen()
        self.outage = None

    def _listen(self):
        self.url = self._serving.enter_context(self.model.serve(HOST, self._port))

    def _reply(self, conversation):
        self.model.requests.clear()  # A long run's would fill a gigabyte.
        # Each is read once, because another thread sets them.
        outage, failure = self.outage, self.failure
        if outage == "unavailable":
            return Reply(status=503)
        if outage == "hangs":
            self._charge(conversation)
            return Reply(text="This is never sent.", delay=_FOR_EVER)
        if failure:
            return self._fail(failure, conversation)
        return self._follow_plan(conversation)

    def _fail(self, failure, conversation):
        self.failed += 1
        if failure == "server_error":
            return Reply(status=500)
        if failure == "rate_limit":
            return Reply(status=429, headers={"retry-after-ms": "200"})
        self._charge(conversation)
        return Reply(body={"choices": []})

    def _follow_plan(self, conversation):
        """Return the script's next calls, or else an answer that says what the model has seen."""
        tokens = self._charge(conversation)
        scripts = _scripts_in(conversation)
        script, this_turn = scripts[-1], _latest_turn(conversation)
        step = sum(message["role"] == "assistant" for message in this_turn)
        self.asked[script["name"], step] += 1
        delay = _FOR_EVER if script["run"] in self.stalled else script["delay"]
        if step < len(script["steps"]):
            calls = [Call(tool, **arguments) for tool, arguments in script["steps"][step]]
            return Reply(calls=calls, delay=delay, **tokens)
        answer = {
            "results": [message["content"] for message in this_turn if message["role"] == "tool"],
            "turns": [each["name"] for each in scripts],
        }
        reply = Reply(text=json.dumps(answer), delay=delay, **tokens)
        return self._streamed(reply, script) if conversation.body.get("stream") else reply

    def _streamed(self, reply, script):
        """Return an answer with a number in front, so that two tries at it cannot be mixed up."""
        earlier = self.answers[script["run"]]
        text = json.dumps({"try": len(earlier) + 1} | json.loads(reply.text))
        reply = replace(reply, text=text, chunk_chars=10, pace=self._pace)
        if not earlier and script["run"] in self.falls_silent:
            reply = replace(reply, pause_after=SILENT_AFTER)
        elif not earlier and script.get("breaks_off"):
            reply = replace(reply, cut_after=len(text) // 2)
        earlier.append(text)
        return reply

    def _charge(self, conversation):
        """Add a request to its run's bill, and return the tokens as keywords for a `Reply`."""
        body = conversation.body
        input_tokens = len(json.dumps([body["messages"], body["tools"]])) // 3
        output_tokens = conversation.output_cap
        cost = input_tokens * PRICE.input + output_tokens * PRICE.output
        self.bill[_scripts_in(conversation)[-1]["run"]] += Decimal(cost) / 10**6
        return {"input_tokens": input_tokens, "output_tokens": output_tokens}


def _scripts_in(conversation):
    """Return the script of each of a session's turns. The last is that of the run that asks."""
    messages = conversation.body["messages"]
    return [json.loads(message["content"]) for message in messages if message["role"] == "user"]


def _latest_turn(conversation):
    messages = conversation.body["messages"]
    start = max(index for index, message in enumerate(messages) if message["role"] == "user")
    return messages[start:]
