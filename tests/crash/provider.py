"""A model that follows each run's plan, and keeps its own bill."""

import json
from collections import Counter
from decimal import Decimal

from runkeel.testing import Call, Reply, ScriptedModel
from tests.crash.agents import PRICE

FAILURES = ("server_error", "rate_limit", "no_choices")


class Provider:
    """The scripted model of the crash tests, which bills as a real provider would.

    It bills a request when it arrives, whether or not anyone lives to read the reply, and always
    for as many output tokens as the request allows.
    """

    def __init__(self):
        self.model = ScriptedModel(self._reply)
        self.bill = Counter()  # Dollars by run, children included.
        self.asked = Counter()  # By the name of the run or child, and step.
        self.stalled = set()  # Runs whose calls get no reply.
        self.failure = None
        self.failed = 0

    def _reply(self, conversation):
        self.model.requests.clear()  # A long run's would fill a gigabyte.
        body = conversation.body
        messages = body["messages"]
        turns = [index for index, message in enumerate(messages) if message["role"] == "user"]
        scripts = [json.loads(messages[index]["content"]) for index in turns]
        script, since = scripts[-1], messages[turns[-1] :]
        if failure := self.failure:
            self.failed += 1
            if failure == "server_error":
                return Reply(status=500)
            if failure == "rate_limit":
                return Reply(status=429, headers={"retry-after-ms": "200"})

        tokens = {
            "input_tokens": len(json.dumps([messages, body["tools"]])) // 3,
            "output_tokens": conversation.output_cap,
        }
        cost = tokens["input_tokens"] * PRICE.input + tokens["output_tokens"] * PRICE.output
        self.bill[script["run"]] += Decimal(cost) / 10**6
        if failure:
            return Reply(body={"choices": []})

        step = sum(message["role"] == "assistant" for message in since)
        self.asked[script["name"], step] += 1
        delay = 3600 if script["run"] in self.stalled else script["delay"]
        if step < len(script["steps"]):
            calls = [Call(tool, **arguments) for tool, arguments in script["steps"][step]]
            return Reply(calls=calls, delay=delay, **tokens)
        answer = {
            "results": [message["content"] for message in since if message["role"] == "tool"],
            "turns": [each["name"] for each in scripts],
        }
        return Reply(text=json.dumps(answer), delay=delay, **tokens)
