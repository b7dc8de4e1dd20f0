"""`runkeel asyncapi`."""

from typing import Annotated

import typer

from runkeel import defaults
from runkeel_cli import options

app = typer.Typer()


@app.command()
def asyncapi(
    broker_url: options.BrokerUrl = None,
    namespace: options.Namespace = None,
    json: Annotated[bool, typer.Option("--json/--yaml", help="The format to print.")] = True,
) -> None:
    """Print the AsyncAPI document of every command and event. It connects to nothing."""
    import yaml

    from runkeel.brokers.registry import protocol_of
    from runkeel.messages.asyncapi import document
    from runkeel_cli import terminal

    scheme = protocol_of(broker_url) if broker_url else None
    specification = document(namespace or defaults.NAMESPACE, scheme)
    if json:
        terminal.print_json(specification)
    else:
        print(yaml.safe_dump(specification, sort_keys=False), end="")
