"""Tenants: whose run it is, and what they may spend."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

import structlog

from runkeel.core.limits import Dollars, as_count, as_dollars
from runkeel.core.money import nanos
from runkeel.core.times import SECOND
from runkeel.definitions.context import refuse_async
from runkeel.errors import DefinitionError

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
    period: Literal["day", "month"] = "month"
    max_concurrency: int | None = None
    api_key: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if self.period not in ("day", "month"):
            raise DefinitionError("Tenant.period must be 'day' or 'month'")
        if self.budget_usd is not None:
            as_dollars("Tenant.budget_usd", self.budget_usd, may_be_zero=True)
        if self.max_concurrency is not None:
            as_count("Tenant.max_concurrency", self.max_concurrency)


def budget_of(tenant: Tenant) -> int | None:
    return None if tenant.budget_usd is None else nanos(str(tenant.budget_usd))


def period_at(period: str, at: int) -> str:
    day = datetime.fromtimestamp(at // SECOND, UTC).date().isoformat()
    return day if period == "day" else day[:7]


TenantSource = Mapping[str, Tenant] | Callable[[str], Tenant | None] | None
_ANYONE = Tenant()
# While the lookup is down, a tenant's runs are stored and call no model.
UNAVAILABLE = Tenant(max_concurrency=1)


class Tenants:
    """A module's `tenants`, as one lookup."""

    def __init__(self, source: TenantSource) -> None:
        self.listed = dict(source) if isinstance(source, Mapping) else {}
        if not (source is None or callable(source) or isinstance(source, Mapping)) or not all(
            isinstance(tenant, Tenant) for tenant in self.listed.values()
        ):
            raise DefinitionError("tenants must map names to Tenant, or be a function that does")
        refuse_async("tenants", source)
        self._source = source
        self._known: dict[str, tuple[float, Tenant]] = {}

    def find(self, name: str) -> Tenant | None:
        if self._source is None:
            return _ANYONE
        if isinstance(self._source, Mapping):
            return self._source.get(name)
        asked_at, known = self._known.get(name, (0.0, None))
        if known and time.monotonic() - asked_at < _REMEMBER_SECONDS:
            return known
        try:
            tenant = self._source(name)
        except KeyError:
            tenant = None
        except Exception as error:
            # A lookup that is down must not end the runs of a tenant that it knew a moment ago.
            log.error("the tenants function failed", tenant=name, error=type(error).__name__)
            if known is None:
                return UNAVAILABLE
            tenant = known
        if not isinstance(tenant, Tenant):
            self._known.pop(name, None)
            return None
        self._known[name] = (time.monotonic(), tenant)
        return tenant
