"""The forms of model requests, which `models/request_forms.py` explains.

A form holds only what code declares and nothing of any run, so neither an erasure nor retention
removes one.
"""

import json

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.jsontext import Json, dumps
from runkeel.store.dialects import upsert
from runkeel.store.tables import request_forms


async def add(connection: AsyncConnection, form_id: str, form: Json) -> None:
    """Store a form, unless it is there already."""
    statement = upsert(connection, request_forms).values(id=form_id, form=dumps(form))
    await connection.execute(statement.on_conflict_do_nothing())


async def read(connection: AsyncConnection, form_id: str) -> Json | None:
    """Return a form, or None if it is missing."""
    text = await connection.scalar(
        select(request_forms.c.form).where(request_forms.c.id == form_id)
    )
    return None if text is None else dict(json.loads(text))
