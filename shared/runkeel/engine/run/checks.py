"""Asking the user's code about a run's input, its answer and its stored state."""

import re
from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy
from typing import Any

from pydantic import ValidationError

from runkeel import unexpected
from runkeel.core.entries import ContentChecked, Entry, RunStopping, StateOpened
from runkeel.core.jsontext import Json, dumps
from runkeel.core.next_action import send_back
from runkeel.core.rollback import mark_rolled_back, was_rolled_back
from runkeel.core.run_parts import Notes
from runkeel.definitions.agent import Guardrail
from runkeel.definitions.context import Blocked, Repair
from runkeel.definitions.memory import StateSchema
from runkeel.engine.run.context import RunContext
from runkeel.engine.threads import text_of, users_code
from runkeel.messages.problems import describe

_CODE_FENCE = re.compile(r"\s*```(?:json)?(.*)```\s*", re.DOTALL)
MAX_MESSAGE_CHARS = 4000


async def check_input(context: RunContext) -> ContentChecked:
    guardrails = context.agent.declared.input_guardrails
    if objection := await _first_objection(context, guardrails, context.run.request.input):
        return ContentChecked(stage="input", verdict="block", message=_message_of(objection))
    return ContentChecked(stage="input", verdict="pass")


async def check_output(context: RunContext) -> ContentChecked:
    """Parse the answer if the agent has an output type, and then put it before the guardrails."""
    run, agent = context.run, context.agent.declared
    assert run.ending.answer is not None
    answer: Any = run.ending.answer.text
    output_json = None
    if output := context.agent.output:
        try:
            with users_code():
                answer = output.parse(_without_code_fence(answer))
                output_json = output.as_json(answer)
            dumps(output_json)  # Raises for a value that the journal cannot hold, such as NaN.
        except Exception as error:
            if not isinstance(error, ValueError):  # Such a one only says that the answer is wrong.
                unexpected.report("the output's validation failed", error, hook="output")
            problem = f"Answer with only JSON that matches the schema. The errors: {_cause(error)}"
            return send_back(run, context.rules, "invalid_output", problem)
    objection = await _first_objection(context, agent.output_guardrails, answer)
    if isinstance(objection, Repair):
        return send_back(run, context.rules, "guardrail", _message_of(objection))
    if objection:
        return ContentChecked(stage="output", verdict="block", message=_message_of(objection))
    is_null = output is not None and output_json is None
    return ContentChecked(stage="output", verdict="pass", output=output_json, is_null=is_null)


def open_state(context: RunContext) -> Entry:
    """Return the state as today's schema reads it, or the entry that stops the run if it cannot."""
    schema = context.agent.state
    assert schema is not None
    try:
        with users_code():
            state = _in_todays_form(schema, context.run.notes)
        dumps(state)  # Raises for a value that the journal cannot hold.
    except Exception as error:
        unexpected.report("the stored state could not be opened", error, hook="state")
        problem = "the stored state does not fit the agent's schema, and is kept as it is"
        return RunStopping(code="invalid_state", message=f"{problem}: {_cause(error)}")
    return StateOpened(state=state, state_schema=schema.schema_hash)


def _in_todays_form(schema: StateSchema, notes: Notes) -> Json:
    """Return the stored state under today's schema.

    What an erasure has left of a state need not be valid, and must not block its session.
    """
    if not was_rolled_back(notes.state_schema):
        return schema.upgrade(notes.state)
    if notes.state_schema != mark_rolled_back(schema.schema_hash):
        with suppress(Exception):
            return schema.upgrade(notes.state)
    return schema.salvage(notes.state)


async def _first_objection(
    context: RunContext, guardrails: Sequence[Guardrail], value: Any
) -> Repair | Blocked | None:
    """Return the first guardrail's objection. One passes only by returning None or True."""
    for guardrail in guardrails:
        name = getattr(guardrail, "__name__", "a guardrail")
        try:
            verdict = await context.call_hook(guardrail, context.tool_context(), deepcopy(value))
        except (Repair, Blocked) as objection:
            return objection
        except Exception as error:
            unexpected.report("a guardrail failed", error, hook="guardrail", guardrail=name)
            return Blocked(f"{name} failed ({type(error).__name__})")
        if verdict is not None and verdict is not True:
            return Blocked(verdict if isinstance(verdict, str) else f"{name} said no")
    return None


def _without_code_fence(answer: str) -> str:
    fenced = _CODE_FENCE.fullmatch(answer)
    return fenced[1] if fenced else answer


def _message_of(objection: Exception) -> str:
    return text_of(objection)[:MAX_MESSAGE_CHARS] or "a guardrail said no"


def _cause(error: Exception) -> str:
    """Return what may be said of an error.

    Only pydantic's errors are known to hold no secret. Any other is named by its type alone.
    """
    return describe(error) if isinstance(error, ValidationError) else type(error).__name__
