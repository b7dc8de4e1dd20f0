"""The systems and configurations that send mail, and the ways in which a run can come out."""

from enum import Enum
from typing import NamedTuple


class Outcome(Enum):
    """Where a run stands once the restarted worker has dealt with it."""

    COMPLETED = "completed"
    TOLD_UNKNOWN = "went on, with the model told that the outcome is unknown"
    STOPPED = "stopped, until someone resumes them"
    ASKED = "waited for a person, and completed once resolved as done"


class Form(NamedTuple):
    """A system in one configuration."""

    system: str
    setting: str
    # For runkeel, the name of an agent. For a peer, a function that takes a `Job`.
    program: str


FORMS = {
    "runkeel": Form("runkeel", "defaults", "mailer"),
    "dbos": Form("DBOS", "defaults", "on_dbos:defaults"),
    "langgraph": Form("LangGraph", "defaults", "on_langgraph:defaults"),
    "temporal": Form("Temporal", "defaults", "on_temporal:defaults"),
    "runkeel-reconcile": Form("runkeel", "a `reconcile` hook", "reconciler"),
    "dbos-once": Form("DBOS", "`max_recovery_attempts=0`", "on_dbos:never_recovered"),
    "dbos-guard": Form("DBOS", "a guard in the tool", "on_dbos:guarded"),
    "langgraph-guard": Form(
        "LangGraph", '`durability="sync"` and a guard in the tool', "on_langgraph:guarded"
    ),
    "temporal-once": Form("Temporal", "`maximum_attempts=1`", "on_temporal:one_attempt"),
}
