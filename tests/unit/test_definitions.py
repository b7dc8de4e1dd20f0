"""A wrong definition fails at once, and says where."""

import socket

import pytest
from pydantic import BaseModel, SecretStr

from runkeel import Agent, Approval, Limits, Memory, Model, RunkeelError, Tenant, ToolContext, tool
from runkeel.definitions.deployment import Deployment, load
from tests.support.agents import agent, echo


def unhinted(x): ...
def opaque(peer: socket.socket): ...
def starred(*names: str): ...
def plain(): ...
async def awaited(_): ...


class Needy(BaseModel):
    name: str


class Hushed(BaseModel):
    token: SecretStr | None = None


class Notes(BaseModel):
    name: str = ""


@pytest.mark.parametrize(
    ("declare", "cause"),
    [
        (lambda: tool(unhinted), r"test_definitions.py:\d+\): parameter 'x' has no type hint"),
        (lambda: tool(opaque), "parameter 'peer' has no JSON schema"),
        (lambda: tool(starred), "must be passable by name"),
        (lambda: tool(plain, effect="reads"), "effect must be one of"),
        (lambda: tool(plain, aproval=True), "no option 'aproval'"),
        (lambda: tool(plain, effect="transactional"), "must be async"),
        (lambda: tool(plain, timeout=0), "timeout must be above 0"),
        (lambda: tool(plain, available=awaited), "available must be a plain function"),
        (lambda: agent(state=Notes, memory=Memory(upgrade=awaited)), "must be a plain function"),
        (lambda: Deployment([], tenants=awaited), "tenants must be a plain function"),
        (lambda: agent(state=Hushed), "can hold no secret"),
        (lambda: Approval(approvers="finance"), "list of names"),
        (lambda: Limits(max_steps=0), "max_steps must be a whole number of at least 1"),
        (lambda: Limits(max_steps=None), "max_steps must be a whole number"),
        (lambda: Limits(max_cost_usd="five"), "max_cost_usd must be a positive amount"),
        (lambda: Limits(max_cost_usd=float("nan")), "max_cost_usd must be a positive amount"),
        (lambda: Model("m", settings={"n": 3}), "runkeel sets 'n' itself"),
        (lambda: Tenant(period="week"), "'day' or 'month'"),
        (lambda: agent(echo, echo), "agent 'agent': two tools are named 'echo'"),
        (lambda: agent(plain), "decorate it with @tool"),
        (lambda: agent(state=Needy), "needs a default: name: required"),
        (lambda: agent(state=Notes, memory=Memory(hidden=["nme"])), "no field 'nme'"),
        (lambda: Agent(name="two words", model="m"), "a name is"),
        (lambda: load("agents.py:support"), "name only the module or file"),
        (lambda: Deployment([agent(), agent()]), "two agents are named"),
        (lambda: Deployment([agent(handoffs=["absent"])]), "not served"),
    ],
)
def test_a_wrong_definition_names_its_cause(declare, cause):
    with pytest.raises(RunkeelError, match=cause):
        declare()


def test_a_module_that_fails_is_named_by_file_and_line(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (path := tmp_path / "wrong_agents.py").write_text("import runkeel\nrunkeel.Limits(max_steps=0)")
    with pytest.raises(RunkeelError, match=r"wrong_agents.py:2: Limits.max_steps"):
        load(str(path))


def test_the_schema_comes_from_hints_and_docstring_and_the_function_stays_callable():
    @tool
    def refund(ctx: ToolContext, cents: int, note: str = "") -> str:
        """Refund an order.

        Args:
            cents: How much.
        """
        return f"{ctx.run_id} {cents}"

    assert (refund.description, refund.effect) == ("Refund an order.", "write")
    assert refund.schema["required"] == ["cents"]
    assert refund.schema["properties"] == {
        "cents": {"type": "integer", "description": "How much."},
        "note": {"type": "string", "default": ""},
    }
    assert refund(ToolContext(run_id="r"), 5) == "r 5"
