"""The workshop example on the real model."""

from runkeel_examples import workshop as example
from tests.real_model.local import on_real_model

workshop = on_real_model(example.workshop)
