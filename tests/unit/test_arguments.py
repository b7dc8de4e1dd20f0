"""Arguments stay one value from the given JSON, through storage and an edit, to the tool."""

import itertools
import json
from collections.abc import Iterable
from datetime import date, timedelta
from decimal import Decimal
from typing import Annotated, Any

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import (
    AfterValidator,
    Field,
    RootModel,
    SecretStr,
)

from runkeel import ToolError, tool
from runkeel.definitions.arguments.editing import apply_edit
from runkeel.definitions.arguments.reading import read
from runkeel.definitions.arguments.restoring import restore
from tests.unit.argument_types import (
    REFUND,
    Address,
    ByEitherName,
    Card,
    Cash,
    Cents,
    Colour,
    Disguised,
    Open,
    Options,
    OwnInit,
    Parcel,
    Point,
    Refund,
    Tree,
    after,
    order,
    read_text,
    stored,
    taking,
    with_what_is_set,
)


def objects(required, **optional):
    return st.fixed_dictionaries(required, optional=optional)


WORDS, COUNTS = st.text("abé ", max_size=3), st.integers(0, 9)
LINES = st.sampled_from(["SKU", "code"]).flatmap(
    lambda name: objects({name: WORDS}, count=COUNTS, price=COUNTS, notes=st.lists(WORDS))
)
AMOUNTS = st.decimals(0, 10**6, places=18).map(str)
ORDERS = objects(
    {"lines": st.lists(LINES, max_size=3), "note": WORDS},
    payment=objects({"kind": st.just("card"), "pin": WORDS}, save=st.booleans())
    | objects({"kind": st.just("cash")}, amount=AMOUNTS),
    parcel=objects({"grams": COUNTS}, fragile=st.booleans()),
    address=objects({"city": WORDS}, floor=COUNTS),
    options=objects({}, rush=st.booleans()),
    tags=st.lists(WORDS),
    on=st.dates().map(str),
    by_id=st.dictionaries(COUNTS.map(str), LINES, max_size=2),
)


@settings(max_examples=120, derandomize=True, deadline=None, database=None)
@given(ORDERS, st.randoms(use_true_random=False))
def test_storing_and_editing_change_nothing_but_what_was_typed(written, random):
    first = read(order.arguments, written)
    later = restore(order.arguments, stored(written), stored(first.shown))
    assert with_what_is_set(later.values) == with_what_is_set(first.values)
    assert (later.shown, later.defaults) == (first.shown, first.defaults)

    edit, wanted = stored(first.shown), first.copy_of_values()
    edit["note"] = wanted["note"] = "edited"
    remaining = random.sample(range(len(edit["lines"])), random.randint(0, len(edit["lines"])))
    for changed in (edit, wanted):
        changed["lines"] = [changed["lines"][index] for index in remaining]
    if remaining:
        edit["lines"][0]["count"] = wanted["lines"][0].count = 77
    edit["options"]["gift"] = wanted["options"].gift = True

    edited = apply_edit(order.arguments, later, edit)
    assert edited.shown == edit
    last = restore(order.arguments, stored(edited.given), stored(edited.shown))
    assert (
        with_what_is_set(edited.values) == with_what_is_set(last.values) == with_what_is_set(wanted)
    )


def test_defaults_are_marked_at_every_depth():
    written = {"lines": [{"SKU": "a", "price": 2}], "note": "", "parcel": {"grams": 5}, "tags": []}
    assert read(order.arguments, written).defaults == [
        "/lines/0/count",
        "/lines/0/notes",
        "/lines/0/id",
        "/payment",
        "/parcel/fragile",
        "/parcel/label",
        "/address",
        "/options",
        "/on",
        "/by_id",
    ]


@pytest.mark.parametrize(
    ("hint", "text", "shown"),
    [
        (Cents, "9", 900),
        (SecretStr, '"hunter2"', "**********"),
        (Disguised, '{"cents": 900, "hidden": 1}', {"cents": 900, "hidden": 1}),
        (Open, '{"copy": 1}', {"cash": None, "copy": 1}),
        (RootModel[set[int]], "[2, 1]", [1, 2]),
        (dict[Colour, Point], '{"red": [1]}', {"red": [1, 0]}),
        (Iterable[int], "[1, 2]", [1, 2]),
        (Annotated[str, AfterValidator(lambda _: object())], '"A-1"', "A-1"),
        (Decimal, "1.123456789012345678", "1.123456789012345678"),
        (list[Decimal | None], '"[1.123456789012345678]"', ["1.123456789012345678"]),
        (int, "9007199254740993.0", 9007199254740993),
        (float, "3.14159265358979323846", 3.141592653589793),
        (list[Address] | None, json.dumps('["{\\"city\\": \\"Oslo\\"}"]'), [{"city": "Oslo"}]),
        (list[str] | str, '"[1]"', "[1]"),
    ],
)
def test_what_is_shown_is_the_parsed_value(hint, text, shown):
    assert read_text(hint, text).shown == {"value": shown}


@pytest.mark.parametrize(
    ("hint", "text", "problem"),
    [
        (Cash, '{"kind": "cash", "amonut": 1}', "value.amonut: unknown field"),
        (list[Parcel], '[{"grams": 1, "fragil": true}]', "value.0.fragil: unknown field"),
        (dict[str, Address], '{"a": {"city": "", "flor": 1}}', "value.a.flor: unknown field"),
        (Tree, '{"default": [{"default": [{"typ": ""}]}]}', "default.0.typ: unknown field"),
        (Open, '{"cash": {"kind": "cash", "amonut": 1}}', "amonut: unknown field"),
        (dict[str, Any], '{"a": 1.123456789012345678}', "value.a: the number would lose digits"),
        (Annotated[Decimal, Field(decimal_places=2)], "0.100000000000000000001", "2 decimal"),
        (list[int], '"[1"', "valid array"),
    ],
)
def test_what_would_be_dropped_is_refused(hint, text, problem):
    with pytest.raises(ToolError, match=problem):
        read_text(hint, text)


@pytest.mark.parametrize(
    ("hint", "before", "edit", "problem"),
    [
        (Cents, 9, 450, "would not run as it was typed"),
        (Annotated[int, AfterValidator(lambda n: max(n, 100))], 900, 5, "as it was typed"),
        (Annotated[str, AfterValidator("ORD-{}".format)], "1", "ORD-2", "as it was typed"),
        (OwnInit, {"cents": 9}, {"cent": 5}, "value.cent: unknown field"),
        (list[SecretStr], ["a"], ["**********"] * 2, "not its mask"),
        (Refund, REFUND, REFUND | {"cents": None}, "value.cents: .* but as 250000"),
        (ByEitherName, {"unitPrice": 9}, {"unit_price": 450}, "but as 45000"),
        (Refund, REFUND, REFUND | {"cc": None}, "value.cc: .* as it was typed"),
        (Refund, REFUND, REFUND | {"notify": False}, "value.notify: .* as it was typed"),
        (Refund, REFUND, REFUND | {"account": "B"}, "value.account: .* as it was typed"),
        (after(date, lambda day: min(day, date(2030, 1, 1))), "2029-01-01", "2031-01-01", "typed"),
        (after(list[str], lambda to: [*to[:1], "boss"]), ["ann"], ["ann"], "as it was typed"),
        (after(list[str], lambda to: to[:1]), ["ann"], ["ann", "bo"], "as it was typed"),
        (after(set[str], lambda to: to | {"boss"}), ["ann"], ["ann"], "as it was typed"),
        (
            after(list[Card], lambda cards: sorted(cards, key=lambda card: card.save)),
            [{"kind": "card", "pin": "1", "save": True}, {"kind": "card", "pin": "2"}],
            [{"kind": "card", "pin": "**********", "save": False}],
            "value.0.pin: .* give the secret too",
        ),
    ],
)
def test_an_edit_that_would_not_run_as_typed_is_refused(hint, before, edit, problem):
    arguments = taking(hint)
    with pytest.raises(ToolError, match=problem):
        apply_edit(arguments, read(arguments, {"value": before}), {"value": edit})


@pytest.mark.parametrize(
    ("hint", "before", "edit", "value"),
    [
        (Decimal, "9", 4.5, Decimal("4.5")),
        (Annotated[str, AfterValidator(str.upper)], "a", "b", "B"),
        (set[int], [1, 2], [3, 1], {1, 3}),
        (SecretStr, "a", "b", SecretStr("b")),
        (timedelta, "PT1S", 90, timedelta(seconds=90)),
        (set[after(str, str.strip)], ["a"], ["c ", "b"], {"b", "c"}),
        (after(list[str], lambda to: sorted(set(to))), list("cabc"), list("abd"), list("abd")),
    ],
)
def test_an_edit_may_be_spelt_in_another_way(hint, before, edit, value):
    arguments = taking(hint)
    edited = apply_edit(arguments, read(arguments, {"value": before}), {"value": edit})
    assert edited.values == {"value": value}


def test_a_validator_that_never_repeats_itself_gives_the_value_that_was_shown():
    serials = itertools.count()
    arguments = taking(Annotated[str, AfterValidator(lambda name: f"{name}-{next(serials)}")])
    first = read(arguments, {"value": "a"})
    assert restore(arguments, first.given, first.shown).values == {"value": "a-0"}


@pytest.mark.parametrize("kind", [list, tuple])
def test_a_list_that_came_from_a_set_keeps_the_order_that_was_shown(kind):
    def in_a_process(descending):
        names = after(list[str], lambda to: kind(sorted(set(to), reverse=descending)))
        return taking(tuple[Options, dict[str, names]])

    first = read(in_a_process(False), {"value": [{}, {"to": list("abca")}]})
    assert restore(in_a_process(True), first.given, first.shown).values == first.values


def test_an_object_that_a_validator_looked_up_is_not_copied():
    class Ledger: ...

    ledger = Ledger()
    parsed = read(taking(list[after(str, lambda _: ledger)]), {"value": ["main"]})
    assert parsed.copy_of_values()["value"][0] is ledger


@pytest.mark.filterwarnings("ignore:Default value")
def test_a_default_that_is_a_sentinel_stays_that_object():
    missing = object()

    @tool
    def find(name: Any = missing): ...

    parsed = read(find.arguments, {})
    assert parsed.copy_of_values()["name"] is missing
    assert parsed.shown == {"name": "<object object>"}
