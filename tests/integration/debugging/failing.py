"""A module whose tool raises, and which writes each exception to the file in `ERRORS_FILE`."""

import os
from pathlib import Path

from runkeel import on_error, tool
from tests.support.agents import agent


@tool(effect="read", retries=0)
def look_up() -> str:
    """Look something up."""
    raise LookupError("the password is hunter2\n\x1b[2J12:00:00 [info] forged")


@on_error
def write_down(ctx, exception):
    with Path(os.environ["ERRORS_FILE"]).open("a") as file:
        print(ctx.run_id, type(exception).__name__, file=file)


under_another_name = write_down
clerk = agent(look_up)
