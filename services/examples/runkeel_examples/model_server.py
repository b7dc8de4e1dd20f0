"""An example's scripted model as a service, so that a deployment can be tried with no key."""

import argparse
import signal
from contextlib import suppress
from importlib import import_module
from typing import Any

from runkeel.testing import Conversation, ScriptedModel
from runkeel_examples import EXAMPLES


def main() -> None:
    parser = argparse.ArgumentParser("python -m runkeel_examples.model_server", description=__doc__)
    parser.add_argument("example", nargs="?", choices=EXAMPLES, default="workshop")
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8000)
    given = parser.parse_args()
    script = import_module(f"runkeel_examples.{given.example}_script").script

    def reply(conversation: Conversation) -> Any:
        model.requests.clear()  # They are kept for tests, and a service would only grow.
        model.errors.clear()
        return script(conversation)

    model = ScriptedModel(reply)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with model.serve(given.host, given.port) as url, suppress(KeyboardInterrupt):
            print(f"The scripted model of {given.example} is at {url}", flush=True)
            signal.pause()
    except OSError as error:
        parser.error(f"cannot listen on {given.host}:{given.port}: {error.strerror}")


if __name__ == "__main__":
    main()
