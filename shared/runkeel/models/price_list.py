"""Finding a model in the price list of genai-prices, by its exact name.

The list's own look-up also takes a name that merely starts with a listed one. That is a guess:
`claude-opus-4.6-fast` costs six times as much as `claude-opus-4.6`. The package is slow to import,
and often not needed, so each function imports it when it is called.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from genai_prices.types import MatchLogic, ModelInfo, Provider

# An ending that names a release of a model, and not another model: "-2025-08-07", "@20250929",
# "-0613", "-001", "-05-20", "-09-2025", "-v2", "-v1:0", "-latest" or "-preview".
_RELEASE = re.compile(
    r"[-@](\d{8}|\d{4}-\d\d-\d\d|\d\d-\d\d(\d\d)?|\d{3,4}|v\d(:\d)?|latest|preview)$"
)


@cache
def find_listing(name: str, url: str = "") -> "ModelInfo | None":
    """Return the entry for a model that is called at an address, if the list has that very name."""
    from genai_prices.data_snapshot import get_snapshot

    for provider, own_name in _possible_sellers(name.lower(), url):
        listing = provider.find_model(own_name, all_providers=get_snapshot().providers)
        if listing and any(_is_named(listing, each) for each in _without_releases(own_name)):
            return listing
    return None


def _possible_sellers(name: str, url: str) -> Iterator[tuple["Provider", str]]:
    """Yield the providers whose price may apply, the surest first, each with its name for it."""
    from genai_prices.data_snapshot import get_snapshot

    find_provider = get_snapshot().find_provider
    if url:
        with suppress(LookupError):
            yield find_provider(None, None, url), name
    # A gateway puts providers in front, as in "openai/gpt-5.4" or "openrouter/openai/gpt-5.4".
    prefix, _, rest = name.partition("/")
    if rest:
        with suppress(LookupError):
            yield find_provider(None, prefix, None), rest
    for candidate in (name, name.rpartition("/")[2]):
        with suppress(LookupError):
            yield find_provider(candidate, None, None), candidate


def _without_releases(name: str) -> Iterator[str]:
    """Yield a name, and then what is left as each ending that names a release is taken off."""
    yield name
    while release := _RELEASE.search(name):
        name = name[: release.start()]
        yield name


def _is_named(listing: "ModelInfo", name: str) -> bool:
    return name == listing.id.lower() or _spells_out(listing.match, name)


def _spells_out(rule: "MatchLogic", name: str) -> bool:
    """Return whether one of the list's rules gives the whole of a name, and not only a part."""
    from genai_prices import types

    match rule:
        case types.ClauseOr(or_=rules) | types.ClauseAnd(and_=rules):
            return any(_spells_out(each, name) for each in rules)
        case types.ClauseRegex(regex=pattern):
            return re.fullmatch(pattern, name) is not None
        case (
            types.ClauseEquals(equals=text)
            | types.ClauseStartsWith(starts_with=text)
            | types.ClauseEndsWith(ends_with=text)
            | types.ClauseContains(contains=text)
        ):
            return text.lower().strip("-@/") == name
