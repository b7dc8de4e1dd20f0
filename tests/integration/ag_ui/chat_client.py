"""An AG-UI client for the quick tests. It holds a stream to the rules that npm's client does."""

import json
import uuid
from contextlib import aclosing

from ag_ui.core import Event
from pydantic import TypeAdapter

EVENTS = TypeAdapter(Event)


class ChatClient:
    """One user's copy of one thread."""

    def __init__(self, http, thread_id="thread", agent="shop"):
        self.http = http
        self.thread_id = thread_id
        self.path = f"/v1/agents/{agent}/ag-ui"
        self.messages = []
        self.events = []  # Of the latest AG-UI run.
        self._open_id = None

    @property
    def texts(self):
        return [message["content"] for message in self.messages]

    @property
    def outcome(self):
        last = self.events[-1]
        return last["code"] if last["type"] == "RUN_ERROR" else last["outcome"]["type"]

    @property
    def interrupts(self):
        return self.events[-1]["outcome"]["interrupts"]

    def of_type(self, type):
        return [event for event in self.events if event["type"] == type]

    def custom(self, name):
        return [event["value"] for event in self.of_type("CUSTOM") if event["name"] == name]

    def write(self, content):
        self.messages.append({"id": str(uuid.uuid4()), "role": "user", "content": content})
        return self

    def body(self, *resume, **fields):
        ids = {"threadId": self.thread_id, "runId": str(uuid.uuid4())}
        return ids | {"messages": self.messages, "resume": list(resume)} | fields

    async def post(self, *resume, **fields):
        """Return the response to a request that is expected to be refused."""
        return await self.http.post(self.path, json=self.body(*resume, **fields))

    async def say(self, content, *resume, **fields):
        return await self.write(content).run(*resume, **fields)

    async def run(self, *resume, **fields):
        """Read one AG-UI run to its end, and return its outcome."""
        async with self.reading(*resume, **fields) as events:
            return await self.read_to_end(events)

    def reading(self, *resume, **fields):
        """Return the events of an AG-UI run, for `async with`. Leaving drops the connection."""
        return aclosing(self._read(self.body(*resume, **fields)))

    async def read_until(self, events, condition):
        while not (await anext(events) and condition()):
            pass

    async def read_to_end(self, events):
        async for _ in events:
            pass
        return self.outcome

    async def _read(self, body):
        self.events, self._open_id = [], None
        content = json.dumps(body)  # In ASCII, which can hold half of a surrogate pair.
        headers = {"content-type": "application/json"}
        async with self.http.stream(
            "POST", self.path, content=content, headers=headers
        ) as response:
            assert response.status_code == 200, await response.aread()
            async for line in response.aiter_lines():
                if line.startswith("data: "):
                    event = json.loads(line.removeprefix("data: "))
                    EVENTS.validate_python(event)
                    self._apply(event, body)
                    self.events.append(event)
                    yield event

    def _apply(self, event, body):
        assert (event["type"] == "RUN_STARTED") == (not self.events)
        assert not (self.of_type("RUN_FINISHED") or self.of_type("RUN_ERROR"))
        by_id = {message["id"]: message for message in self.messages}
        match event["type"]:
            case "RUN_STARTED" | "RUN_FINISHED":
                assert self._open_id is None
                assert (event["threadId"], event["runId"]) == (body["threadId"], body["runId"])
            case "TEXT_MESSAGE_START":
                assert self._open_id is None
                self._open_id = event["messageId"]
                if self._open_id not in by_id:
                    self.messages.append({"id": self._open_id, "role": "assistant", "content": ""})
            case "TEXT_MESSAGE_CONTENT":
                assert event["messageId"] == self._open_id and event["delta"]
                by_id[self._open_id]["content"] += event["delta"]
            case "TEXT_MESSAGE_END":
                assert event["messageId"] == self._open_id
                self._open_id = None
            case "MESSAGES_SNAPSHOT":  # Known messages stay where they are, and new ones go last.
                given = {message["id"]: dict(message) for message in event["messages"]}
                assert len(given) == len(event["messages"])
                self.messages = [given.pop(id) for id in by_id if id in given] + [*given.values()]


def resolved(interrupt, payload=None, **fields):
    return {"interruptId": interrupt["id"], "status": "resolved", "payload": payload, **fields}


def cancelled(interrupt):
    return {"interruptId": interrupt["id"], "status": "cancelled"}
