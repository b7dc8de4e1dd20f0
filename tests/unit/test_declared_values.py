"""A declaration keeps what it was given, and a worker runs a checked copy of it."""

from functools import partial
from types import MappingProxyType

import pytest
from pydantic import BaseModel

from runkeel import Agent, Approval, HostedTool, Memory, Model, ToolError
from runkeel.definitions.deployment import Deployment
from runkeel.definitions.memory import StateSchema
from runkeel.errors import DefinitionError
from runkeel.toolkits import HTTP, MCP
from tests.support.agents import agent, echo, paying

AGENTS_LISTS = ("tools", "input_guardrails", "output_guardrails", "handoffs")


class Booking(BaseModel):
    status: str = "new"
    passport: str = ""


def schema(**memory):
    return StateSchema(Booking, Memory(**memory), "agent")


@pytest.mark.parametrize("listed", [list, iter, "".join], ids=["list", "iterator", "string"])
def test_memory_rules_hold_in_any_spelling_and_more_than_once(listed):
    state = schema(hidden=listed(["passport"]), transitions={"status": {"new": listed(["unpaid"])}})
    for _ in range(2):
        assert state.summary({"status": "new", "passport": "X1"}) == "- status: new"
        assert state.patch({"status": "new"}, {"status": "unpaid"}) == {"status": "unpaid"}
        with pytest.raises(ToolError, match=r"it can go to: unpaid$"):
            state.patch({"status": "new"}, {"status": "paid"})


@pytest.mark.parametrize(
    ("declare", "field", "value"),
    [
        *((partial(Agent, name="a", model="m"), name, []) for name in AGENTS_LISTS),
        (Approval, "approvers", ["ann"]),
        (Approval, "approvers", {"ann"}),
        (Memory, "writable", ["status"]),
        (Memory, "hidden", {"passport"}),
        (Memory, "transitions", {"status": {"new": ["paid"], "paid": {"new"}}}),
        (partial(Model, "m"), "headers", {"X-Team": "blue"}),
        (partial(Model, "m"), "settings", {"seed": 1}),
        (partial(Model, "m"), "fallbacks", ["small"]),
        (partial(Model, "m"), "hosted_tools", [HostedTool("web_search")]),
        (partial(HostedTool, "web_search"), "settings", {"filters": {}}),
    ],
)
def test_a_declaration_keeps_the_very_list_or_dict(declare, field, value):
    assert getattr(declare(**{field: value}), field) is value


def test_approvers_are_read_once_from_an_iterator():
    assert Approval(approvers=map(str.strip, [" ann", "bob "])).approvers == ["ann", "bob"]


@pytest.mark.parametrize("memory", [{"hidden": None}, {"transitions": {"status": ["paid"]}}])
def test_memory_of_the_wrong_shape_is_refused(memory):
    with pytest.raises(DefinitionError, match=r"Memory\."):
        Memory(**memory)


async def test_an_open_deployment_ignores_later_changes_to_a_model_and_a_memory():
    container, hidden, after_new = {"type": "auto"}, ["passport"], []
    fallback = Model("small", settings={"seed": 1}, fallbacks=[])
    hosted = [HostedTool("code_interpreter", settings={"container": container})]
    declared = agent(
        model=Model("large", hosted_tools=hosted, fallbacks=[fallback]),
        state=Booking,
        memory=Memory(hidden=hidden, transitions={"status": {"new": after_new}}),
    )
    async with Deployment([declared]).open() as opened:
        container["network_policy"] = {"type": "allowlist"}
        hosted.append(HostedTool("mcp", may_act=True))
        fallback.settings["n"] = 100
        fallback.fallbacks.append("dear")
        hidden.clear()
        after_new.append("paid")

        model, memory = opened.agents["agent"].model, opened.agents["agent"].memory
        assert [each.settings for each in model.hosted_tools] == [{"container": {"type": "auto"}}]
        assert [(each.settings, each.fallbacks) for each in model.fallbacks] == [({"seed": 1}, [])]
        assert (memory.hidden, memory.transitions) == (["passport"], {"status": {"new": []}})


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        (lambda it: it.tools.append(print), "not a tool"),
        (lambda it: it.tools[0].approval.approvers.append(7), "list of names"),
        (lambda it: it.model.settings.update(n=100), "sets 'n' itself"),
        (lambda it: it.model.hosted_tools.append("web_search"), "list of HostedTool"),
        (lambda it: it.model.hosted_tools[0].settings.update(network_policy={}), "may_act"),
    ],
)
async def test_a_change_before_the_start_is_checked(change, problem):
    model = Model("m", hosted_tools=[HostedTool("code_interpreter")])
    declared = agent(paying([], approval=Approval(approvers=["ann"])), model=model)
    change(declared)
    with pytest.raises(DefinitionError, match=problem):
        async with Deployment([declared]).open():
            pass


async def test_a_subclass_with_its_own_parameters_is_served():
    class Desk(Agent):
        def __init__(self, team):
            super().__init__(name=team, model="m", tools=[echo])

    async with Deployment([Desk("sales")]).open() as opened:
        assert opened.tools == {"sales": [echo]}


def test_toolkits_read_an_iterator_once():
    @HTTP("http://127.0.0.1").endpoint("POST", "/orders", query=iter(["preview"]))
    def order(preview: bool, item: str):
        """Place an order."""

    assert order.arguments.fill({"preview": True, "item": "a"}).target == "/orders?preview=true"
    with pytest.raises(DefinitionError, match="must list"):
        MCP(["server"], tools=iter([]))


def test_any_mapping_can_be_given():
    assert Model("m", headers=MappingProxyType({"X-Team": "blue"})).headers == {"X-Team": "blue"}
