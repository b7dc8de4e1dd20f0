"""A wrong definition fails at once, and says where."""

import socket
from dataclasses import replace
from enum import StrEnum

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


class WithoutDefaults(BaseModel):
    name: str


class WithSecret(BaseModel):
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
        (lambda: agent(state=WithSecret), "can hold no secret"),
        (lambda: Approval(approvers="finance"), "list of names"),
        (lambda: Limits(max_steps=0), "max_steps must be a whole number of at least 1"),
        (lambda: Limits(max_steps=True), "max_steps must be a whole number"),
        (lambda: Limits(max_steps="5"), "max_steps must be a whole number"),
        (lambda: agent(limits={"max_steps": 5}), r"limits must be Limits\(...\)"),
        (lambda: agent(output=socket.socket), "output must be a type that pydantic validates"),
        (lambda: agent(output={"type": "object"}), "output must be a type"),
        (lambda: Approval(approvers=iter([])), "would let anyone decide"),
        (lambda: tool(plain, key="id"), "key must be a function"),
        (lambda: Deployment([], tenants={"acme": {}}), "tenants must be a mapping"),
        (lambda: Limits(max_steps=None), "max_steps must be a whole number"),
        (lambda: Limits(max_cost_usd="five"), "max_cost_usd must be a positive amount"),
        (lambda: Limits(max_cost_usd=float("nan")), "max_cost_usd must be a positive amount"),
        (lambda: Model("m", settings={"n": 3}), "runkeel sets 'n' itself"),
        (lambda: Tenant(period="week"), "'day' or 'month'"),
        (lambda: agent(echo, echo), "agent 'agent': two tools are named 'echo'"),
        (lambda: agent(plain), "decorate it with @tool"),
        (lambda: agent(state=WithoutDefaults), "needs a default: name: required"),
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


class Choice(StrEnum):
    CHAT = "chat"


class OwnLimits(Limits):
    pass


@pytest.mark.parametrize(
    ("declared", "field", "value"),
    [
        (Model("m"), "api", Choice.CHAT),
        (Model("m"), "api_key", "read from a file\n"),
        (Model("m"), "temperature", 1),
        (agent(), "tools", (echo,)),
        (agent(), "limits", OwnLimits()),
        (agent(), "ask", 1),
        (echo, "approval", Approval()),
    ],
)
def test_a_value_is_checked_without_being_copied_or_converted(declared, field, value):
    assert getattr(replace(declared, **{field: value}), field) is value


def test_a_refused_secret_is_in_no_error_that_is_chained_to_the_refusal():
    with pytest.raises(RunkeelError, match="api_key must be") as refused:
        Model("m", api_key="hunter2\nX-Other: 1")
    assert (refused.value.__cause__, refused.value.__context__) == (None, None)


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
