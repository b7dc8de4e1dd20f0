"""`python -m tests.docs.reference` writes the reference pages from the code."""

import re
from collections.abc import Iterable, Sequence

from tests.compatibility import command_line, error_codes, schemas
from tests.compatibility.items import Item
from tests.compatibility.python_names import python_names
from tests.docs.pages import ROOT

NOTICE = "<!-- Written by python -m tests.docs.reference. Change the code, not this page. -->"
_EXITS = {
    "OK": "It worked.",
    "FAILED": "A run failed or was cancelled, or a check, an evaluation or a replay did not pass.",
    "MISTAKE": "A mistake in the command, a file or the settings, or a server cannot be reached.",
    "REFUSED": "A worker refused the command.",
    "TIMED_OUT": "The wait ended. The command may yet take effect, or the run goes on.",
}
OTHER_VARIABLES = {
    "OPENAI_API_KEY": "The key for models that have no `api_key` or `base_url` of their own.",
    "OPENAI_BASE_URL": "Their address. By default OpenAI's.",
    "RUNKEEL_EXAMPLE_MODEL": "The model that the example agents call.",
    "RUNKEEL_EXAMPLE_CHECKOUTS": "The SQLite file in which `gifts` keeps its drafts.",
    "RUNKEEL_EXAMPLE_RECORDS": "The SQLite file in which the services of `invoices` keep records.",
}
FOLDER = ROOT / "docs/reference"


def pages() -> dict[str, str]:
    """Return the text of each generated page, by its file's name."""
    return {
        "python-api.md": _page("Python API", _python()),
        "message-fields.md": _page("Message fields", _messages()),
        "error-codes.md": _page("Error codes", _errors()),
        "command-line.md": _page("Command line", _commands()),
        "settings.md": _page("Settings", _settings()),
        "evaluation-cases.md": _page("Evaluation cases", _cases()),
    }


def _python() -> Iterable[str]:
    yield "Only these four modules are public. A duration is seconds or a `timedelta`."
    yield "A parameter is given by name unless it is listed under *By position*."
    for module in python_names():
        yield from (f"## `{module.name}`", module.about)
        for item in module.parts:
            yield from _callable(item, "###", "")


def _callable(item: Item, level: str, owner: str) -> Iterable[str]:
    yield from (f"{level} `{owner}{item.name}`", item.about)
    if item.fixed.startswith("a kind of"):
        yield f"A subclass of `{item.fixed.split()[-1]}`."
    if item.types and item.types != ["None"]:
        yield f"{'Awaited, it gives' if 'async' in item.fixed else 'Returns'} {_types(item)}."
    methods = [part for part in item.parts if part.name.endswith("()")]
    if placed := [f"`{part.name}`" for part in item.parts if part.fixed.startswith("position")]:
        yield f"By position: {', '.join(placed)}."
    yield _fields("Parameter", [part for part in item.parts if part.given])
    yield _fields(
        "Attribute", [part for part in item.parts if not part.given and part not in methods]
    )
    if item.name == "BlockingClient":
        yield f"It has {', '.join(f'`{method.name}`' for method in methods)}, as `Client` does."
    else:
        for method in methods:
            yield from _callable(method, "####", f"{item.name}.")


def _messages() -> Iterable[str]:
    yield (
        "[Commands and events](commands-and-events.md) explains them, and `runkeel asyncapi` "
        "prints their JSON Schemas. A capitalised name is the type of a nested object."
    )
    yield "## Commands"
    yield from _objects(schemas.commands())
    yield from (
        "## Events",
        "The `data` of each, and of each [live message](../how-to/stream-replies.md), is inside "
        "the envelope.",
    )
    yield from _objects(schemas.events())


def _cases() -> Iterable[str]:
    yield "[Evaluation and replay](../how-to/evaluate-an-agent.md) explains them."
    yield "## A case"
    yield from _objects(schemas.cases())
    yield "## A report"
    yield from _objects(schemas.reports())


def _objects(items: list[Item]) -> Iterable[str]:
    for item in items:
        yield from (f"### `{item.name}`", item.about, _fields("Field", item.parts))


def _errors() -> Iterable[str]:
    yield "A later release may add codes. `error.message` names the cause."
    for title, codes in (
        ("`run.finished`", error_codes.OF_RUNS),
        ("`command.rejected`", error_codes.OF_COMMANDS),
    ):
        yield f"## In {title}"
        yield _table(("Code", "Meaning"), [(f"`{code}`", text) for code, text in codes.items()])


def _commands() -> Iterable[str]:
    commands = command_line.commands()
    every = [part for command in commands for part in command.parts]
    often = [part for part in every if part.name.startswith("-") and every.count(part) > 4]
    shared = [part for number, part in enumerate(often) if part not in often[:number]]
    shared = [part for part in shared if [each.name for each in shared].count(part.name) == 1]
    statuses = [(each.fixed, _EXITS[each.name]) for each in command_line.exit_statuses()]
    yield from (_table(("Exit status", "Meaning"), statuses), "## Shared flags", _flags(shared))
    for command in commands:
        prose, _, examples = command.about.partition("\b\n")
        yield from (f"## `{command.name}`", prose.strip(), examples and f"```sh\n{examples}\n```")
        yield _flags([part for part in command.parts if part not in shared])
        if names := [f"`{part.name}`" for part in command.parts if part in shared]:
            yield f"Shared flags: {', '.join(names)}."


def _flags(parts: list[Item]) -> str:
    def name(part: Item) -> str:
        aliases = [each for each in part.fixed.split() if each.startswith("-")]
        return ", ".join(f"`{each}`" for each in (part.name, *aliases))

    rows = [(name(part), _types(part), _default(part), part.about) for part in parts]
    return _table(("Argument", "Takes", "Default", "Meaning"), rows)


def _settings() -> Iterable[str]:
    yield "A flag overrides its variable. `Client` reads those for its connections and its key."
    rows = [
        (f"`{each.name}`", f"`{each.fixed}`", _default(each), each.about)
        for each in command_line.settings()
    ]
    yield _table(("Variable", "Flag", "Default", "Meaning"), rows)
    yield _table(
        ("Variable", "Meaning"), [(f"`{name}`", text) for name, text in OTHER_VARIABLES.items()]
    )


def _fields(heading: str, parts: list[Item]) -> str:
    rows = [(f"`{part.name}`", _types(part), _default(part), part.about) for part in parts]
    given = all(part.given for part in parts)
    return _table((heading, "Type", "Default" if given else "Present", "Meaning"), rows)


def _types(item: Item) -> str:
    return " or ".join(f"`{each}`" for each in item.types if each != "null" or not item.given)


def _default(item: Item) -> str:
    if item.required:
        return "required" if item.given else "always"
    return f"`{item.default}`" if item.default else ""


def _table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Return a Markdown table without its empty columns, or nothing if it has no rows."""
    used = [column for column in range(len(headings)) if any(row[column] for row in rows)]
    lines = [headings, ["---"] * len(headings), *rows] if rows else []
    cells = [
        [re.sub(r"\s+", " ", line[column]).replace("|", r"\|") for column in used] for line in lines
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def _page(title: str, parts: Iterable[str]) -> str:
    return "\n\n".join(filter(None, (NOTICE, f"# {title}", *parts))) + "\n"


if __name__ == "__main__":
    for name, text in pages().items():
        (FOLDER / name).write_text(text, encoding="utf-8")
