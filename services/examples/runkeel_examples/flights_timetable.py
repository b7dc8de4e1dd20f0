"""The flights of three invented airlines."""

import calendar
from datetime import date, time
from typing import Literal, NamedTuple

from pydantic import BaseModel

from runkeel_examples.schemas import DOCSTRING_IS_FOR_PEOPLE

City = Literal["London", "New York", "Paris", "Lisbon"]
Airline = Literal["Gannet Air", "Petrel Airways", "Tern Lines"]


class Route(NamedTuple):
    """A daily flight between two cities. It flies both ways, at the same time and fare."""

    number: str
    airline: Airline
    city: City
    other_city: City
    departs_at: time
    fare_usd: int


ROUTES = [
    Route("GA101", "Gannet Air", "London", "New York", time(8, 30), 420),
    Route("PA220", "Petrel Airways", "London", "New York", time(12, 15), 365),
    Route("TL305", "Tern Lines", "London", "New York", time(18, 40), 510),
    Route("GA140", "Gannet Air", "London", "Paris", time(7, 10), 95),
    Route("TL318", "Tern Lines", "London", "Lisbon", time(9, 50), 130),
    Route("PA244", "Petrel Airways", "Paris", "New York", time(10, 20), 445),
    Route("GA177", "Gannet Air", "Paris", "Lisbon", time(15, 5), 110),
]


class Flight(BaseModel):
    """A flight on given days, one way or return, with its whole price."""

    model_config = DOCSTRING_IS_FOR_PEOPLE

    number: str
    airline: Airline
    origin: City
    destination: City
    departs_on: date
    departs_at: time
    returns_on: date | None
    price_usd: int


def flights_between(origin: City, destination: City, out: date, back: date | None) -> list[Flight]:
    """Return the flights between two cities on these days, cheapest first."""
    days = [out, back] if back else [out]
    flights = [
        Flight(
            number=route.number,
            airline=route.airline,
            origin=origin,
            destination=destination,
            departs_on=out,
            departs_at=route.departs_at,
            returns_on=back,
            price_usd=sum(_fare_on(day, route) for day in days),
        )
        for route in ROUTES
        if {route.city, route.other_city} == {origin, destination}
    ]
    return sorted(flights, key=lambda flight: flight.price_usd)


def _fare_on(day: date, route: Route) -> int:
    """Return the fare of one leg, which is a fifth higher from Friday to Sunday."""
    if day.weekday() >= calendar.FRIDAY:
        return route.fare_usd + route.fare_usd // 5
    return route.fare_usd
