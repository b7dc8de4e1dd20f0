"""What a run can be found by: the words of its input, and the values of its metadata.

Each becomes a *keyword*, a number that is a hash of it. So both databases match alike in any
locale, and no word stays in an index after an erasure. Keywords are stored, so how they are made
never changes.
"""

import hashlib
import re
import unicodedata
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import regex

from runkeel.core.jsontext import Json, as_text, dumps

SEARCHED_CHARACTERS = 1000
SEARCHED_METADATA_VALUES = 32
PREVIEW_CHARACTERS = 200

_ASCII_WORD = re.compile(r"[a-z0-9]+")
_ACCENT = re.compile("[\u0300-\u036f]")
# These scripts put no space between words, or none before a word's ending.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー"
_WORD = regex.compile(
    rf"(?V1)(?P<unspaced>[{_UNSPACED}]+)|[[\p{{L}}\p{{N}}]--[{_UNSPACED}]]"
    rf"[[\p{{L}}\p{{N}}\p{{Mc}}\p{{Mn}}]--[{_UNSPACED}\p{{Variation_Selector}}]]*"
)


class SearchEntry(NamedTuple):
    """What is stored so that a run can be shown in a list, and found."""

    preview: str  # The start of its input, as JSON text.
    keywords: str  # With a space between them.


def search_entry(input: Any, metadata: Json | None) -> SearchEntry:
    """Return the entry of a request. It takes no longer for a large input than for a small one."""
    text = _start_of(input)
    keywords = keywords_of_words(text)
    for name, value in islice(_values_in(metadata or {}), SEARCHED_METADATA_VALUES):
        keywords.add(keyword_of_metadata(f"{name}={value}"))
    preview = text if len(text) <= PREVIEW_CHARACTERS else f"{text[:PREVIEW_CHARACTERS]}…"
    return SearchEntry(preview=dumps(preview), keywords=" ".join(map(str, keywords)))


def keywords_of_words(text: str) -> set[int]:
    """Return a keyword for each word of a text, whatever its case and its accents."""
    words = _ASCII_WORD.findall(text.lower()) if text.isascii() else _words_of_any_script(text)
    return set(map(_keyword, set(words)))


def keyword_of_metadata(name_and_value: str) -> int:
    """Return the keyword of `name=value`, which is that of no word."""
    name, _, value = name_and_value.partition("=")
    return _keyword(f"{name.strip()}={value.strip()}")


def _keyword(text: str) -> int:
    hashed = hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=6)
    return int.from_bytes(hashed.digest())


def _words_of_any_script(text: str) -> Iterator[str]:
    without_accents = _ACCENT.sub("", unicodedata.normalize("NFKD", text).casefold())
    for match in _WORD.finditer(unicodedata.normalize("NFC", without_accents)):
        if characters := match["unspaced"]:  # Each of them counts as a word, and so does each pair.
            yield from characters
            yield from (characters[start : start + 2] for start in range(len(characters) - 1))
        else:
            yield match[0]


def _start_of(input: Any) -> str:
    """Return the part of an input that is searched. An object reads as `name: value, ...`."""
    parts, length = [], 0
    for name, value in _values_in(input):
        parts.append(f"{name}: {value[:SEARCHED_CHARACTERS]}" if name else value)
        length += len(parts[-1]) + 1
        if length >= SEARCHED_CHARACTERS:
            break
    return ", ".join(parts)[:SEARCHED_CHARACTERS]


def _values_in(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    """Yield each plain value as text, with its dotted name. A list's items have the list's name."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _values_in(item, f"{name}.{key}" if name else key)
    elif isinstance(value, list):
        for item in value:
            yield from _values_in(item, name)
    else:
        yield name, as_text(value)
