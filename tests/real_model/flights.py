"""The flights example on the real model."""

from runkeel_examples import flights as example
from tests.real_model.local import on_real_model

flights = on_real_model(example.flights)
