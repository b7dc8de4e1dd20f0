"""Run LLM agents durably, within limits, with approvals."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from runkeel.client.blocking import BlockingClient
    from runkeel.client.client import Client
    from runkeel.client.run_stream import RunStream
    from runkeel.core.limits import Limits
    from runkeel.definitions.agent import Agent
    from runkeel.definitions.context import (
        Blocked,
        Fatal,
        Repair,
        Retryable,
        ToolContext,
        ToolError,
    )
    from runkeel.definitions.error_handlers import on_error
    from runkeel.definitions.later import Deferred, Sleep
    from runkeel.definitions.memory import Memory
    from runkeel.definitions.model import HostedTool, Model, Price
    from runkeel.definitions.schedule import Schedule
    from runkeel.definitions.tenant import Tenant
    from runkeel.definitions.tool import Approval, Tool, tool
    from runkeel.errors import InvalidQuery, RunkeelError
    from runkeel.messages.events import Event, RunFinished
    from runkeel.messages.reading import Rejected
    from runkeel.reports.readings import (
        Listing,
        PauseDetails,
        RunDetails,
        RunOverview,
        RunTranscript,
        SessionTranscript,
        WaitDetails,
    )
    from runkeel.worker.guest import Worker

__all__ = [
    "Agent",
    "Approval",
    "Blocked",
    "BlockingClient",
    "Client",
    "Deferred",
    "Event",
    "Fatal",
    "HostedTool",
    "InvalidQuery",
    "Limits",
    "Listing",
    "Memory",
    "Model",
    "PauseDetails",
    "Price",
    "Rejected",
    "Repair",
    "Retryable",
    "RunDetails",
    "RunFinished",
    "RunOverview",
    "RunStream",
    "RunTranscript",
    "RunkeelError",
    "Schedule",
    "SessionTranscript",
    "Sleep",
    "Tenant",
    "Tool",
    "ToolContext",
    "ToolError",
    "WaitDetails",
    "Worker",
    "on_error",
    "tool",
]

# Each name is imported when it is first used, so that the command line starts quickly.
_MODULES = {
    "client.blocking": ("BlockingClient",),
    "client.client": ("Client",),
    "client.run_stream": ("RunStream",),
    "core.limits": ("Limits",),
    "definitions.agent": ("Agent",),
    "definitions.context": ("Blocked", "Fatal", "Repair", "Retryable", "ToolContext", "ToolError"),
    "definitions.error_handlers": ("on_error",),
    "definitions.later": ("Deferred", "Sleep"),
    "definitions.memory": ("Memory",),
    "definitions.model": ("HostedTool", "Model", "Price"),
    "definitions.schedule": ("Schedule",),
    "definitions.tenant": ("Tenant",),
    "definitions.tool": ("Approval", "Tool", "tool"),
    "errors": ("InvalidQuery", "RunkeelError"),
    "messages.events": ("Event", "RunFinished"),
    "messages.reading": ("Rejected",),
    "reports.readings": (
        "Listing",
        "PauseDetails",
        "RunDetails",
        "RunOverview",
        "RunTranscript",
        "SessionTranscript",
        "WaitDetails",
    ),
    "worker.guest": ("Worker",),
}

if not TYPE_CHECKING:  # A type checker would otherwise accept any misspelt name.

    def __getattr__(name: str) -> Any:
        for module, names in _MODULES.items():
            if name in names:
                return getattr(import_module(f"runkeel.{module}"), name)
        raise AttributeError(f"module 'runkeel' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
