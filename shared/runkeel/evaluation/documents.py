"""Reading YAML, JSON and JSON Lines files as JSON values, within limits."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from runkeel.core import jsontext
from runkeel.errors import RunkeelError
from runkeel.textfiles import read_text

MAX_BYTES = 32 * 1024 * 1024  # Room for the largest upload, as base64.
MAX_VALUES = 1_000_000  # With YAML's aliases expanded.

_TAG = "tag:yaml.org,2002:"
# YAML 1.1 would make a boolean of `no`, a date of 2030-01-31 and the number 7 of 007.
_PLAIN_SCALARS = {
    "null": "~|null|Null|NULL|",
    "bool": "true|True|TRUE|false|False|FALSE",
    "int": "-?(?:0|[1-9][0-9]{0,99})",
    "float": r"-?(?:0|[1-9][0-9]{0,99})\.[0-9]+(?:[eE][-+][0-9]{1,3})?",
    "merge": "<<",
}


class _JsonLikeLoader(yaml.SafeLoader):
    """A YAML loader that reads an unquoted value as text unless JSON would spell it so."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        None: [(_TAG + tag, re.compile(f"(?:{form})$")) for tag, form in _PLAIN_SCALARS.items()]
    }


def read_document(path: Path, max_bytes: int = MAX_BYTES, suffix: str = "") -> Any:
    """Return a file's value, which for JSON Lines is a list. `suffix` overrides its own."""
    text = read_text(path, max_bytes)
    try:
        match suffix or path.suffix.lower():
            case ".json":
                return jsontext.parse(text)
            case ".jsonl" | ".ndjson":
                return list(_parse_json_lines(text))
        return _parse_yaml(text)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise RunkeelError(f"{path}: line {line}: {error.problem}") from None
    except RecursionError:
        raise RunkeelError(f"{path}: {jsontext.TooDeep()}") from None
    except (ValueError, yaml.YAMLError) as error:
        raise RunkeelError(f"{path}: {' '.join(str(error).split())}") from None


def _parse_json_lines(text: str) -> Iterator[Any]:
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        try:
            if line.strip():
                yield jsontext.parse(line)
        except json.JSONDecodeError as error:  # Its full text would say "line 1".
            raise ValueError(f"line {number}: {error.msg}") from None
        except ValueError as error:
            raise ValueError(f"line {number}: {error}") from None


def _parse_yaml(text: str) -> Any:
    loader = _JsonLikeLoader(text)
    root = loader.get_single_node()
    if root is None:
        return None
    _check_nodes(root)
    value = loader.construct_document(root)
    jsontext.dumps(value)  # Refuses a number that is not finite.
    return value


def _check_nodes(root: yaml.Node) -> None:
    """Refuse what JSON cannot say, and what would be costly to build, before it is built."""
    allowed = {_TAG + tag for tag in (*_PLAIN_SCALARS, "str", "seq", "map")}
    pending = [(root, 0)]
    count = 1
    while pending:
        node, depth = pending.pop()
        if node.tag not in allowed:
            raise _error_at(node, f"the tag {node.tag} is not allowed: quote the text")
        if isinstance(node, yaml.ScalarNode):
            continue
        if depth >= jsontext.MAX_DEPTH:
            raise jsontext.TooDeep
        children = _values_of(node) if isinstance(node, yaml.MappingNode) else node.value
        count += len(children)
        if count > MAX_VALUES:
            raise ValueError(f"has more than {MAX_VALUES:,} values")
        pending += [(each, depth + 1) for each in children]


def _values_of(mapping: yaml.MappingNode) -> list[yaml.Node]:
    """Return a mapping's values, after checking its keys and marking each as text."""
    seen = set()
    for key, _ in mapping.value:
        if not isinstance(key, yaml.ScalarNode):
            raise _error_at(key, "a key must be text: quote a value that starts with '{'")
        if key.value in seen:
            raise _error_at(key, f"the key {key.value[:80]!r} appears twice")
        seen.add(key.value)
        if key.tag != _TAG + "merge":
            key.tag = _TAG + "str"
    return [value for _, value in mapping.value]


def _error_at(node: yaml.Node, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)


def as_yaml(value: Any) -> str:
    """Return YAML that `read_document` reads back as the same value."""
    # Unescaped, some characters would be read back as line breaks, or mislead in a terminal.
    readable = json.dumps(value, ensure_ascii=False).isprintable()
    return yaml.safe_dump(value, sort_keys=False, allow_unicode=readable, width=100)
