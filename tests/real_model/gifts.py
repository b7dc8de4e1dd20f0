"""The gifts example on the real model."""

from runkeel_examples import gifts as example
from tests.real_model.local import on_real_model

gifts = on_real_model(example.gifts)
lifespan = example.lifespan
