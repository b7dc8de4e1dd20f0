"""The exit statuses of the `runkeel` command."""

OK = 0
FAILED = 1  # A run failed or was cancelled.
MISTAKE = 2  # In the command line, a file or the settings, or a server cannot be reached.
REFUSED = 3  # A worker refused the command.
TIMED_OUT = 4  # The command was sent and may yet take effect, or the run goes on.


def for_run(status: str) -> int:
    """Return the exit status for a run that has ended."""
    return OK if status == "completed" else FAILED
