"""The support example on the real model."""

from runkeel_examples import support as example
from tests.real_model.local import on_real_model

support = on_real_model(example.support)
lifespan = example.lifespan
