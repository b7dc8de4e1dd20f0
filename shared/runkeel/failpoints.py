"""Named points at which the crash tests stop a process.

Only Python code inside the process can set `hook`: no setting or message reaches it.
"""

from collections.abc import Callable

hook: Callable[[str], None] | None = None


def reach(name: str) -> None:
    if hook is not None:
        hook(name)
