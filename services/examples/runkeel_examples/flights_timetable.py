"""The flights of three invented airlines."""

from datetime import date, time
from typing import Literal

from pydantic import BaseModel

City = Literal["London", "New York", "Paris", "Lisbon"]
Airline = Literal["Gannet Air", "Petrel Airways", "Tern Lines"]

# Each also flies the other way, at the same time and fare.
ROUTES: list[tuple[str, Airline, City, City, time, int]] = [
    ("GA101", "Gannet Air", "London", "New York", time(8, 30), 420),
    ("PA220", "Petrel Airways", "London", "New York", time(12, 15), 365),
    ("TL305", "Tern Lines", "London", "New York", time(18, 40), 510),
    ("GA140", "Gannet Air", "London", "Paris", time(7, 10), 95),
    ("TL318", "Tern Lines", "London", "Lisbon", time(9, 50), 130),
    ("PA244", "Petrel Airways", "Paris", "New York", time(10, 20), 445),
    ("GA177", "Gannet Air", "Paris", "Lisbon", time(15, 5), 110),
]


class Flight(BaseModel):
    number: str
    airline: Airline
    origin: City
    destination: City
    departs_on: date
    departs_at: time
    returns_on: date | None
    price_usd: int


def flights_between(origin: City, destination: City, out: date, back: date | None) -> list[Flight]:
    """Cheapest first. A leg costs a fifth more from Friday to Sunday."""
    days = [out, back] if back else [out]
    flights = [
        Flight(
            number=number,
            airline=airline,
            origin=origin,
            destination=destination,
            departs_on=out,
            departs_at=departs_at,
            returns_on=back,
            price_usd=sum(fare + fare // 5 * (day.weekday() >= 4) for day in days),
        )
        for number, airline, one, other, departs_at, fare in ROUTES
        if {one, other} == {origin, destination}
    ]
    return sorted(flights, key=lambda flight: flight.price_usd)
