"""What an operator's pause covers, and how a run waits for its end.

A pause is no part of any journal. The executor compares each action with the pauses in force, and
has the run wait in place of one that is covered.
"""

from collections.abc import Collection
from dataclasses import dataclass

from runkeel.core.actions import (
    Action,
    AskGuards,
    CallModel,
    CheckContent,
    RunReads,
    RunTool,
    StartRun,
    WriteInstructions,
)
from runkeel.core.rules import Rules
from runkeel.core.run import Run
from runkeel.core.versions import label_of, parts_of

ALL_TENANTS = "*"  # No tenant can have this name.
# How long a worker goes by the pauses that it has read. All releases have to agree on this.
TRUSTED_SECONDS = 2


@dataclass(frozen=True, slots=True)
class Target:
    """What a pause covers. With no agent and no tool, that is all that its tenant's runs do."""

    tenant: str
    agent: str | None = None
    agent_version: str | None = None
    tool: str | None = None

    @classmethod
    def named(cls, tenant: str, kind: str, name: str) -> "Target":
        """Return a tool or an agent as a person names it. One version is `support@v2`."""
        if kind == "tool":
            return cls(tenant, tool=name)
        agent, version = parts_of(name)
        return cls(tenant, agent, version if "@" in name else None)

    def covers(self, run: Run, version: str | None, tools: Collection[str]) -> bool:
        """Return whether it holds back a run's work under this version and with these tools."""
        return (
            self.tenant in (ALL_TENANTS, run.tenant)
            and self.agent in (None, run.agent)
            and self.agent_version in (None, version)
            and (self.tool is None or self.tool in tools)
        )

    def __str__(self) -> str:
        whose = "all tenants" if self.tenant == ALL_TENANTS else f"the tenant {self.tenant}"
        if self.agent:
            return f"the agent {label_of(self.agent, self.agent_version)} for {whose}"
        return f"the tool {self.tool} for {whose}" if self.tool else whose


def tools_used_by(action: Action, run: Run, rules: Rules) -> Collection[str] | None:
    """Return the tools that an action would use, or None if no pause holds such an action back.

    What only prepares a call is held back with it, so that it is done after the resume. What
    follows from a call that has been made goes on, such as `reconcile` or the check of an answer.
    """
    match action:
        case RunReads():
            return [call.tool for call in action.calls]
        case RunTool() | AskGuards():
            effect = rules.tools[action.call.tool].effect
            is_only_simulated = run.request.dry_run and effect not in ("read", "local")
            return [] if is_only_simulated else [action.call.tool]
        case CallModel():
            return rules.model_at(run.model.index).hosted_tools
        case StartRun() | CheckContent(stage="input") | WriteInstructions():
            return []
    return None
