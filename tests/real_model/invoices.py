"""The invoices example on the real model."""

from runkeel_examples import invoices as example
from tests.real_model.local import on_real_model

invoices = on_real_model(example.invoices)
lifespan = example.lifespan
