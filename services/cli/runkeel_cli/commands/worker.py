"""`runkeel worker` and `runkeel migrate`."""

import inspect
import sys
from contextlib import ExitStack
from typing import Annotated, Any

import typer

from runkeel import defaults
from runkeel.worker.settings import Settings, read_settings
from runkeel_cli import options

app = typer.Typer()


def worker(
    module: Annotated[str, typer.Argument(metavar="MODULE", help="Its name, or a .py file.")],
    script: Annotated[
        str | None,
        typer.Option(
            metavar="MODULE",
            help="A module whose `script` stands in for the model, to try things out with no key.",
        ),
    ] = None,
    **flags: Any,
) -> None:
    """Serve every agent in a module."""
    from runkeel.definitions.deployment import load
    from runkeel_worker import service

    settings = read_settings(**flags)
    with ExitStack() as stack:
        if script:
            from runkeel.evaluation.scripts import load_script
            from runkeel_examples.model_server import in_place_of_openai

            stack.enter_context(in_place_of_openai(load_script(script)))
            print("Every model with no base_url of its own is scripted.", file=sys.stderr)
        service.main(load(module), settings)


def _flag_for_setting(name: str) -> inspect.Parameter:
    """Return the flag of a worker's setting. It defaults to None, so `Settings` has the say."""
    field = Settings.model_fields[name]
    option = typer.Option(
        help=field.description,
        envvar=f"RUNKEEL_{name.upper()}",
        show_default=False if field.default is None else str(field.default),
    )
    value_type: Any = field.annotation
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None,
        annotation=Annotated[value_type | None, option],
    )


# typer reads a command's flags from its signature, so `**flags` is replaced by the settings.
*_own_flags, _ = inspect.signature(worker).parameters.values()
worker.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
    [*_own_flags, *map(_flag_for_setting, Settings.model_fields)]
)
app.command()(worker)


@app.command()
def migrate(
    broker_url: options.BrokerUrl = None,
    database_url: options.DatabaseUrl = None,
    namespace: options.Namespace = None,
) -> None:
    """Prepare the database and the broker. It is safe to run again."""
    import asyncio

    from runkeel.brokers.registry import open_broker
    from runkeel.store import schema
    from runkeel.store.database import Database

    async def prepare(namespace: str) -> None:
        broker = open_broker(broker_url, namespace) if broker_url else None
        db = Database(database_url or defaults.DATABASE_URL)
        try:
            changed = await schema.migrate(db, namespace)
            print(f"The database at {db} is {'now' if changed else 'already'} up to date.")
        finally:
            await db.close()
        if broker:
            try:
                await broker.connect()
                await broker.prepare()
                print("The broker is prepared.")
            finally:
                await broker.close()

    asyncio.run(prepare(namespace or defaults.NAMESPACE))
