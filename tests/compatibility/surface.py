"""The public surface. `python -m tests.compatibility.surface` records additions to it."""

import argparse
import hashlib
import json
import sys
from pathlib import Path

import runkeel_migrations
from tests.compatibility import command_line, error_codes, schemas, served
from tests.compatibility.items import Item, breakages, flatten
from tests.compatibility.python_names import python_names

SNAPSHOT = Path(__file__).with_name("surface.json")


def current() -> dict[str, dict]:
    sections = {
        "python": python_names(),
        "command line": command_line.commands(),
        "exit status": command_line.exit_statuses(),
        "setting": command_line.settings(),
        "command": schemas.commands(),
        "event": schemas.events(),
        "case file": schemas.cases(),
        "report": schemas.reports(),
        "run error": [Item(code) for code in error_codes.codes_of_runs()],
        "command error": [Item(code) for code in error_codes.codes_of_commands()],
        "metric": served.metrics(),
        "route": served.routes(),
        "migration": _migrations(),
    }
    return flatten([Item(name, parts=items) for name, items in sections.items()])


def recorded() -> dict[str, dict]:
    return json.loads(SNAPSHOT.read_text(encoding="utf-8"))


def _migrations() -> list[Item]:
    files = Path(runkeel_migrations.__file__).with_name("versions").glob("*.py")
    return [
        Item(path.name, fixed=hashlib.sha256(path.read_text("utf-8").encode()).hexdigest()[:16])
        for path in files
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--unreleased", action="store_true", help="what changed was never released")
    unreleased, surface = parser.parse_args().unreleased, current()
    if not unreleased and (broken := breakages(recorded(), surface)):
        sys.exit("\n".join(["Programs written against the last release would break:", *broken]))
    lines = (f"{json.dumps(path)}: {json.dumps(surface[path])}" for path in sorted(surface))
    SNAPSHOT.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


if __name__ == "__main__":
    main()
