"""The OpenAPI description of bodies that a route reads itself, and that FastAPI so cannot see."""

from typing import Any

from pydantic import BaseModel

from runkeel.core.jsontext import Json


def schema_of(model: type[BaseModel], *, optional: tuple[str, ...] = ()) -> Json:
    """Return the JSON Schema of a model that does not contain itself, with no reference in it.

    The fields in `optional` are those that the gateway fills in.
    """
    schema = model.model_json_schema()
    definitions = schema.pop("$defs", {})
    schema["required"] = [name for name in schema.get("required", ()) if name not in optional]

    def inline(part: Any) -> Any:
        if isinstance(part, list):
            return [inline(item) for item in part]
        if not isinstance(part, dict):
            return part
        target = definitions[part["$ref"].rpartition("/")[2]] if "$ref" in part else {}
        # A discriminator is a table of references, and only a hint.
        kept = {key: value for key, value in part.items() if key not in ("$ref", "discriminator")}
        return inline(target | kept) if target else {key: inline(kept[key]) for key in kept}

    inlined: Json = inline(schema)
    return inlined


def request_body(schema: Json, media_type: str = "application/json") -> Json:
    """Return a route's `openapi_extra` for a body with this schema."""
    return {"requestBody": {"required": True, "content": {media_type: {"schema": schema}}}}


def json_body(model: type[BaseModel]) -> Json:
    return request_body(schema_of(model))
