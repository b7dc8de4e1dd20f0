"""Business keys have one hash exactly if Python calls them equal."""

from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import SecretStr

from runkeel.definitions.key_hashes import hash_key

numbers = st.builds(
    lambda tenths, spell: spell(Decimal(tenths) / 10),
    st.sampled_from([0, 1, 5, 10, 15, 10**20 + 1]),
    st.sampled_from([Decimal, float, Fraction, int, bool, lambda each: each * Decimal("1.00")]),
)
zones = st.sampled_from([UTC, timezone(timedelta(hours=1))])
instants = st.builds(
    lambda hour, zone: datetime(2030, 1, 1, hour, tzinfo=zone), st.integers(1, 2), zones
)
plain_values = (
    numbers | instants | instants.map(datetime.timetz) | st.sampled_from(["1", "1.0", "a", "A"])
)
shapes = st.sampled_from(
    [lambda each: each, lambda each: ("x", each), lambda each: {"x": each}, lambda each: {each, 7}]
)


@settings(derandomize=True, max_examples=600, deadline=None, database=None)
@given(plain_values, plain_values, shapes)
def test_two_keys_have_one_hash_exactly_if_they_are_equal(first, second, shape):
    same_hash = hash_key(shape(first)).by_value == hash_key(shape(second)).by_value
    assert same_hash == (first == second)


def test_secrets_differ_although_they_are_shown_alike():
    assert hash_key(SecretStr("a")).by_value != hash_key(SecretStr("b")).by_value


def test_a_huge_exponent_is_not_written_out():
    assert hash_key(Decimal("1e999999999")).by_value == hash_key(Decimal("10e999999998")).by_value


def test_an_object_that_is_not_data_is_refused():
    with pytest.raises((TypeError, ValueError)):
        hash_key(object())
