"""The decisions that consoles have sent, and what has become of each.

A console records a decision before it gives it to the broker, so that every console can show it
while no worker runs. A worker adds only a refusal. Any other fate is read from the wait's own row.
This is never the record: no run depends on anything here.
"""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields
from enum import StrEnum
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Row, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.entries import VoteCast
from runkeel.core.jsontext import dumps
from runkeel.core.terms import is_among
from runkeel.core.times import timestamp
from runkeel.core.waits import DecisionCommand
from runkeel.store.clock import NOW
from runkeel.store.dialects import upsert
from runkeel.store.listings import Tenants, among_tenants
from runkeel.store.rows import WaitRow, columns_of
from runkeel.store.tables import sent_decisions, waits

_sent = sent_decisions.c


class Fate(StrEnum):
    """What has become of a sent decision."""

    UNCONFIRMED = "unconfirmed"  # The broker has not said that it has the command.
    PENDING = "pending"
    APPLIED = "applied"  # It settled the wait, or was counted as a vote.
    REPEATED = "repeated"  # The same decision of the same person was applied.
    OVERTAKEN = "overtaken"  # The wait had ended in another way.
    REFUSED = "refused"

    @property
    def is_final(self) -> bool:
        return self not in (Fate.UNCONFIRMED, Fate.PENDING)

    @property
    def took_effect(self) -> bool:
        return self in (Fate.APPLIED, Fate.REPEATED)


class Refusal(NamedTuple):
    """Why a worker refused a decision, as in its `command.rejected`."""

    code: str
    message: str


@dataclass(frozen=True, kw_only=True)
class SentDecision:
    """One person's decision on one wait, with its fate so far."""

    command_id: str
    tenant: str
    wait_id: str
    sender: str
    verdict: str
    is_edit: bool
    typed: dict[str, str]  # Empty once the wait has ended.
    sent_at: str
    fate: Fate
    refusal: Refusal | None
    is_seen: bool


async def add(
    connection: AsyncConnection, command: DecisionCommand, typed: Mapping[str, str]
) -> bool:
    """Record a decision that is about to be sent. Return False if its wait no longer exists.

    This needs a transaction. Its lock keeps what was typed from outliving the wait or an erasure.
    """
    decision = command.decision
    its_wait = select(waits.c.run, waits.c.verdict).where(waits.c.id == decision.wait_id)
    wait = (await connection.execute(its_wait.with_for_update(read=True))).first()
    if wait is None:
        return False
    new = upsert(connection, sent_decisions).values(
        command_id=command.command_id,
        wait=decision.wait_id,
        run=wait.run,
        sender=decision.by,
        verdict=decision.verdict,
        is_edit=decision.arguments is not None,
        digest=command.decision_hash,
        typed=None if wait.verdict else dumps(dict(typed)),
        sent_at=NOW,
    )
    await connection.execute(new.on_conflict_do_nothing())
    return True


async def mark_on_broker(connection: AsyncConnection, command_id: str) -> None:
    await _update(connection, _sent.command_id == command_id, on_broker=True)


async def mark_refused(connection: AsyncConnection, command_id: str, refusal: Refusal) -> None:
    """Record a worker's refusal of a command, if it was a console that sent it."""
    await _update(connection, _sent.command_id == command_id, refusal=dumps(refusal))


async def mark_seen(connection: AsyncConnection, command_ids: Collection[str]) -> None:
    await _update(connection, _sent.command_id.in_(command_ids), seen_at=NOW)


async def forget_typed(connection: AsyncConnection, wait_id: str) -> None:
    """Drop the forms of a wait that has ended. An edit in one of them may hold a secret."""
    await _update(connection, _sent.wait == wait_id, typed=None)


async def _update(connection: AsyncConnection, which: ColumnElement[bool], **values: Any) -> None:
    await connection.execute(update(sent_decisions).where(which).values(**values))


async def on_waits(connection: AsyncConnection, wait_ids: Collection[str]) -> list[SentDecision]:
    """Return the decisions that were sent on these waits, the newest first."""
    return await _read(connection, _sent.wait.in_(wait_ids))


async def unseen_by(
    connection: AsyncConnection, sender: str, tenants: Tenants, limit: int
) -> list[SentDecision]:
    """Return the newest of a person's decisions whose final fate they have not been shown."""
    in_tenants = among_tenants(waits.c.tenant, tenants)
    which = (_sent.sender == sender) & _sent.seen_at.is_(None) & in_tenants
    return await _read(connection, which, limit)


async def _read(
    connection: AsyncConnection, which: ColumnElement[bool], limit: int | None = None
) -> list[SentDecision]:
    of_the_wait = (column.label(f"wait_{column.name}") for column in columns_of(WaitRow, waits))
    query = (
        select(sent_decisions, *of_the_wait)
        .join(waits, waits.c.id == _sent.wait)
        .where(which)
        .order_by(_sent.sent_at.desc())
        .limit(limit)
    )
    return [_sent_decision(row) for row in await connection.execute(query)]


def _sent_decision(row: Row[Any]) -> SentDecision:
    wait = WaitRow(**{each.name: row._mapping[f"wait_{each.name}"] for each in fields(WaitRow)})
    refusal = Refusal(*json.loads(row.refusal)) if row.refusal else None
    return SentDecision(
        command_id=row.command_id,
        tenant=wait.tenant,
        wait_id=wait.id,
        sender=row.sender,
        verdict=row.verdict,
        is_edit=row.is_edit,
        typed=json.loads(row.typed or "{}"),
        sent_at=timestamp(row.sent_at),
        fate=_fate(row, refusal, wait),
        refusal=refusal,
        is_seen=row.seen_at is not None,
    )


def _fate(sent: Row[Any], refusal: Refusal | None, wait: WaitRow) -> Fate:
    settled = wait.settlement
    if any(entry and entry.command_id == sent.command_id for entry in (*wait.votes, settled)):
        return Fate.APPLIED
    if refusal:
        return Fate.OVERTAKEN if settled and refusal.code == "too_late" else Fate.REFUSED
    if settled and settled.digest == sent.digest:
        return Fate.REPEATED
    votes_stand = settled is None or (settled.yeses and settled.arguments is None)
    if votes_stand and any(_repeats(sent, vote) for vote in wait.votes):
        return Fate.REPEATED
    if settled:
        return Fate.OVERTAKEN
    return Fate.PENDING if sent.on_broker else Fate.UNCONFIRMED


def _repeats(sent: Row[Any], vote: VoteCast) -> bool:
    is_plain_yes = sent.verdict in ("approve", "retry") and not sent.is_edit
    return bool(vote.digest == sent.digest or (is_plain_yes and is_among(sent.sender, [vote.by])))
