"""An agent, as its author declares it."""

import re
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Annotated, Any

from pydantic import BaseModel, Field

from runkeel.core.limits import Duration, Limits, as_seconds
from runkeel.core.versions import label_of
from runkeel.definitions.callables import function_of
from runkeel.definitions.context import ToolContext
from runkeel.definitions.memory import Memory, StateSchema
from runkeel.definitions.model import Model, with_fallbacks
from runkeel.definitions.output import OutputType
from runkeel.definitions.tool import Tool, Toolkit
from runkeel.errors import DefinitionError
from runkeel.field_checks import MustBe, check_fields, whole_number

AGENT_NAME = re.compile(r"[A-Za-z0-9_-]{1,48}")
_VERSION_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")

Guardrail = Callable[[ToolContext, Any], Any]

_LIST = MustBe("a list", accepts=list)
_INSTRUCTIONS = MustBe(
    "text, or a function of ctx that returns text", accepts=str | function_of(arguments=1)
)
_MODEL_CLASS = MustBe("a pydantic model class")
_SHARE = MustBe(
    "a number from 0 to 1", accepts=Annotated[float, Field(ge=0, le=1)] | None, shows_value=True
)


@dataclass(frozen=True, kw_only=True, eq=False)
class Agent:
    """A model, its instructions and tools, and the limits on each of its runs.

    Args:
        name: What a `run` command asks for.
        model: A model's name, or a `Model`.
        instructions: The system prompt, or a function of `ctx` that writes it for each run. The
            function may be async.
        description: What the agent is for, as told to agents that delegate or hand over to it.
        tools: Tools, toolkits, and agents to delegate to.
        limits: By default 10 steps.
        output: The type of the answer: a pydantic model, or any other that pydantic validates.
        state: A pydantic model for what the agent remembers.
        memory: What the model sees of `state`, and which changes are legal.
        input_guardrails: Functions of `(ctx, input)` that run before anything is spent.
        output_guardrails: Functions of `(ctx, output)` that may raise `Repair` or `Blocked`.
        stream_unchecked: Lets a streamed run show text before `output` and `output_guardrails`
            have passed it. If they then refuse it, it has been seen.
        max_repairs: How often a bad answer is sent back before the run fails.
        ask: Gives the model an `ask` tool, with which it puts a question to the caller and waits.
        ask_expires_in: How long a question waits for its answer.
        give_up: Gives the model a `give_up` tool, which ends the run as `gave_up`.
        plan: Makes the model write a plan first and judge each of its items.
        max_replans: How often the plan may be rewritten.
        handoffs: Agents, or their names, that may take the conversation over.
        version: Tells apart agents that have one name. A run or a session keeps its version
            while any worker serves it.
        share: This version's part of the new runs and sessions, from 0 to 1. The one version
            that has none is the default, and takes the rest.
    """

    name: str
    model: Annotated[Model | str, MustBe("a name or a Model")]
    instructions: Annotated[str | Callable[[ToolContext], str | Awaitable[str]], _INSTRUCTIONS] = ""
    description: str = ""
    tools: Annotated[Sequence["Tool | Toolkit | Agent"], _LIST] = ()
    limits: Annotated[Limits, MustBe("Limits(...)")] = field(default_factory=Limits)
    output: Any = None
    state: Annotated[type[BaseModel] | None, _MODEL_CLASS] = None
    memory: Annotated[Memory | None, MustBe("Memory(...)")] = None
    input_guardrails: Annotated[Sequence[Guardrail], _LIST] = ()
    output_guardrails: Annotated[Sequence[Guardrail], _LIST] = ()
    stream_unchecked: Annotated[bool, MustBe("True or False")] = False
    max_repairs: Annotated[int, whole_number(at_least=0)] = 2
    ask: bool = False
    ask_expires_in: Duration = timedelta(days=1)
    give_up: bool = False
    plan: bool = False
    max_replans: Annotated[int, whole_number(at_least=0)] = 2
    handoffs: Annotated[Sequence["Agent | str"], _LIST] = ()
    version: Annotated[str | None, MustBe("text, such as 'v2'", shows_value=True)] = None
    share: Annotated[float | None, _SHARE] = None

    def __post_init__(self) -> None:
        where = f"agent {self.name!r}"
        if not isinstance(self.name, str) or not AGENT_NAME.fullmatch(self.name):
            raise DefinitionError(f"{where}: a name is 1 to 48 letters, digits, '_' or '-'")
        check_fields(self, Agent, f"{where}: ")
        as_seconds(f"{where}: ask_expires_in", self.ask_expires_in)
        self._check_version(where)
        self._check_tools(where)
        if self.memory and not self.state:
            raise DefinitionError(f"{where}: memory needs state=")
        # Building these checks them, so that a mistake is reported at the line that made it.
        state_schema(self)
        output_type(self)
        with_fallbacks(self.model)

    def _check_version(self, where: str) -> None:
        if self.version is None and self.share is not None:
            raise DefinitionError(f"{where}: share needs version=")
        if self.version is not None and not _VERSION_NAME.fullmatch(self.version):
            raise DefinitionError(
                f"{where}: a version is 1 to 64 letters, digits, '_', '.' or '-', "
                "and begins with a letter or a digit"
            )

    def _check_tools(self, where: str) -> None:
        for item in self.tools:
            if not isinstance(item, Tool | Agent | Toolkit):
                shown = getattr(item, "__name__", item)
                raise DefinitionError(f"{where}: {shown!r} is not a tool: decorate it with @tool")
            if isinstance(item, Tool) and item.available and not self.state:
                raise DefinitionError(f"{where}: {item.name!r} has available=, which needs state=")
        refuse_duplicate_tools(
            where, (item.name for item in self.tools if isinstance(item, Tool | Agent))
        )


def label(agent: Agent) -> str:
    """Return an agent's name, with its version if it has one."""
    return label_of(agent.name, agent.version)


def version_meant_by(listed: Agent | str) -> str | None:
    """Return the version that a parent, a hand-over or a schedule insists on by listing an agent.

    A name or the default stands for the agent as a whole, whose shares then apply.
    """
    return listed.version if isinstance(listed, Agent) and listed.share is not None else None


def state_schema(agent: Agent) -> StateSchema | None:
    """Return the rules of an agent's state, if it has one."""
    if agent.state is None:
        return None
    return StateSchema(agent.state, agent.memory or Memory(), f"agent {agent.name!r}")


def output_type(agent: Agent) -> OutputType | None:
    """Return the type of an agent's answer, unless that is plain text."""
    if agent.output is None or agent.output is str:
        return None
    return OutputType(agent.output, f"agent {agent.name!r}")


def refuse_duplicate_tools(where: str, names: Iterable[str]) -> None:
    """Raise `DefinitionError` if two tools have the same name."""
    for name, count in Counter(names).items():
        if count > 1:
            raise DefinitionError(f"{where}: two tools are named {name!r}")
