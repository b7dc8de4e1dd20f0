"""Places under a tool's limit, as several workers take, keep and lose them."""

import random

import pytest

from runkeel import Retryable, tool
from runkeel.core.times import SECOND
from runkeel.core.tool_limits import Rate, ToolLimit
from runkeel.errors import DefinitionError
from runkeel.store import schema, tool_places
from runkeel.store.clock import Clock
from runkeel.store.database import Database
from runkeel.store.tool_places import Holder
from tests.support.targets import most_in_any_window

MINUTE = 60 * SECOND
LEASE = 10 * MINUTE
LIMIT = ToolLimit("look_up", Rate(3, MINUTE), max_concurrency=2)
FIRST, SECOND_WORKER = Holder("first", LEASE, True), Holder("second", LEASE, True)


@pytest.fixture
async def db(sqlite_url):
    db = Database(sqlite_url, clock=Clock())
    await schema.migrate(db, "test")
    yield db
    await db.close()


async def free_places(connection, holder, limit=LIMIT):
    await tool_places.clear(connection, limit, holder, also=[])
    return (await tool_places.room(connection, limit, holder)).places


async def test_no_order_of_slow_starts_and_ends_passes_a_limit(db):
    chance = random.Random(15)
    taken, running, starts = [], [], []
    async with db.transaction() as connection:
        for number in range(250):
            db.clock.advance(chance.choice([0, 1, 5, 20]) * SECOND)
            await tool_places.renew(connection, [place for place, _ in taken + running], LEASE)
            step, holder = chance.randrange(3), chance.choice([FIRST, SECOND_WORKER])
            if step == 0 and await free_places(connection, holder):
                await tool_places.add(connection, LIMIT.tool, holder, [str(number)])
                taken.append((str(number), holder))
            elif step == 1 and taken:
                running.append(taken.pop(chance.randrange(len(taken))))
                starts.append(db.clock())
            elif step == 2 and running:
                place, owner = chance.choice(running)
                ended = chance.random() < 0.7
                await tool_places.record_starts(connection, LIMIT.tool, owner, [place], ended=ended)
                if ended:
                    running.remove((place, owner))
            assert len(running) <= 2
    assert len(starts) > 20
    assert most_in_any_window(starts, MINUTE) == 3


async def test_a_dead_workers_place_lapses_and_counts_as_a_start_at_that_time(db):
    rate, concurrency = ToolLimit("look_up", Rate(1, MINUTE)), ToolLimit("look_up", None, 1)
    async with db.transaction() as connection:
        await tool_places.add(connection, "look_up", FIRST, ["lost"])
        db.clock.advance(LEASE - 10 * SECOND)
        assert (await tool_places.room(connection, concurrency, SECOND_WORKER)).places == 0
        db.clock.advance(20 * SECOND)
        assert (await tool_places.room(connection, concurrency, SECOND_WORKER)).places == 1
        assert await free_places(connection, SECOND_WORKER, rate) == 0
        db.clock.advance(MINUTE)
        assert await free_places(connection, SECOND_WORKER, rate) == 1


async def test_a_lapse_frees_nothing_for_the_holder_itself_or_just_after_an_outage(db):
    async with db.transaction() as connection:
        await tool_places.add(connection, LIMIT.tool, FIRST, ["a", "b"])
        db.clock.advance(2 * LEASE)
        assert await free_places(connection, FIRST) == 0
        assert await free_places(connection, Holder("second", LEASE, trusts_lapses=False)) == 0
        assert await free_places(connection, SECOND_WORKER) == 2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"rate": 5}, "such as '5/s', '30/m' or '1000/h', not 5"),
        ({"rate": "0/s"}, "not '0/s'"),
        ({"rate": "0.5/s"}, "whole number"),
        ({"rate": "5/d"}, "not '5/d'"),
        ({"rate": "20000/h"}, "at most 10,000"),
        ({"max_concurrency": 0}, "max_concurrency must be a whole number of at least 1"),
    ],
)
def test_a_bad_limit_is_refused_with_its_cause(options, cause):
    with pytest.raises(DefinitionError, match=cause):
        tool(lambda: "", name="look_up", description="Look up.", **options)


def test_a_pause_that_has_passed_is_none_and_one_that_is_no_time_is_refused():
    assert Retryable("busy", after=-2).after == 0
    with pytest.raises(DefinitionError, match="after must be seconds or a timedelta"):
        Retryable("busy", after="soon")
