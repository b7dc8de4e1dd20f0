"""The example agents, and the demo that runs them.

`runkeel_examples.NAME` holds an example's agents, and `runkeel worker` can serve it.
`runkeel_examples.NAME_script` holds the scripted model that stands in for a real one.
"""

import os
from datetime import timedelta

EXAMPLES = ("workshop", "gifts", "flights", "research", "invoices", "support")
# How long the examples' runs wait for a provider that is down.
PATIENCE = timedelta(hours=1)


def model_name() -> str:
    """Return the name of the model that the example agents call."""
    return os.environ.get("RUNKEEL_EXAMPLE_MODEL") or "gpt-5.4-mini"
