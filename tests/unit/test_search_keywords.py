"""Which searches find which requests."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runkeel.core.search import keyword_of_metadata, keywords_of_words, search_entry


def keywords_of(input, metadata=None):
    return set(map(int, search_entry(input, metadata).keywords.split()))


@pytest.mark.parametrize(
    ("input", "search", "is_found"),
    [
        ("Where is order A-1042?", "ORDER a-1042", True),
        ("Where is order A-1042?", "1042 where", True),
        ("Where is order A-1042?", "104", False),
        ("Where is order A-1042?", "order refund", False),
        ("Write to bob@example.com", "bob@example.com", True),
        ("La commande est arrivée\u00a0!", "ARRIVEE", True),
        ("la commande est arrivee", "arrivée", True),
        ("Die Straße", "strasse", True),
        ("Где мой заказ?", "ЗАКАЗ", True),  # noqa: RUF001
        ("می\u200cخواهم پولم را", "پولم", True),  # noqa: RUF001
        ("मेरा ऑर्डर कहाँ है", "ऑर्डर", True),
        ("注文A1の商品が壊れていました", "商品 a1", True),
        ("注文A1の商品が壊れていました", "品商", False),
        ("love❤\ufe0fit", "it", True),
        ("a\x00b \ud800 c", "b c", True),
        ({"order": {"lines": ["one\nteapot", 42]}}, "teapot 42", True),
        ("x " * 500 + "late", "late", False),
    ],
)
def test_a_search_finds_whole_words_in_any_order_case_and_script(input, search, is_found):
    assert keywords_of_words(search)
    assert (keywords_of_words(search) <= keywords_of(input)) == is_found


def test_metadata_is_found_by_its_exact_value_and_never_as_a_word():
    metadata = {"via": "E-mail", "paid": True, "user": {"id": 7}, "tags": ["a", "b=c"]}
    keywords = keywords_of("via", metadata)
    for pair in ("via=E-mail", "via = E-mail", "paid=true", "user.id=7", "tags=a", "tags=b=c"):
        assert keyword_of_metadata(pair) in keywords
    assert not keywords & {keyword_of_metadata("via=e-mail"), *keywords_of_words("mail paid")}


def test_keywords_are_those_that_databases_hold():
    assert sorted(keywords_of("Théière 急須", {"via": "web"})) == [
        77767850748868,
        140160045569233,
        177209946386433,
        187921762853377,
        256440039679813,
    ]


def test_a_large_request_has_a_small_entry():
    entry = search_entry([{"n": number} for number in range(9999)], {"n": list(range(999))})
    assert json.loads(entry.preview).startswith("n: 0, n: 1, ")
    assert len(json.loads(entry.preview)) == 201
    assert len(entry.keywords.split()) < 200


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.text(max_size=12), max_size=6))
def test_any_part_of_a_request_between_spaces_finds_it(parts):
    keywords = keywords_of(" ".join(parts))
    assert all(keywords_of_words(part) <= keywords for part in parts)
