"""What the model is told of each kind of value that a tool can return."""

import itertools
import json
import sqlite3
from collections import deque, namedtuple
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from enum import Enum
from types import MappingProxyType, SimpleNamespace

import pytest
from pydantic import BaseModel, ConfigDict, Field, SecretStr
from sqlalchemy import ForeignKey, create_engine, event, select, text
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column, relationship

from runkeel.definitions.hook_results import is_clearly_true
from runkeel.engine.run.results import result_text

SECRET = "hunter2"


def told(value):
    return json.loads(result_text(value, 50_000))


class Base(DeclarativeBase):
    pass


class Customer(Base):
    __tablename__ = "customers"
    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    password_hash: Mapped[str]
    orders: Mapped[list["Order"]] = relationship(back_populates="customer")


class Order(Base):
    __tablename__ = "orders"
    id: Mapped[int] = mapped_column(primary_key=True)
    customer_id: Mapped[int] = mapped_column(ForeignKey("customers.id"))
    customer: Mapped[Customer] = relationship(back_populates="orders")


ADA = {"id": 1, "name": "Ada", "password_hash": "[hidden]"}


@pytest.fixture
def session():
    engine = create_engine("sqlite://")
    Base.metadata.create_all(engine)
    with Session(engine) as session:
        session.add(Customer(id=1, name="Ada", password_hash=SECRET, orders=[Order(id=7)]))
        session.commit()
        session.expunge_all()
        yield session
    engine.dispose()


def test_an_orm_object_gives_what_it_has_loaded_and_loads_nothing(session):
    customer, statements = session.get(Customer, 1), []
    event.listen(session.bind, "before_cursor_execute", lambda *call: statements.append(call))
    assert told(customer) == ADA
    assert "Query cannot be written" in result_text(session.query(Order), 100)
    session.commit()
    assert told(customer) == ADA | {"name": "[not loaded]"}
    assert statements == []


def test_loaded_relationships_are_followed_but_not_round_in_a_circle(session):
    customer = session.get(Customer, 1)
    assert customer.orders[0].customer is customer
    order = {"id": 7, "customer_id": 1, "customer": "[The Customer that holds this.]"}
    assert told(customer) == ADA | {"orders": [order]}


def test_sqlalchemy_results_keep_their_column_names(session):
    everything = text("SELECT * FROM customers")
    assert told(session.execute(everything)) == [ADA]
    assert told(session.execute(everything).all()) == [ADA]
    assert told(session.execute(everything).mappings()) == [ADA]
    assert told(session.scalars(select(Customer.name))) == ["Ada"]
    assert told(session.execute(select(Customer)).one()) == {"Customer": ADA}
    assert told(session.execute(text("SELECT 1 AS id, 2 AS id")).one()) == {"id": 1, "id_2": 2}
    assert told(session.execute(text("DELETE FROM orders"))) == {"rowcount": 1}


@pytest.mark.parametrize("row_factory", [None, sqlite3.Row])
def test_a_sqlite_cursor_keeps_its_column_names(row_factory):
    connection = sqlite3.connect(":memory:")
    connection.row_factory = row_factory
    assert told(connection.execute("SELECT 7 AS id")) == [{"id": 7}]
    connection.close()


class Account:
    def __init__(self):
        self.owner, self.page_token = "Ada", "next"
        self._pin, self.api_key, self.headers = SECRET, SECRET, {"Authorization": SECRET}

    @property
    def balance(self):
        raise AssertionError("a property may do any work, so none is read")


ACCOUNT = {
    "owner": "Ada",
    "page_token": "next",
    "api_key": "[hidden]",
    "headers": {"Authorization": "[hidden]"},
}


class Slotted:
    __slots__ = ("size", "unset")

    def __init__(self):
        self.size = 3


class Money:
    def __str__(self):
        return "5 EUR"


@dataclass
class Parcel:
    sent: date
    _route: str = SECRET


class Login(BaseModel):
    model_config = ConfigDict(arbitrary_types_allowed=True)
    user_name: str = Field(serialization_alias="userName")
    word: SecretStr
    account: Account


class Stage(Enum):
    SHIPPED = "shipped"


class Frame:
    """A data frame with the methods of polars."""

    columns = ("city", "sales")

    def iter_rows(self):
        return iter([("Oslo", 3)])


@pytest.mark.parametrize(
    ("value", "data"),
    [
        (namedtuple("Point", "x y")(1, 2), {"x": 1, "y": 2}),
        ((number for number in range(2)), [0, 1]),
        ([{"a": 1}.values(), deque([2]), range(1), {3}], [[1], [2], [0], [3]]),
        (
            MappingProxyType({1: float("nan"), date(2030, 1, 2): b"a"}),
            {"1": None, "2030-01-02": "YQ=="},
        ),
        ({"token": "the tool chose to say this"}, {"token": "the tool chose to say this"}),
        ([Decimal("1.10"), Stage.SHIPPED, Money()], ["1.10", "shipped", "5 EUR"]),
        (Account(), ACCOUNT),
        (SimpleNamespace(box=Slotted(), _hint=SECRET), {"box": {"size": 3}}),
        (Parcel(date(2030, 1, 2)), {"sent": "2030-01-02"}),
        (
            Login(user_name="a", word=SECRET, account=Account()),
            {"userName": "a", "word": "**********", "account": ACCOUNT},
        ),
        (Frame(), [{"city": "Oslo", "sales": 3}]),
        ([1, object()], [1, "[This object cannot be written as JSON.]"]),
        ({"\ud800": "\ud800"}, {"\ud800": "\ud800"}),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_value_becomes_data_with_its_names(value, data):
    assert told(value) == data


class Exits:
    def __str__(self):
        raise SystemExit(SECRET)


async def streamed():
    yield 1


@pytest.mark.parametrize(
    "value",
    [object(), told, Account, streamed(), Exits(), 10**5000],
    ids=lambda value: type(value).__name__,
)
def test_a_value_with_no_form_as_data_is_a_notice(value):
    notice = f"[The tool worked, but its {type(value).__name__} cannot be written as JSON.]"
    assert result_text(value, 1000) == notice


def test_a_generator_that_fails_gives_what_came_before():
    def pages():
        yield 1
        raise OSError(SECRET)

    assert told(pages()) == [1, "[The rest is missing: reading it raised OSError.]"]


def test_an_endless_result_is_cut():
    assert result_text(itertools.count(), 5) == "[0, 1\n[Cut: the rest of the result is left out.]"


def test_a_query_is_no_clear_answer_until_it_is_read(session):
    statement = select(Customer)
    unread = [
        session.query(Customer),
        statement,
        statement.exists(),
        text("SELECT 1"),
        session.execute(statement),
        session.scalars(statement),
        session.execute(statement).mappings(),
        session.connection().connection.cursor(),
        type("Cursor", (), {"fetchone": lambda self: None})(),  # Of a driver, and no iterator.
    ]
    assert [each for each in unread if is_clearly_true(each)] == []
    assert all(is_clearly_true(each.first()) for each in unread if hasattr(each, "first"))
