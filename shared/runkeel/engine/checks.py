"""Typed output, guardrails and stored state: users' verdicts, journalled."""

import re
from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import structlog
from pydantic import ValidationError

from runkeel.core import entries as e
from runkeel.core.jsontext import dumps
from runkeel.core.next_action import send_back
from runkeel.definitions.agent import Guardrail
from runkeel.definitions.context import Blocked, Repair
from runkeel.engine.claim import Claim
from runkeel.engine.threads import where
from runkeel.messages.problems import describe

log = structlog.get_logger()

_FENCED = re.compile(r"\s*```(?:json)?(.*)```\s*", re.DOTALL)
_MAX_MESSAGE_CHARS = 4000


async def check_input(claim: Claim) -> e.Checked:
    guardrails = claim.agent.served.agent.input_guardrails
    if objection := await _objection(claim, guardrails, claim.run.request["input"]):
        return e.Checked(stage="input", verdict="block", message=_text(objection))
    return e.Checked(stage="input", verdict="pass")


async def check_output(claim: Claim) -> e.Checked:
    run, agent = claim.run, claim.agent.served.agent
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
            return send_back(run, claim.rules, "invalid_output", problem)
    objection = await _objection(claim, agent.output_guardrails, value)
    if isinstance(objection, Repair):
        return send_back(run, claim.rules, "guardrail", _text(objection))
    if objection:
        return e.Checked(stage="output", verdict="block", message=_text(objection))
    return e.Checked(stage="output", verdict="pass", output=typed)


async def _objection(claim: Claim, guardrails: Sequence[Guardrail], value: Any) -> Exception | None:
    """A guardrail passes only by returning None or True."""
    for guardrail in guardrails:
        name = getattr(guardrail, "__name__", "a guardrail")
        try:
            verdict = await claim.hook(guardrail, claim.context(), deepcopy(value))
        except (Repair, Blocked) as objection:
            return objection
        except Exception as error:
            log.error("a guardrail failed", guardrail=name, error=where(error))
            return Blocked(f"{name} failed ({type(error).__name__})")
        if verdict is not None and verdict is not True:
            return Blocked(verdict if isinstance(verdict, str) else f"{name} said no")
    return None


def _text(objection: Exception) -> str:
    return str(objection)[:_MAX_MESSAGE_CHARS] or "a guardrail said no"


def open_state(claim: Claim) -> e.Entry:
    schema = claim.agent.served.state
    assert schema is not None
    try:
        dumps(state := schema.upgrade(claim.run.state))
    except Exception as error:
        cause = describe(error) if isinstance(error, ValidationError) else type(error).__name__
        problem = f"the stored state does not fit the agent's schema, and is kept as it is: {cause}"
        return e.Stopped(code="invalid_state", message=problem)
    return e.StateOpened(state=state, shape=schema.shape)
