"""The example agents, and the demo that runs them.

`runkeel_examples.NAME` holds an example's agents, and `runkeel worker` can serve it.
`runkeel_examples.NAME_script` holds the scripted model that stands in for a real one.
"""

import os

EXAMPLES = ("workshop", "gifts", "flights", "research")


def model_name() -> str:
    """Return the name of the model that the example agents call."""
    return os.environ.get("RUNKEEL_EXAMPLE_MODEL") or "gpt-5.4-mini"
