"""Typed output, guardrails and stored state: users' verdicts, journalled."""

import re
from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import structlog
from pydantic import ValidationError

from runkeel.core.entries import ContentChecked, Entry, RunStopping, StateOpened
from runkeel.core.jsontext import dumps
from runkeel.core.next_action import send_back
from runkeel.definitions.agent import Guardrail
from runkeel.definitions.context import Blocked, Repair
from runkeel.engine.run.context import RunContext
from runkeel.errors import error_location
from runkeel.messages.problems import describe

log = structlog.get_logger()

_FENCED = re.compile(r"\s*```(?:json)?(.*)```\s*", re.DOTALL)
_MAX_MESSAGE_CHARS = 4000


async def check_input(context: RunContext) -> ContentChecked:
    guardrails = context.agent.served.agent.input_guardrails
    if objection := await _objection(context, guardrails, context.run.request["input"]):
        return ContentChecked(stage="input", verdict="block", message=_text(objection))
    return ContentChecked(stage="input", verdict="pass")


async def check_output(context: RunContext) -> ContentChecked:
    run, agent = context.run, context.agent.served.agent
    assert run.answer is not None
    value: Any = run.answer.text
    typed = None
    if agent.output:
        fenced = _FENCED.fullmatch(value)
        try:
            text = (fenced[1] if fenced else value).encode("utf-8", "replace")
            value = agent.output.model_validate_json(text)
            dumps(typed := value.model_dump(mode="json", by_alias=True))
        except Exception as error:
            cause = describe(error) if isinstance(error, ValidationError) else type(error).__name__
            problem = f"Answer with only JSON that matches the schema. The errors: {cause}"
            return send_back(run, context.rules, "invalid_output", problem)
    objection = await _objection(context, agent.output_guardrails, value)
    if isinstance(objection, Repair):
        return send_back(run, context.rules, "guardrail", _text(objection))
    if objection:
        return ContentChecked(stage="output", verdict="block", message=_text(objection))
    return ContentChecked(stage="output", verdict="pass", output=typed)


async def _objection(
    context: RunContext, guardrails: Sequence[Guardrail], value: Any
) -> Exception | None:
    """A guardrail passes only by returning None or True."""
    for guardrail in guardrails:
        name = getattr(guardrail, "__name__", "a guardrail")
        try:
            verdict = await context.hook(guardrail, context.tool_context(), deepcopy(value))
        except (Repair, Blocked) as objection:
            return objection
        except Exception as error:
            log.error("a guardrail failed", guardrail=name, error=error_location(error))
            return Blocked(f"{name} failed ({type(error).__name__})")
        if verdict is not None and verdict is not True:
            return Blocked(verdict if isinstance(verdict, str) else f"{name} said no")
    return None


def _text(objection: Exception) -> str:
    return str(objection)[:_MAX_MESSAGE_CHARS] or "a guardrail said no"


def open_state(context: RunContext) -> Entry:
    schema = context.agent.served.state
    assert schema is not None
    try:
        dumps(state := schema.upgrade(context.run.state))
    except Exception as error:
        cause = describe(error) if isinstance(error, ValidationError) else type(error).__name__
        problem = f"the stored state does not fit the agent's schema, and is kept as it is: {cause}"
        return RunStopping(code="invalid_state", message=problem)
    return StateOpened(state=state, shape=schema.shape)
