"""Booking a flight over many turns, with the facts in typed state rather than in the prompt."""

from datetime import date
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, model_validator

from runkeel import Agent, Approval, Limits, Memory, Model, ToolContext, ToolError, tool
from runkeel_examples import PATIENCE, model_name
from runkeel_examples.flights_timetable import Airline, City, Flight, flights_between
from runkeel_examples.schemas import DOCSTRING_IS_FOR_PEOPLE


class Trip(BaseModel):
    """The session's state: what is known of the trip, and how far its booking has come."""

    model_config = DOCSTRING_IS_FOR_PEOPLE

    user: str | None = Field(None, max_length=100, description="The traveller's email address.")
    origin: City | None = None
    destination: City | None = None
    departure_date: date | None = None
    return_date: date | None = None
    airline: Airline | None = None
    budget_usd: int | None = Field(None, gt=0)
    results: list[Flight] = []
    selected: Flight | None = None
    status: Literal["new", "searching", "selected", "pending_payment", "confirmed"] = "new"
    last_asked: Literal["origin", "destination", "departure_date", "user"] | None = None

    @model_validator(mode="after")
    def makes_sense(self) -> Self:
        if self.origin and self.origin == self.destination:
            raise ValueError("the origin and the destination are the same")
        if self.departure_date and self.return_date and self.return_date < self.departure_date:
            raise ValueError("the return is before the departure")
        return self

    def matching_flights(self) -> list[Flight]:
        """Return the flights that fit the trip, or raise `ToolError` if it cannot be searched."""
        if not (self.origin and self.destination and self.departure_date):
            needed = {
                "origin": self.origin,
                "destination": self.destination,
                "departure_date": self.departure_date,
            }
            missing = [name for name, value in needed.items() if not value]
            raise ToolError(f"missing: {', '.join(missing)}")
        if self.departure_date < date.today():
            raise ToolError(f"{self.departure_date} is in the past")
        on_route = flights_between(
            self.origin, self.destination, self.departure_date, self.return_date
        )
        return [
            flight
            for flight in on_route
            if self.airline in (None, flight.airline)
            and (self.budget_usd is None or flight.price_usd <= self.budget_usd)
        ]


memory = Memory(
    # The model records facts. Only the tools set the results, the selection and the status.
    writable=[name for name in Trip.model_fields if name not in ("results", "selected", "status")],
    hidden=["results"],
    transitions={
        "status": {
            "new": ["searching"],
            "searching": ["selected"],
            "selected": ["searching", "pending_payment"],
            "pending_payment": ["searching", "confirmed"],
        }
    },
)


@tool(effect="read")
def today() -> date:
    """Today's date, for working out a date that was given without its year."""
    return date.today()


# A read may not change the state. These tools change nothing else, and a change of state commits
# with the call's result, so they are transactional. A real airline would need "idempotent".
@tool(
    effect="transactional",
    available=lambda trip: trip.status != "confirmed",
    simulate=lambda ctx, args: ctx.state.matching_flights(),
)
async def search_flights(ctx: ToolContext) -> list[Flight]:
    """Search with the facts that were recorded. It drops any selection or unpaid booking."""
    trip: Trip = ctx.state
    trip.results, trip.selected, trip.status = trip.matching_flights(), None, "searching"
    return trip.results


@tool(effect="transactional", available=lambda trip: trip.status in ("searching", "selected"))
async def select_flight(ctx: ToolContext, number: str) -> Flight:
    """Select one of the flights that the last search found, by its number."""
    trip: Trip = ctx.state
    for flight in trip.results:
        if flight.number == number:
            trip.selected, trip.status = flight, "selected"
            return flight
    numbers = ", ".join(flight.number for flight in trip.results)
    raise ToolError(f"the search found only: {numbers or 'none'}")


def check_ready_to_book(ctx: ToolContext, args: dict[str, Any]) -> None:
    """Refuse a booking or a payment that has no traveller, or whose flight no longer fits."""
    trip: Trip = ctx.state
    if not trip.user:
        raise ToolError("missing: user")
    if trip.selected not in trip.matching_flights():
        raise ToolError("the trip has changed since this flight was selected: search again")


def describe_booking(trip: Trip) -> str:
    flight = trip.selected
    assert flight is not None
    back = f", back on {flight.returns_on}" if flight.returns_on else ""
    route = f"{flight.origin} to {flight.destination} on {flight.departs_on}{back}"
    return f"{flight.number}, {route}, for {trip.user}, at ${flight.price_usd}"


@tool(
    effect="transactional",
    available=lambda trip: trip.status == "selected",
    check=check_ready_to_book,
)
async def book(ctx: ToolContext) -> str:
    """Book the selected flight. It is held until it is paid for."""
    ctx.state.status = "pending_payment"
    return f"Held until it is paid for: {describe_booking(ctx.state)}."


@tool(
    effect="transactional",
    available=lambda trip: trip.status == "pending_payment",
    check=check_ready_to_book,
    approval=Approval(summary=lambda ctx, args: f"Pay for {describe_booking(ctx.state)}."),
)
async def pay(ctx: ToolContext) -> str:
    """Pay for the booking, which confirms it. A person is asked to approve it first."""
    ctx.state.status = "confirmed"
    return f"Confirmed: {describe_booking(ctx.state)}."


flights = Agent(
    name="flights",
    model=Model(model_name(), patience=PATIENCE),
    instructions=(
        "You book flights, over many turns. First record each new fact with remember. A search "
        "needs the origin, the destination and the departure date, and a booking needs the user. "
        "Ask for one missing fact at a time, and record it as last_asked. Never ask for what is "
        "known, or for what you last asked. Search, select, book and pay only when told to."
    ),
    tools=[today, search_flights, select_flight, book, pay],
    state=Trip,
    memory=memory,
    limits=Limits(max_steps=8, max_seconds=120),
)
