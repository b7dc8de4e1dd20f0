"""Tenants, who own runs, and their limits."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from runkeel.core.limits import Dollars, as_dollars
from runkeel.core.money import nanos
from runkeel.core.times import SECOND
from runkeel.field_checks import MustBe, check_fields, whole_number


@dataclass(frozen=True, kw_only=True)
class Tenant:
    """Limits that hold across all of a tenant's runs, on all workers.

    Args:
        budget_usd: The most that the tenant's model calls may cost in one period.
        period: A calendar `day` or `month`, in UTC.
        max_concurrency: Runs that may execute at once. Waiting runs do not count.
        api_key: Used for the tenant's calls to models that have no key of their own.
    """

    budget_usd: Dollars | None = None
    period: Annotated[Literal["day", "month"], MustBe("'day' or 'month'")] = "month"
    max_concurrency: Annotated[int | None, whole_number(or_none=True)] = None
    api_key: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        check_fields(self, Tenant, "Tenant.")
        if self.budget_usd is not None:
            as_dollars("Tenant.budget_usd", self.budget_usd, may_be_zero=True)


def budget_of(tenant: Tenant) -> int | None:
    """Return a tenant's budget for one period in nano-dollars, if it has one."""
    return None if tenant.budget_usd is None else nanos(str(tenant.budget_usd))


def period_at(period: str, at: int) -> str:
    """Return the name of the day or the month that a time falls in, such as `2030-01`."""
    moment = datetime.fromtimestamp(at // SECOND, UTC)
    return moment.strftime("%Y-%m-%d" if period == "day" else "%Y-%m")


TenantSource = (
    Mapping[str, Tenant] | Callable[[str], Tenant | Awaitable[Tenant | None] | None] | None
)

_TENANT_SOURCE = MustBe(
    "a mapping of names to Tenant, or a function that returns one",
    accepts=Mapping[Any, Tenant] | Callable[[str], Any] | None,
)


def check_tenants(source: TenantSource) -> None:
    """Raise `DefinitionError` unless this can be a module's `tenants`."""
    _TENANT_SOURCE.check("tenants", source)
