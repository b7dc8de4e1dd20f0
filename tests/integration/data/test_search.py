"""A run is found by its words on either database, until it is erased or purged."""

import pytest

from runkeel.core.search import keyword_of_metadata, keywords_of_words
from runkeel.store import listings, search, tombstones


@pytest.mark.parametrize("many", [1, search.MANY_MATCHES])
async def test_a_run_is_found_until_it_is_erased_or_purged(site, monkeypatch, many):
    monkeypatch.setattr(search, "MANY_MATCHES", many)

    async def found(keywords):
        async with site.db.read() as connection:
            page = await listings.runs(connection, ["default"], keywords=keywords)
        return [run.run_id for run in page.items]

    await site.run("A broken teapot", run_id="erased", metadata={"via": "web"})
    await site.run("A broken lamp \x00", run_id="purged")
    await site.run("A broken teapot", run_id="purged", tenant="another")
    assert await found(keywords_of_words("broken")) == ["purged", "erased"]
    assert await found(keywords_of_words("teapot broken")) == ["erased"]
    assert await found([keyword_of_metadata("via=web")]) == ["erased"]

    await site.erase(run_id="erased")
    assert await found(keywords_of_words("broken")) == ["purged"]
    async with site.db.transaction() as connection:
        previews = await search.previews(connection, [("default", "erased"), ("default", "purged")])
        assert previews == {("default", "purged"): "A broken lamp \x00"}
        await tombstones.bury_older(connection, -(10**9))
    assert await site.sql("SELECT * FROM runkeel_search_entries") == []
