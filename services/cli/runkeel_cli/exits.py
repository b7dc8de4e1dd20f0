"""Exit statuses."""

OK = 0
FAILED = 1  # A run failed or was cancelled.
MISTAKE = 2  # In the command line, a file or the settings, or a server cannot be reached.
REFUSED = 3  # A worker refused the command.
TIMED_OUT = 4  # The command was sent and may yet take effect, or the run goes on.
