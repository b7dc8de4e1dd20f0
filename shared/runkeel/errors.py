"""Errors whose text is written for the person who has to fix them."""


class RunkeelError(Exception):
    """Something that a user can correct. The message names the cause and holds no secret."""


class DefinitionError(RunkeelError, ValueError):
    """An agent, tool, model or tenant is declared wrongly."""


class MissingExtra(RunkeelError, ImportError):
    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(
            f"{feature} needs runkeel's '{extra}' extra: "
            f"in a clone of runkeel, run pip install '.[{extra}]'"
        )
