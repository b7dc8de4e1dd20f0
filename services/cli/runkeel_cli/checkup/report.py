"""Runs the checks. One that fails is a finding, and stops only those that depend on it."""

from collections.abc import AsyncIterator

from runkeel.errors import RunkeelError
from runkeel.store.database import Database
from runkeel_cli.checkup import Finding, broker, database
from runkeel_worker.settings import Settings


async def examine(settings: Settings, module: str | None) -> list[tuple[str, Finding]]:
    """Each finding, with the area that it is about."""
    report: list[tuple[str, Finding]] = []

    async def check(area: str, findings: AsyncIterator[Finding]) -> list[Finding]:
        found = []
        try:
            async for finding in findings:
                found.append(finding)
        except RunkeelError as error:
            found.append(Finding("problem", str(error)))
        report.extend((area, finding) for finding in found)
        return found

    try:
        db = Database(settings.database_url, size=1)
    except RunkeelError as error:
        db = None
        report.append(("database", Finding("problem", str(error))))
    if db is not None:
        try:
            answers = (await check("database", database.server(db, settings)))[0].level == "ok"
            if answers and not database.is_new_file(db):
                [schema] = await check("schema", database.layout(db, settings))
                if schema.level == "ok":
                    await check("work", database.work(db))
        finally:
            await db.close()
    await check("broker", broker.check(db, settings))
    if module:
        # It brings in the openai client, which is slow to import.
        from runkeel_cli.checkup import agents

        await check("agents", agents.check(module, settings))
    return report
