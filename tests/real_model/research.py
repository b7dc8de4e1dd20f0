"""The research example on the real model."""

from runkeel_examples import research as example
from tests.real_model.local import on_real_model

research = on_real_model(example.research)
