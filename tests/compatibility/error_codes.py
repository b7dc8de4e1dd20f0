"""What each error code means, and which ones the source can produce."""

import ast
from pathlib import Path

import runkeel
from runkeel.core import next_step

OF_RUNS = {
    "max_steps": "The run needed another model call after its last allowed one.",
    "max_tool_calls": "A reply asked for more tool calls than were left. None of them ran.",
    "max_seconds": "The run used up its working time.",
    "max_tokens": "The next model call could have passed the cap on tokens.",
    "max_cost": "The next model call could have passed the cap on cost.",
    "tenant_budget": "The next model call could have passed the tenant's budget for the period.",
    "unbounded": "The run has a limit on cost or tokens, but a model call had no known upper "
    "bound. The model has no price, or an attachment or hosted tool has no stated size.",
    "deadline": "The request's `deadline` passed.",
    "loop_detected": "The model repeated a call that kept giving the same result.",
    "invalid_output": "After its repairs, the answer still did not match `output`, was cut off, "
    "or left its plan open.",
    "instructions_failed": "The instructions function refused the run, kept failing, or returned "
    "something other than text of an allowed size.",
    "invalid_state": "The stored state does not fit today's schema, or its summary failed.",
    "guardrail": "A guardrail blocked the input or the answer, or its repairs ran out.",
    "gave_up": "The model called `give_up`, or used up its replans.",
    "tool_failed": "A tool of the run or of a child raised `Fatal`. A retry makes the call again.",
    "refused": "The model or the provider refused the content.",
    "quota": "The provider's quota is used up, and so is that of every fallback.",
    "invalid_key": "The provider refused the API key.",
    "bad_request": "The provider refused the request itself, as for an unknown model or setting.",
    "context_overflow": "The prompt is too long for the model, even after compaction.",
    "model_error": "Model calls kept failing through their retries and fallbacks. Or a call that "
    "offered a hosted tool with `may_act` was cut off, and could not be repeated.",
    "too_many_crashes": "Workers kept dying in its code, even with no other tool or hook running.",
    "unknown_agent": "The run's agent, or one that it was handed over to, is no longer served.",
    "damaged_journal": "Its journal, a signal to it or an earlier turn of its session could not be "
    "read.",
    "internal_error": "A fault in runkeel stopped it at every try. The worker's log says where.",
    "unknown_tenant": "The run's tenant is not among the module's `tenants`.",
    "cancelled": "A `cancel`, an `erase` or its parent's end stopped it. It ends as `cancelled`.",
    "interrupted": "A later run of its session had `on_busy: interrupt`. It ends as `cancelled`.",
    "session_busy": "It had `on_busy: reject`, and its session was busy at its `not_before`.",
}
OF_COMMANDS = {
    "invalid_command": "It is not JSON, a field is missing, unknown or wrong, or an edit or answer "
    "was refused.",
    "too_large": "It is over the limit on size or nesting.",
    "unknown_upload": "An attachment names an upload that does not exist, or is someone else's.",
    "unknown_agent": "No worker has registered the agent, or none has served it for 14 days.",
    "unknown_tenant": "The agent's module has `tenants`, and not this one.",
    "unknown_run": "The tenant has no such run.",
    "unknown_schedule": "The tenant has no such schedule, or a deploy has removed it.",
    "unknown_tool": "A `pause` names a tool that no worker has had.",
    "unknown_pause": "The pause that a `resume` names does not exist, or has another scope.",
    "run_id_conflict": "The id was already used for a different request.",
    "not_allowed": "The signature is missing or wrong, the person is no approver, or the command "
    "does not apply to this run.",
    "unknown_call": "No call of the tenant was deferred with the key that a `complete` names.",
    "session_busy": "The run has `on_busy: reject`, and its session has an open turn.",
    "too_late": "The wait was already settled or has expired, or the run has ended.",
    "internal_error": "A fault in runkeel. The worker's log says where.",
}

# The functions that are given a code, with its position among their arguments.
_END_RUNS = {"stop_run": 0, "RunStopping": 0, "send_back": 2}
_REJECT_COMMANDS = {"Rejected": 0, "refuse": 1, "DecisionRefused": 0, "command_rejected": 1}
_SOURCE = Path(runkeel.__file__).parent


def codes_of_runs() -> set[str]:
    reserve = ast.parse((_SOURCE / "core/reserve.py").read_text(encoding="utf-8"))
    # There a limit's code is its key in a mapping of what is left.
    keys = [key for node in ast.walk(reserve) if isinstance(node, ast.Dict) for key in node.keys]
    keys += [node.slice for node in ast.walk(reserve) if isinstance(node, ast.Subscript)]
    return _passed_to(_END_RUNS) | _texts(keys) | set(next_step.FINAL_FAULTS)


def codes_of_commands() -> set[str]:
    return _passed_to(_REJECT_COMMANDS)


def _passed_to(functions: dict[str, int]) -> set[str]:
    given = []
    for path in _SOURCE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Call):
                name = getattr(node.func, "attr", None) or getattr(node.func, "id", None)
                if name in functions:
                    given += node.args[functions[name] :][:1]
                    given += [each.value for each in node.keywords if each.arg == "code"]
    return _texts(given)


def _texts(nodes) -> set[str]:
    branches = [b for n in nodes for b in ((n.body, n.orelse) if type(n) is ast.IfExp else [n])]
    return {n.value for n in branches if isinstance(n, ast.Constant) and isinstance(n.value, str)}
