"""A Hypothesis backend that draws each choice by its stated odds, from a seed and nothing else.

Hypothesis's own spends about half of its examples on near copies of earlier ones, which is too
dear for histories. It also mixes in constants from whichever modules are imported, so one seed
would give other histories in each test process. Shrinking is still Hypothesis's own.
"""

from random import Random

from hypothesis.internal.conjecture.providers import AVAILABLE_PROVIDERS, PrimitiveProvider


def even_draws(seed: int) -> str:
    """Register the backend with a new seed, and return its name for `settings(backend=)`."""
    random = Random(seed)

    class EvenDraws(PrimitiveProvider):
        """Draws the booleans and bounded integers that lists of choices are made from."""

        def draw_boolean(self, p=0.5):
            return random.random() < p

        def draw_integer(self, min_value=None, max_value=None, **hints):
            return random.randint(min_value, max_value)

        def draw_float(self, *bounds, **options):
            raise NotImplementedError("draw from a list of choices, with `one_of`")

        draw_string = draw_bytes = draw_float

    AVAILABLE_PROVIDERS["even-draws"] = EvenDraws
    return "even-draws"
