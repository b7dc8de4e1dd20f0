"""Tenants, who own runs: their limits, and how a worker looks one up."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, NamedTuple

import structlog

from runkeel.core.limits import Dollars, as_dollars
from runkeel.core.money import nanos
from runkeel.core.times import SECOND
from runkeel.definitions.context import refuse_async
from runkeel.field_checks import MustBe, check_fields, whole_number

log = structlog.get_logger()

_REMEMBER_SECONDS = 10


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


TenantSource = Mapping[str, Tenant] | Callable[[str], Tenant | None] | None

_TENANT_SOURCE = MustBe(
    "a mapping of names to Tenant, or a function that returns one",
    accepts=Mapping[Any, Tenant] | Callable[[str], Any] | None,
)
# Every tenant, in a module that declares none.
_UNLIMITED = Tenant()
# Stands in for a tenant while the lookup is down. Its runs are stored, and call no model.
UNAVAILABLE = Tenant(max_concurrency=1)


class _Remembered(NamedTuple):
    """The lookup function's last answer for a tenant."""

    tenant: Tenant
    asked_at: float


class Tenants:
    """A module's `tenants` as one lookup, whether it is a mapping, a function or absent."""

    def __init__(self, source: TenantSource) -> None:
        _TENANT_SOURCE.check("tenants", source)
        refuse_async("tenants", source)
        self.listed = dict(source) if isinstance(source, Mapping) else {}
        self._source = source
        self._remembered: dict[str, _Remembered] = {}

    def find(self, name: str) -> Tenant | None:
        """Return the tenant, None if there is none, or `UNAVAILABLE` if that cannot be told."""
        if self._source is None:
            return _UNLIMITED
        if isinstance(self._source, Mapping):
            return self._source.get(name)
        return self._ask(self._source, name)

    def _ask(self, look_up: Callable[[str], Tenant | None], name: str) -> Tenant | None:
        remembered = self._remembered.get(name)
        if remembered and time.monotonic() - remembered.asked_at < _REMEMBER_SECONDS:
            return remembered.tenant
        try:
            tenant = look_up(name)
        except KeyError:
            tenant = None
        except BaseException as error:  # Even `SystemExit` fails the lookup, and not the worker.
            log.error("the tenants function failed", tenant=name, error=type(error).__name__)
            if remembered is None:
                return UNAVAILABLE
            # A lookup that is down must not end the runs of a tenant that it knew a moment ago.
            tenant = remembered.tenant
        if not isinstance(tenant, Tenant):
            self._remembered.pop(name, None)
            return None
        self._remembered[name] = _Remembered(tenant, asked_at=time.monotonic())
        return tenant
