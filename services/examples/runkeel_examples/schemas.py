"""Keeping a model's docstring out of its JSON Schema."""

from typing import Any

from pydantic import ConfigDict


def _drop_description(schema: dict[str, Any]) -> None:
    schema.pop("description", None)


# pydantic copies a class's docstring into its schema, which the LLM is sent and state is stored
# under. Use this as `model_config` when the docstring is only for people.
DOCSTRING_IS_FOR_PEOPLE = ConfigDict(json_schema_extra=_drop_description)
