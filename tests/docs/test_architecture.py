"""The architecture page names real files and tests, and its journal is that of a real run."""

import re

from sqlalchemy import select

from runkeel.core.entries import decode_page
from runkeel.engine.run import perform
from runkeel.store import tables
from runkeel.testing import Call, Harness, ScriptedModel
from tests.support.agents import agent, paying
from tests.support.databases import database_of
from tests.support.workers import ROOT

PAGE = (ROOT / "docs/explanation/architecture.md").read_text(encoding="utf-8")


async def test_the_annotated_journal_is_what_a_run_stores(monkeypatch):
    monkeypatch.setattr(perform, "_OVERLAP_SECONDS", 600)  # Or a busy machine would add commits.
    model = ScriptedModel([Call("pay", cents=25_000), "Refunded."])
    async with Harness(agent(paying([], approval=True)), model) as harness:
        await harness.approve(await harness.run("Refund order A-1."))
        async with database_of(harness).read() as connection:
            query = select(tables.journal.c["position", "page"]).order_by("position")
            pages = (await connection.execute(query)).all()

    stored = [
        (str(position), type(entry).__name__, entry.kind)
        for position, page in pages
        for entry in decode_page(page)
    ]
    if stored[1] == ("1", "RunResumed", "resumed"):  # The scheduler claimed it, and not intake.
        del stored[1]
    assert re.findall(r"^\| (\d) \| `(\w+)` \| `(\w+)` \|", PAGE, re.MULTILINE) == stored


def test_every_file_that_the_page_or_the_glossary_names_exists():
    text = PAGE + (ROOT / "docs/reference/glossary.md").read_text(encoding="utf-8")
    named = set(re.findall(r"`((?:core|engine|store|messages|brokers)/[\w/.]*)`", text))
    assert len(named) > 20
    assert [name for name in named if not (ROOT / "shared/runkeel" / name).exists()] == []
