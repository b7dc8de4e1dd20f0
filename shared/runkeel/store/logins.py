"""The console's logins, which every replica reads."""

import secrets
from collections.abc import Collection
from dataclasses import asdict, dataclass

from sqlalchemy import delete, insert, select
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.store.clock import NOW
from runkeel.store.dialects import upsert
from runkeel.store.rows import columns_of, fetch_all
from runkeel.store.tables import facts, logins

MAX_PER_USER = 20

_FORM_SECRET = "console_form_secret"


@dataclass(frozen=True, slots=True)
class LoginRow:
    """One browser's login."""

    cookie_sha256: str
    user_name: str
    proof: str
    ends_at: int


async def add(connection: AsyncConnection, login: LoginRow) -> None:
    """Store a login. Drop those that have ended, and the user's oldest beyond `MAX_PER_USER`."""
    too_many = (
        select(logins.c.cookie_sha256)
        .where(logins.c.user_name == login.user_name)
        .order_by(logins.c.ends_at.desc())
        .offset(MAX_PER_USER - 1)
    )
    await connection.execute(
        delete(logins).where((logins.c.ends_at <= NOW) | logins.c.cookie_sha256.in_(too_many))
    )
    await connection.execute(insert(logins), asdict(login))


async def find(connection: AsyncConnection, cookie_hashes: Collection[str]) -> list[LoginRow]:
    """Return the logins with these cookies that have not run out, the newest first."""
    query = (
        select(*columns_of(LoginRow, logins))
        .where(logins.c.cookie_sha256.in_(cookie_hashes), logins.c.ends_at > NOW)
        .order_by(logins.c.ends_at.desc())
    )
    return await fetch_all(connection, LoginRow, query)


async def end(connection: AsyncConnection, cookie_hashes: Collection[str]) -> None:
    await connection.execute(delete(logins).where(logins.c.cookie_sha256.in_(cookie_hashes)))


async def form_secret(connection: AsyncConnection) -> str:
    """Return the secret behind the forms of consoles that have no logins. The first makes it."""
    new = upsert(connection, facts).values(name=_FORM_SECRET, value=secrets.token_hex())
    await connection.execute(new.on_conflict_do_nothing())
    stored = await connection.execute(select(facts.c.value).where(facts.c.name == _FORM_SECRET))
    return str(stored.scalar_one())
