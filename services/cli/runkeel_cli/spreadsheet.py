"""CSV in which text stays text."""

import csv
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from runkeel.core.jsontext import Json
from runkeel.reports.text import json_escape, json_source, respell

# A spreadsheet runs such a cell as a formula, or rewrites it as a number or a date: 007, 1e5, 3-4.
_NOT_TEXT = re.compile(r"\s*[=+@'-]|[\t\n]|[\d\s.,:/eE%+-]+$")


def print_csv(rows: Iterable[Json], columns: Sequence[str], figures: Sequence[str]) -> None:
    """`figures` are the columns of our own numbers and times, which are left to be read as such."""
    writer = csv.writer(sys.stdout, lineterminator="\n", quoting=csv.QUOTE_ALL)
    writer.writerow(columns)
    writer.writerows([row[c] if c in figures else _text(row[c]) for c in columns] for row in rows)


def _text(value: Any) -> str:
    if value is None:
        return ""
    text = respell(value, json_escape) if isinstance(value, str) else json_source(value)
    return f"'{text}" if _NOT_TEXT.match(text) else text
