"""An example's scripted model as a service, so that a deployment can be tried with no key."""

import argparse
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any

from runkeel.testing import ScriptedModel
from runkeel.testing.script import Script
from runkeel_examples import EXAMPLES


class _AlwaysEmptyList(list[Any]):
    """A list that drops what is appended.

    `ScriptedModel` keeps every request for a test to look at, which in a service would only grow.
    """

    def append(self, item: Any) -> None:
        """Drop the item."""


def _model_that_records_nothing(script: Script) -> ScriptedModel:
    model = ScriptedModel(script)
    model.requests, model.errors = _AlwaysEmptyList(), _AlwaysEmptyList()
    model.bills = _AlwaysEmptyList()
    return model


@contextmanager
def in_place_of_openai(script: Script) -> Iterator[None]:
    """Serve the script, and point every model that has no `base_url` of its own at it.

    The environment stays changed for the rest of the process.
    """
    with _model_that_records_nothing(script).serve() as url:
        direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
        os.environ["no_proxy"] = f"{direct},127.0.0.1" if direct else "127.0.0.1"
        # A key as long as a real one would be masked wherever a message has that word.
        os.environ.update(OPENAI_BASE_URL=url, OPENAI_API_KEY="none")
        yield


def main() -> None:
    parser = argparse.ArgumentParser("python -m runkeel_examples.model_server", description=__doc__)
    parser.add_argument("example", nargs="?", choices=EXAMPLES, default="workshop")
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8000)
    arguments = parser.parse_args()
    script = import_module(f"runkeel_examples.{arguments.example}_script").script
    model = _model_that_records_nothing(script)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with model.serve(arguments.host, arguments.port) as url, suppress(KeyboardInterrupt):
            print(f"The scripted model of {arguments.example} is at {url}", flush=True)
            signal.pause()
    except OSError as error:
        parser.error(f"cannot listen on {arguments.host}:{arguments.port}: {error.strerror}")


if __name__ == "__main__":
    main()
