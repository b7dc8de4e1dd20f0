"""CSV that is safe to open in a spreadsheet, because its text stays text."""

import csv
import re
import sys
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from runkeel.reports.text import escape_hidden, visible_json
from runkeel.store.reportable import Reportable

# A spreadsheet runs such a cell as a formula, or rewrites it as a number or a date: 007, 1e5, 3-4.
_NOT_READ_AS_TEXT = re.compile(r"\s*[=+@'-]|[\t\n]|[\d\s.,:/eE%+-]+$")


def print_csv(
    items: Iterable[Reportable], columns: Sequence[str], *, figures: Collection[str]
) -> None:
    """Print these fields of each item.

    `figures` are the columns of our own numbers and times, which are left to be read as such.
    """
    writer = csv.writer(sys.stdout, lineterminator="\n", quoting=csv.QUOTE_ALL)
    writer.writerow(columns)
    for item in items:
        row = item.as_json()
        writer.writerow(row[name] if name in figures else _text_cell(row[name]) for name in columns)


def _text_cell(value: Any) -> str:
    if value is None:
        return ""
    text = escape_hidden(value) if isinstance(value, str) else visible_json(value)
    return f"'{text}" if _NOT_READ_AS_TEXT.match(text) else text
