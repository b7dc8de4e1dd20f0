"""A declaration keeps the values that were checked, however they were given."""

import copy
from dataclasses import replace
from types import MappingProxyType

import pytest
from pydantic import BaseModel

from runkeel import HostedTool, Memory, Model, ToolError
from runkeel.definitions.memory import StateSchema
from runkeel.errors import DefinitionError
from runkeel.toolkits import HTTP, MCP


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


def test_memory_ignores_later_changes_to_what_it_was_given():
    hidden, writable, transitions = ["passport"], [], {"status": {"new": []}}
    state = schema(hidden=hidden, writable=writable, transitions=transitions)
    hidden.clear()
    writable.append("status")
    transitions["status"]["new"].append("paid")
    assert state.summary({"passport": "X1"}) == ""
    assert state.writable_schema()["properties"] == {}
    with pytest.raises(ToolError):
        state.patch({"status": "new"}, {"status": "paid"})


@pytest.mark.parametrize("memory", [{"hidden": None}, {"transitions": {"status": ["paid"]}}])
def test_memory_of_the_wrong_shape_is_refused(memory):
    with pytest.raises(DefinitionError, match=r"Memory\."):
        Memory(**memory)


def test_a_model_and_its_hosted_tools_cannot_be_changed_after_their_checks():
    container, settings, fallbacks = {"type": "auto"}, {"seed": 1}, ["small"]
    hosted = [HostedTool("code_interpreter", settings={"container": container})]
    model = Model("large", settings=settings, hosted_tools=hosted, fallbacks=fallbacks)
    container["network_policy"] = {"type": "allowlist"}
    settings["n"] = 100
    hosted.append(HostedTool("mcp", may_act=True))
    fallbacks.append("dear")

    for kept in (model, copy.deepcopy(model), replace(model, retries=0)):
        [interpreter] = kept.hosted_tools
        assert interpreter.settings == {"container": {"type": "auto"}}
        assert (kept.settings, kept.fallbacks) == ({"seed": 1}, ("small",))
        with pytest.raises(TypeError, match="cannot be changed"):
            kept.settings["n"] = 100


def test_toolkits_read_an_iterator_once():
    @HTTP("http://127.0.0.1").endpoint("POST", "/orders", query=iter(["preview"]))
    def order(preview: bool, item: str):
        """Place an order."""

    assert order.arguments.fill({"preview": True, "item": "a"}).target == "/orders?preview=true"
    with pytest.raises(DefinitionError, match="must list"):
        MCP(["server"], tools=iter([]))


def test_any_mapping_can_be_given():
    assert Model("m", headers=MappingProxyType({"X-Team": "blue"})).headers == {"X-Team": "blue"}
