"""runkeel's own tools: ask, give up, remember, delegate and hand over.

Each is declared by a function with no body, which gives the model its schema and description. What
it does is only to add entries to the journal, so it has no effect, and runs in a dry run too.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Annotated, Any, ClassVar

from pydantic import Field

from runkeel.core.calls import Call
from runkeel.core.children import start_child
from runkeel.core.entries import Entry, HandedOver, RunStopping
from runkeel.core.jsontext import Json
from runkeel.core.limits import as_seconds
from runkeel.core.request import LimitOverrides, tighten
from runkeel.core.rules import Rules
from runkeel.core.run import Run
from runkeel.core.times import SECOND
from runkeel.core.waits import QuestionWait
from runkeel.core.waits.answer_schemas import schema_problem
from runkeel.core.what_if import instead_of_waiting
from runkeel.definitions.agent import Agent, version_meant_by
from runkeel.definitions.context import ToolError
from runkeel.definitions.memory import StateSchema
from runkeel.definitions.tool import Local, Tool, tool

Text = Annotated[str, Field(min_length=1)]


def local_tool(declaration: Callable[..., Any], local: Local, **changes: Any) -> Tool:
    """Return a tool that looks like `declaration` and adds the entries that `local` returns."""
    return replace(tool(declaration), local=local, **changes)


def ask_tool(agent: Agent) -> Tool:
    lifetime = int(as_seconds("ask_expires_in", agent.ask_expires_in) * SECOND)

    def ask(question: Text, schema: dict[str, Any] | None = None) -> None:
        """Ask the person who made the request for something that is missing, and wait.

        Args:
            question: One clear question.
            schema: A JSON Schema that the answer must match, if free text will not do.
        """

    def local(run: Run, call: Call, rules: Rules, args: Json) -> list[Entry]:
        if args["schema"] is not None and (problem := schema_problem(args["schema"])):
            raise ToolError(f"the schema cannot be used: {problem}")
        if run.what_if_of:
            return [instead_of_waiting(call, "an answer")]
        question = QuestionWait(question=args["question"], schema=args["schema"])
        return [call.open_wait(question, expires_at=run.times.now + lifetime)]

    return local_tool(ask, local)


def give_up_tool() -> Tool:
    def give_up(reason: Text) -> None:
        """End the task as failed, when it cannot be done. Never pretend to have succeeded.

        Args:
            reason: What was tried, and why it cannot work.
        """

    def local(run: Run, call: Call, rules: Rules, args: Json) -> list[Entry]:
        stopped = RunStopping(code="gave_up", message=args["reason"][:2000])
        return [call.finish("done", "The task was given up."), stopped]

    return local_tool(give_up, local)


class _AsGiven:
    """Arguments that are passed on as they are, because the state's own schema validates them."""

    aliases: ClassVar[Mapping[str, str]] = {}

    def parse(self, given: Json, *, lenient: bool = False) -> Json:
        return given


def remember_tool(state: StateSchema) -> Tool:
    def remember() -> None:
        """Record facts as soon as you learn them. Give only the fields that change."""

    def local(run: Run, call: Call, rules: Rules, args: Json) -> list[Entry]:
        writable = state.memory.writable
        if not_writable := [name for name in args if name not in writable]:
            raise ToolError(
                f"{not_writable[0]!r} cannot be set. The fields are: {', '.join(writable)}"
            )
        result = call.finish("done", f"Recorded: {', '.join(args) or 'nothing'}.")
        result.state = state.patch(run.notes.state, args) or None
        return [result]

    return local_tool(remember, local, schema=state.writable_schema(), arguments=_AsGiven())


def child_tool(child: Agent) -> Tool:
    def delegate(task: Text) -> None:
        """Delegate a task to another agent, and get its answer.

        Args:
            task: The whole task: the agent sees nothing else of this conversation.
        """

    def local(run: Run, call: Call, rules: Rules, args: Json) -> list[Entry]:
        version = version_meant_by(child)
        return [start_child(run, call, rules, args["task"], agent=child.name, version=version)]

    description = child.description or f"Delegate a task to the {child.name} agent."
    return local_tool(delegate, local, name=child.name, description=description, delegates=True)


def handoff_tool(source: Agent, target: Agent) -> Tool:
    """Return the tool that hands over. If `target` means no version, the worker chooses one."""

    def hand_over() -> None: ...

    def local(run: Run, call: Call, rules: Rules, args: Json) -> list[Entry]:
        # The other calls would be judged by the next agent's tools and gates.
        if len(run.calls.open) > 1:
            raise ToolError("hand over in a reply that has no other tool call")
        # The request's limits are left out, since a retry may raise them.
        limits = LimitOverrides.of(tighten(source.limits, run.inherited_limits))
        return [
            call.finish("done", f"The {target.name} agent now has this conversation."),
            HandedOver(agent=target.name, limits=limits, agent_version=version_meant_by(target)),
        ]

    description = f"Hand the conversation over to the {target.name} agent. {target.description}"
    return local_tool(
        hand_over, local, name=f"hand_over_to_{target.name}", description=description.strip()
    )
