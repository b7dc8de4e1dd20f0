"""What the `gifts` tools depend on: two vendors, and a stand-in for a payment provider."""

import asyncio
import sqlite3
from dataclasses import dataclass

from pydantic import TypeAdapter

from runkeel import Tool, ToolContext
from runkeel_examples.gifts_catalogue import SHOP, Gift, search

ATTEMPTS = 3


@dataclass
class Shop:
    """The connections that a worker opens once, and that the tools get as `ctx.deps`."""

    partner_search: Tool
    checkouts: sqlite3.Connection

    async def search(
        self, ctx: ToolContext, vendor: str, interests: list[str], budget_usd: float
    ) -> list[Gift] | None:
        """Return what the vendor has, or `None` if it failed every attempt."""
        if vendor == "shop":
            return search(SHOP, interests, budget_usd)
        for attempt in range(ATTEMPTS):
            await asyncio.sleep(0.2 * attempt)
            try:
                async with asyncio.timeout(self.partner_search.seconds):
                    query = {"interests": interests, "budget_usd": budget_usd}
                    found = await self.partner_search(ctx, query)
                return TypeAdapter(list[Gift]).validate_json(found)
            except Exception:
                continue  # A search changes nothing, so any failure is safe to retry.
        return None

    def draft_checkout(self, key: str, gift: Gift) -> str:
        """Return the link of a draft. Like a real provider, it makes one draft for each key."""
        with self.checkouts as database:
            database.execute("CREATE TABLE IF NOT EXISTS drafts (key PRIMARY KEY, gift, price_usd)")
            database.execute(
                "INSERT OR IGNORE INTO drafts VALUES (?, ?, ?)", (key, gift.id, gift.price_usd)
            )
            (number,) = database.execute("SELECT rowid FROM drafts WHERE key = ?", [key]).fetchone()
        return f"https://pay.example.com/drafts/{number}"
