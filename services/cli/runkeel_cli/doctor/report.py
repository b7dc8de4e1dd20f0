"""Running all the checks. One that fails is a finding, and stops only those that depend on it."""

from collections.abc import AsyncIterator
from typing import NamedTuple

from runkeel.errors import RunkeelError
from runkeel.store.database import Database
from runkeel.worker.settings import Settings
from runkeel_cli.doctor import Finding, broker, database


class AreaFinding(NamedTuple):
    """A finding, with the area that it is about, such as "database"."""

    area: str
    finding: Finding


async def examine(settings: Settings, module: str | None) -> list[AreaFinding]:
    """Check the database, the broker and, if a module is given, its agents."""
    db = None
    try:
        db = Database(settings.database_url, size=1)
    except RunkeelError as error:
        report = [AreaFinding("database", Finding("problem", str(error)))]
    else:
        try:
            report = await _examine_database(db, settings)
        finally:
            await db.close()
    report += await _run_check("broker", broker.check(db, settings))
    if module:
        # It brings in the openai client, which is slow to import.
        from runkeel_cli.doctor import agents

        has_schema = any(area == "work" for area, _ in report)
        db = Database(settings.database_url, size=1) if has_schema else None
        try:
            report += await _run_check("agents", agents.check(module, settings, db))
        finally:
            if db:
                await db.close()
    return report


async def _examine_database(db: Database, settings: Settings) -> list[AreaFinding]:
    """Check the server, the schema and the work in progress, for as long as each is sound."""
    report = await _run_check("database", database.server(db, settings))
    server_answers = report[0].finding.level == "ok"
    if not server_answers or database.is_new_file(db):
        return report
    [schema] = await _run_check("schema", database.layout(db, settings))
    report.append(schema)
    if schema.finding.level == "ok":
        report += await _run_check("work", database.work(db))
    return report


async def _run_check(area: str, check: AsyncIterator[Finding]) -> list[AreaFinding]:
    """Return a check's findings. An error that ends it early is the last of them."""
    report = []
    try:
        async for finding in check:
            report.append(AreaFinding(area, finding))
    except RunkeelError as error:
        report.append(AreaFinding(area, Finding("problem", str(error))))
    return report
