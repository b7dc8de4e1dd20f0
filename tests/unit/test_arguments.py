"""Arguments stay one value from the given JSON, through storage and an edit, to the tool."""

import itertools
import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from decimal import Decimal
from enum import Enum
from typing import Annotated, Any, Literal, NamedTuple, NotRequired
from uuid import UUID, uuid4

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    ConfigDict,
    Field,
    RootModel,
    SecretStr,
    StrictInt,
    computed_field,
    field_serializer,
    model_validator,
)
from typing_extensions import TypedDict

from runkeel import ToolError, tool
from runkeel.core import jsontext
from runkeel.definitions.arguments.editing import apply_edit
from runkeel.definitions.arguments.reading import read
from runkeel.definitions.arguments.released import as_released, restore_released
from runkeel.definitions.arguments.restoring import restore

Cents = Annotated[int, AfterValidator(lambda dollars: dollars * 100)]


class Colour(Enum):
    RED = "red"


class Point(NamedTuple):
    x: int
    y: int = 0


class Address(TypedDict):
    city: str
    floor: NotRequired[int]


@dataclass
class Parcel:
    grams: int
    fragile: bool = False
    label: UUID = field(default_factory=uuid4, init=False)


class Line(BaseModel):
    sku: str = Field(validation_alias=AliasChoices("SKU", "code"))
    count: StrictInt = 1
    price: Cents = 0
    notes: list[str] = None
    id: UUID = Field(default_factory=uuid4)


class Card(BaseModel):
    kind: Literal["card"]
    pin: SecretStr
    save: bool = False


class Cash(BaseModel):
    kind: Literal["cash"]
    amount: Decimal = Decimal(0)


class Options(BaseModel):
    rush: bool = False
    gift: bool = False
    made: datetime = Field(default_factory=datetime.now)


class Open(BaseModel):
    model_config = ConfigDict(extra="allow")
    cash: Cash | None = None


class Tree(BaseModel):
    type: str = ""
    default: list["Tree"] = []


class OwnInit(BaseModel):
    cents: int | None = None

    def __init__(self, **fields):
        super().__init__(**fields)


class ByEitherName(BaseModel):
    model_config = ConfigDict(populate_by_name=True)
    unit_price: Cents = Field(alias="unitPrice")


class Refund(BaseModel):
    cents: int | None = None
    cc: list[str] | None = None
    notify: bool = True
    account: str = ""

    @model_validator(mode="after")
    def _fill_in(self):
        self.cents, self.cc = self.cents or 250_000, self.cc or ["boss"]
        self.notify, self.account = True, "A"
        return self


REFUND = {"cents": 9, "cc": ["ann"], "notify": True, "account": "A"}


def after(hint, validator):
    return Annotated[hint, AfterValidator(validator)]


class Disguised(BaseModel):
    cents: int
    hidden: int = Field(exclude=True)

    @field_serializer("cents")
    def _in_dollars(self, cents):
        return cents / 100

    @computed_field
    def doubled(self) -> int:
        return self.cents * 2


@tool
def order(
    lines: list[Line],
    note: str,
    payment: Annotated[Card | Cash, Field(discriminator="kind")] | None = None,
    parcel: Parcel | None = None,
    address: Address | None = None,
    options: Options = Field(default_factory=Options),  # noqa: B008
    tags: frozenset[str] = frozenset(),
    day: Annotated[date, Field(alias="on", strict=True)] = date(2030, 1, 1),
    by_id: dict[int, Line] = None,  # noqa: RUF013
): ...


def taking(hint):
    def take(value): ...

    take.__annotations__["value"] = hint
    return tool(take).arguments


def read_text(hint, text):
    return read(taking(hint), jsontext.parse(f'{{"value": {text}}}', mark_rounded=True))


def stored(value):
    return json.loads(jsontext.dumps(value))


def with_what_is_set(value):
    """Return a value in a form whose equality also tells a set field from an unset one."""
    if isinstance(value, BaseModel):
        return type(value), with_what_is_set(dict(value)), value.model_fields_set
    if isinstance(value, dict):
        return {name: with_what_is_set(each) for name, each in value.items()}
    return list(map(with_what_is_set, value)) if isinstance(value, list) else (type(value), value)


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


# The type, what the model wrote, and what release 0.1.0 stored for it.
RELEASED = [
    (Cents, 9, 9),
    (SecretStr, "hunter2", "hunter2"),
    (set[str], ["b", "a"], ["a", "b"]),
    (Cash, {"kind": "cash"}, {"kind": "cash", "amount": "0"}),
    (Cash, {"kind": "cash", "amount": 1.5, "dropped": 1}, {"kind": "cash", "amount": "1.5"}),
]


@pytest.mark.parametrize(("hint", "written", "kept"), RELEASED)
def test_what_release_0_1_0_stored_still_matches_and_runs(hint, written, kept):
    arguments, written, kept = taking(hint), {"value": written}, {"value": kept}
    assert as_released(arguments, {"properties": written}, written) == kept
    values = restore_released(arguments, written, kept).values
    assert values == arguments.parse(written, lenient=True)


def test_what_release_0_1_0_stored_unvalidated_still_goes_through_its_validator():
    arguments = taking(after(str, lambda password: f"salted with {uuid4()}"))
    for stored_as_written in ("hunter2", "an approver's edit"):
        restored = restore_released(arguments, {"value": "hunter2"}, {"value": stored_as_written})
        assert restored.values["value"].startswith("salted")


def test_a_deployed_validator_that_never_repeats_itself_is_not_skipped():
    first = read(taking(str), {"value": "hunter2"})
    deployed = taking(after(str, lambda password: f"salted with {uuid4()}"))
    with pytest.raises(ToolError, match="no longer gives value"):
        restore(deployed, first.given, first.shown)


def test_a_call_that_release_0_1_0_validated_keeps_its_unset_fields_and_its_edit():
    @tool
    def file(cash: Cash, cents: int, labels: list[str] = None): ...  # noqa: RUF013

    written = {"cash": {"kind": "cash"}, "cents": 9}
    edited = {"cash": {"kind": "cash", "amount": "0"}, "cents": 5, "labels": None}
    values = restore_released(file.arguments, written, edited).values
    assert (values["cash"].model_fields_set, values["cents"], values["labels"]) == (
        {"kind"},
        5,
        None,
    )
