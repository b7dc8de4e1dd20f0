"""What every toolkit checks when it is declared."""

from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

from runkeel.definitions.tool import Options
from runkeel.errors import DefinitionError, MissingExtra


def require_extra(feature: str, extra: str, module: str) -> None:
    if find_spec(module) is None:
        raise MissingExtra(feature, extra)


def check_remote_options(where: str, options: Mapping[str, Any]) -> None:
    if not isinstance(options, Mapping):
        raise DefinitionError(f"{where}: its options must be a dict, such as {{'effect': 'read'}}")
    if unknown := options.keys() - Options.__optional_keys__:
        raise DefinitionError(f"{where}: there is no option {min(unknown)!r}")
    if options.get("effect") == "transactional":
        raise DefinitionError(f"{where}: another server cannot join runkeel's transaction")


def refuse_effect(where: str, options: Options) -> None:
    if "effect" in options:
        raise DefinitionError(f"{where}: the effect of its tools is fixed")
