"""The same agent on other systems. These modules run in `.venv-peers`, never beside runkeel."""

from typing import NamedTuple


class Peer(NamedTuple):
    """Another system that runs the same agent, in one of its configurations."""

    opener: str  # An async context manager that takes a `Config` and yields a `Submit`.
    label: str
    durable: bool
    default: bool


# The default set holds each durable system's best form for speed and for size.
PEERS = {
    "bare": Peer("on_nothing:bare", "bare loop", durable=False, default=True),
    "agents-sdk": Peer("on_agents_sdk:runner", "OpenAI Agents SDK", durable=False, default=False),
    "dbos": Peer("on_dbos:threads", "DBOS, threads", durable=True, default=True),
    "dbos-async": Peer("on_dbos:direct", "DBOS, async", durable=True, default=False),
    "dbos-queue": Peer("on_dbos:queued", "DBOS, queue", durable=True, default=False),
    "langgraph": Peer("on_langgraph:snapshots", "LangGraph", durable=True, default=True),
    "langgraph-delta": Peer("on_langgraph:deltas", "LangGraph, deltas", durable=True, default=True),
}
