"""The logger that all of runkeel writes to.

runkeel's own commands configure structlog. In someone else's process nothing may have, and
structlog would then print every line on standard output. There the lines go to the standard
library's logger `runkeel`, which the process's owner controls.
"""

import logging
from typing import Any, cast

import structlog
from structlog.typing import FilteringBoundLogger

_NAME = "runkeel"

_THROUGH_THE_STANDARD_LIBRARY = structlog.wrap_logger(
    logging.getLogger(_NAME),
    wrapper_class=structlog.stdlib.BoundLogger,
    processors=[
        structlog.stdlib.filter_by_level,
        structlog.contextvars.merge_contextvars,
        # As its repr, a value cannot move the cursor or forge a line.
        structlog.dev.ConsoleRenderer(
            colors=False, pad_event_to=0, repr_native_str=True, sort_keys=False
        ),
    ],
)


class _Log:
    """Chooses where a line goes when it is written, since structlog may be configured late."""

    def __getattr__(self, name: str) -> Any:
        if structlog.is_configured():
            return getattr(structlog.get_logger(_NAME), name)  # noqa: TID251
        return getattr(_THROUGH_THE_STANDARD_LIBRARY, name)


log = cast(FilteringBoundLogger, _Log())
