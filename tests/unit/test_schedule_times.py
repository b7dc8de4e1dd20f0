"""When a schedule ticks, and what is wrong with a schedule that is refused."""

import random
from datetime import UTC, datetime, timedelta
from itertools import islice, pairwise, takewhile
from zoneinfo import ZoneInfo

import pytest

from runkeel import Limits, RunkeelError, Schedule
from runkeel.core.schedules import MOST_CAUGHT_UP, Timing, sort_out, tick_time
from runkeel.core.times import SECOND, micros
from runkeel.definitions.deployment import load
from runkeel.definitions.schedule import definition_of

MINUTE = 60 * SECOND
# A day on which each zone's clocks change. Havana's do at midnight, and Lord Howe's by 30 minutes.
CHANGES = [
    ("Europe/Berlin", "2024-03-31"),
    ("Europe/Berlin", "2024-10-27"),
    ("America/Havana", "2024-03-10"),
    ("America/Havana", "2024-11-03"),
    ("America/Santiago", "2024-04-07"),
    ("Australia/Lord_Howe", "2024-04-07"),
    ("Australia/Lord_Howe", "2024-10-06"),
]


def at(time):
    return micros(datetime.fromisoformat(time))


@pytest.mark.parametrize(
    ("cron", "after", "expected"),
    [
        # 02:30 does not exist, and the run starts at 03:00.
        ("30 2 * * *", "2024-03-30T12:00Z", ["03-31T01:00", "04-01T00:30"]),
        ("0,30 2,3 * * *", "2024-03-30T12:00Z", ["03-31T01:00", "03-31T01:30", "04-01T00:00"]),
        # 02:30 comes twice, and only the first counts, even to a worker that starts between them.
        ("30 2 * * *", "2024-10-26T12:00Z", ["10-27T00:30", "10-28T01:30"]),
        ("30 2 * * *", "2024-10-27T01:10Z", ["10-28T01:30"]),
        ("30 * * * *", "2024-10-27T00:00Z", ["10-27T00:30", "10-27T01:30", "10-27T02:30"]),
        ("*/30 2 * * *", "2024-03-30T12:00Z", ["04-01T00:00"]),
    ],
)
def test_ticks_when_the_clocks_change_in_berlin(cron, after, expected):
    ticks = Timing(cron=cron, timezone="Europe/Berlin").ticks_after(at(after))

    assert [tick_time(tick)[5:16] for tick in islice(ticks, len(expected))] == expected


@pytest.mark.parametrize(("zone", "day"), CHANGES)
def test_a_time_of_day_comes_once_a_day_from_wherever_it_is_asked_for(zone, day):
    chance, changes = random.Random(f"{zone} {day}"), datetime.fromisoformat(day)
    noon_before = micros((changes - timedelta(hours=36)).replace(tzinfo=ZoneInfo(zone)))
    for hour in (23, 0, 1, 2, 3):
        for minute in (0, 15, 45):
            timing = Timing(cron=f"{minute} {hour} * * *", timezone=zone)
            ticks = list(islice(timing.ticks_after(noon_before), 4))
            for earlier, later in pairwise(ticks):
                assert 23 * 60 * MINUTE <= later - earlier <= 25 * 60 * MINUTE
                for delay in (0, *(chance.randrange(120 * MINUTE) for _ in range(5))):
                    assert timing.first_after(earlier + delay) == later
                    assert timing.first_after(later - delay - 1) == later


@pytest.mark.parametrize(("zone", "day"), CHANGES)
@pytest.mark.parametrize(
    ("cron", "matches"),
    [
        ("*/15 * * * *", lambda clock: True),
        ("*/30 9 * * *", lambda clock: clock.hour == 9 and clock.minute % 30 == 0),
        (
            "0 */2 * * SUN",
            lambda clock: (clock.minute, clock.hour % 2, clock.weekday()) == (0, 0, 6),
        ),
    ],
)
def test_a_wildcard_ticks_exactly_when_the_clock_matches_it(zone, day, cron, matches):
    timing = Timing(cron=cron, timezone=zone)
    tick = at(f"{day}T00:00Z") - 720 * MINUTE
    for moment in range(tick + 15 * MINUTE, tick + 2880 * MINUTE, 15 * MINUTE):
        if matches(datetime.fromtimestamp(moment // SECOND, ZoneInfo(zone))):
            tick = timing.first_after(tick)
            assert tick_time(tick) == tick_time(moment)


@pytest.mark.parametrize(("zone", "day"), CHANGES)
def test_looking_back_finds_the_ticks_that_going_forward_does(zone, day):
    chance = random.Random(f"{zone} {day}")
    for _ in range(40):
        minutes = chance.choice(["0", "30", "10,40", "*/20"])
        hours = chance.choice(["*", "2", "0-3", "*/6"])
        timing = Timing(cron=f"{minutes} {hours} * * *", timezone=zone)
        if chance.random() < 0.2:
            timing = Timing(every=chance.randrange(10 * MINUTE, 600 * MINUTE))
        first = timing.first_after(at(f"{day}T00:00Z") - chance.randrange(2000 * MINUTE))
        now, most = first + chance.randrange(3000 * MINUTE), chance.randint(1, 5)
        forward = [first, *takewhile(now.__ge__, timing.ticks_after(first))]

        assert timing.latest(first, now, most) == forward[-most:]


def test_years_of_downtime_are_sorted_out_without_going_through_them():
    first, now = at("2000-01-01T00:00Z"), at("2030-01-01T00:00:00.5Z")
    last = now - SECOND // 2

    assert sort_out(Timing(cron="* * * * *"), "latest", first, now) == (last, last - MINUTE)
    to_run, _ = sort_out(Timing(every=SECOND), "all", first, now)
    assert to_run == last - (MOST_CAUGHT_UP - 1) * SECOND


def schedule(name="report", **options):
    return Schedule(name, **{"agent": "clerk", "input": "Go.", "cron": "0 9 * * *", **options})


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"name": "a/b"}, "a name is 1 to 100"),
        ({"every": 60}, "exactly one of cron= and every="),
        ({"cron": None}, "exactly one of cron= and every="),
        ({"cron": "0 25 * * *"}, "has a bad hour"),
        ({"cron": "@daily"}, "five fields"),
        ({"cron": "* * * * * *"}, "five fields"),
        ({"cron": "0 0 31 2 *"}, "has a bad day-of-month"),
        ({"cron": "0 0 */30 2 MON#5"}, "never comes"),
        ({"cron": "* 2 * 3 0L", "timezone": "Europe/Berlin"}, "never comes in Europe/Berlin"),
        ({"cron": None, "every": timedelta(milliseconds=999)}, "a second or more"),
        ({"cron": None, "every": "1h"}, "seconds or a timedelta"),
        ({"cron": None, "every": 60, "timezone": "Asia/Tokyo"}, "takes no timezone"),
        ({"timezone": "Berlin"}, "a zone's name"),
        ({"timezone": "Europe"}, "a zone's name"),
        ({"timezone": UTC}, "a zone's name"),
        ({"missed": "first"}, "missed must be 'latest', 'all' or 'skip'"),
        ({"overlap": True}, "overlap must be"),
        ({"agent": print}, "agent must be"),
        ({"tenant": "two words"}, "tenant: "),
        ({"input": None}, "input: "),
        ({"input": object()}, "input is not JSON"),
        ({"input": {"a", "b"}}, "a set has no order"),
        ({"input": "x" * 300_000}, "the limit is 262144"),
        ({"limits": {"max_step": 1}}, "max_step"),
        ({"deadline": -1}, "deadline must be above 0"),
    ],
)
def test_a_bad_schedule_is_refused_with_its_cause(options, cause):
    with pytest.raises(RunkeelError, match=r"^schedule '") as raised:
        schedule(**options)

    assert cause in str(raised.value)


def test_limits_may_be_given_as_an_agents_are():
    fields = definition_of(schedule(limits=Limits(max_cost_usd="0.5", max_steps=3))).run_fields

    assert (fields["limits"]["max_cost_usd"], fields["limits"]["max_steps"]) == ("0.5", 3)


MODULE = """
from runkeel import Agent, Schedule, Tenant
tenants = {"default": Tenant(), "acme": Tenant()}
one = Schedule("one", agent=Agent(name="clerk", model="m"), input="Go.", every=60)
each = [one, *(Schedule("two", agent="clerk", input="Go.", every=60, tenant=t) for t in tenants)]
"""


def load_source(tmp_path, source):
    path = tmp_path / "scheduled_module.py"
    path.write_text(source)
    return load(str(path))


def test_schedules_are_found_at_a_modules_top_level_and_in_its_lists(tmp_path):
    deployment = load_source(tmp_path, MODULE)

    keys = [tuple(each.key) for each in deployment.schedules.definitions]
    assert keys == [("default", "one"), ("default", "two"), ("acme", "two")]
    assert list(deployment.agents) == ["clerk"]


def test_schedules_are_found_at_any_depth_even_beside_a_cycle(tmp_path):
    nested = "by_team = {'sales': [Schedule('deep', agent='clerk', input='Go.', every=60)]}"
    deployment = load_source(tmp_path, f"{MODULE}\n{nested}\nby_team['all'] = by_team")

    assert deployment.schedules.definitions[-1].name == "deep"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("'one', agent='clerk'", "two schedules of the tenant 'default' are named 'one'"),
        ("'three', agent='nobody'", "the agent 'nobody' is not served"),
        ("'three', agent='clerk', tenant='x'", "the tenant 'x' is not among `tenants`"),
    ],
)
def test_a_schedule_must_fit_its_module(tmp_path, arguments, cause):
    with pytest.raises(RunkeelError, match=cause):
        load_source(tmp_path, f"{MODULE}\nbad = Schedule({arguments}, input='Go.', every=60)")
