"""LangGraph with its PostgreSQL checkpointer and `durability="sync"`. It has no queue.

Messages are plain dicts, which spares it the LangChain classes; each is wrapped as {"m": message},
or the delta channel would convert it. A checkpointer holds a lock around every query even when it
has a pool, so runs are spread over one checkpointer for each connection.
"""

import itertools
import operator
from contextlib import asynccontextmanager
from functools import partial
from typing import Annotated, TypedDict

from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.graph import END, START, StateGraph
from psycopg.rows import dict_row
from psycopg_pool import AsyncConnectionPool

from tests.benchmarks.peers.loop import Steps, first_messages, make_client
from tests.benchmarks.task import MAX_STEPS

CONNECTIONS = 10


def extend(state, writes):
    return [*state, *itertools.chain.from_iterable(writes)]


class Snapshots(TypedDict):
    """The default: every checkpoint holds all messages."""

    messages: Annotated[list, operator.add]


class Deltas(TypedDict):
    """A checkpoint holds only the new messages."""

    messages: Annotated[list, DeltaChannel(extend)]


def connections(config):
    return AsyncConnectionPool(
        config.database_url,
        min_size=CONNECTIONS,
        kwargs={"autocommit": True, "prepare_threshold": 0, "row_factory": dict_row},
        open=False,
    )


def agent_graph(schema, steps):
    async def model_node(state):
        reply = await steps.call_model([each["m"] for each in state["messages"]])
        return {"messages": [{"m": reply}]}

    async def tool_node(state):
        calls = state["messages"][-1]["m"]["tool_calls"]
        return {"messages": [{"m": await steps.call_tool(call)} for call in calls]}

    async def route(state):
        return "tools" if state["messages"][-1]["m"].get("tool_calls") else END

    builder = StateGraph(schema)
    builder.add_node("model", model_node)
    builder.add_node("tools", tool_node)
    builder.add_edge(START, "model")
    builder.add_conditional_edges("model", route, ["tools", END])
    builder.add_edge("tools", "model")
    return builder


def first_state(prompt):
    return {"messages": [{"m": message} for message in first_messages(prompt)]}


@asynccontextmanager
async def graph(schema, config):
    async with connections(config) as pool, make_client(config) as client:
        builder = agent_graph(schema, Steps(client, config.guard))
        await AsyncPostgresSaver(pool).setup()
        graphs = itertools.cycle(
            [builder.compile(checkpointer=AsyncPostgresSaver(pool)) for _ in range(CONNECTIONS)]
        )

        async def submit(run_id, prompt):
            state = await next(graphs).ainvoke(
                first_state(prompt),
                {"configurable": {"thread_id": run_id}, "recursion_limit": 2 * MAX_STEPS},
                durability="sync",
            )
            return state["messages"][-1]["m"]["content"]

        yield submit


snapshots = partial(graph, Snapshots)
deltas = partial(graph, Deltas)
