"""Loading the script that `--script` names."""

from runkeel.definitions.deployment import import_target
from runkeel.errors import RunkeelError
from runkeel.testing.script import Script


def load_script(target: str) -> Script:
    """Return the `script` of a module or a file."""
    script: Script | None = getattr(import_target(target), "script", None)
    if script is None or not (callable(script) or isinstance(script, list | tuple)):
        raise RunkeelError(f"--script: {target} has no `script`, a list of replies or a function")
    return script
