"""Types and tools that are hard to keep as one value, for the tests of arguments."""

import json
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from enum import Enum
from typing import Annotated, Literal, NamedTuple, NotRequired
from uuid import UUID, uuid4

from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    ConfigDict,
    Field,
    SecretStr,
    StrictInt,
    computed_field,
    field_serializer,
    model_validator,
)
from typing_extensions import TypedDict

from runkeel import tool
from runkeel.core import jsontext
from runkeel.definitions.arguments.reading import read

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
