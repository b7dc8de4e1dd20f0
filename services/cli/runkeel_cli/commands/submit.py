"""`runkeel submit`, `watch` and `retry`: the commands that follow a run."""

import math
import uuid
from functools import partial
from typing import Annotated, Any

import typer

from runkeel.errors import RunkeelError
from runkeel_cli import options
from runkeel_cli.target import Target, command

app = typer.Typer()


def _request(help: str, metavar: str | None = None, *names: str) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, rich_help_panel="Request")


def _given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


@command(app, signed=True)
async def submit(
    target: Target,
    agent: Annotated[str | None, typer.Argument(metavar="AGENT", help="Its name.")] = None,
    input: Annotated[
        str | None, typer.Argument(metavar="INPUT", help="Text, or - for standard input.")
    ] = None,
    file: Annotated[
        str | None,
        typer.Option(
            "--file",
            "-f",
            metavar="FILE",
            help="Whole requests: one, JSON Lines or an array. - is standard input. "
            "Flags give the fields that a request leaves out.",
        ),
    ] = None,
    input_json: Annotated[bool, _request("INPUT is JSON, not text.", None, "--input-json")] = False,
    run_id: Annotated[str | None, _request("The same request again starts nothing.", "ID")] = None,
    session_id: Annotated[str | None, _request("Go on with this conversation.", "ID")] = None,
    context: Annotated[str | None, _request("For tools; hidden from the model.", "JSON")] = None,
    metadata: Annotated[str | None, _request("Echoed in every event.", "JSON")] = None,
    dry_run: Annotated[bool, _request("Execute only read tools.", None, "--dry-run")] = False,
    progress: Annotated[bool, _request("Publish each step's event.", None, "--progress")] = False,
    not_before: Annotated[str | None, _request("A time, or a span such as 2h.", "WHEN")] = None,
    deadline: Annotated[str | None, _request("Fail if it has not ended by then.", "WHEN")] = None,
    data_subject: Annotated[str | None, _request("Whose data it is, for erase.", "ID")] = None,
    max_steps: options.MaxSteps = None,
    max_tool_calls: options.MaxToolCalls = None,
    max_seconds: options.MaxSeconds = None,
    max_tokens: options.MaxTokens = None,
    max_cost_usd: options.MaxCostUsd = None,
    wait: options.Wait = True,
    timeout: options.Timeout = None,
    quiet: options.Quiet = False,
) -> int | None:
    """Start a run, show its progress and print its result.

    \b
    runkeel submit workshop "What is next for TW-A-01?"
    runkeel submit --file requests.jsonl --json > results.jsonl
    """
    from runkeel_cli import batches, following, inputs, terminal

    limits = _given(max_steps=max_steps, max_tool_calls=max_tool_calls, max_seconds=max_seconds)
    limits |= _given(max_tokens=max_tokens, max_cost_usd=max_cost_usd)
    fields = _given(
        tenant=target.one_tenant,
        agent=agent,
        run_id=run_id,
        session_id=session_id,
        context=inputs.json_value("--context", context),
        metadata=inputs.json_value("--metadata", metadata),
        limits=limits or None,
        dry_run=dry_run or None,
        progress=progress or None,
        not_before=inputs.time_ahead("--not-before", not_before),
        deadline=inputs.time_ahead("--deadline", deadline),
        data_subject=data_subject,
    )
    if file is not None and input is None:
        requests = inputs.read_requests(file, fields)
    elif file is None and agent is not None and input is not None:
        text = inputs.read_text("-").strip() if input == "-" else input
        fields["input"] = inputs.json_value("INPUT", text) if input_json else text
        if run_id is None:
            # `progress` is part of what a repeat must match, so it is added only to a new id.
            steps = wait and not quiet and not target.has_database
            fields |= _given(run_id=str(uuid.uuid4()), progress=steps or None)
        inputs.check_request("the request", fields)
        requests = [fields]
    else:
        raise RunkeelError("give an AGENT and its INPUT, or --file: see runkeel submit --help")

    target.tenant = requests[0]["tenant"]
    async with target.client() as client:
        if not wait:
            await batches.send_all(target, client, requests)
            return None
        if len(requests) > 1:
            return await batches.run_all(target, client, requests, timeout, quiet)
        [request] = requests
        if not quiet:
            terminal.say(terminal.err, (f"run {request['run_id']}", "dim"))
        send = partial(client.send, "run", request, wait=math.inf)
        return await following.follow(
            target, client, request["run_id"], send, timeout=timeout, quiet=quiet
        )


@command(app, signed=True)
async def watch(
    target: Target,
    run_id: Annotated[str | None, typer.Argument(metavar="RUN_ID", help="One run.")] = None,
    timeout: options.Timeout = None,
    quiet: options.Quiet = False,
) -> int | None:
    """Follow a run to its end, or print all events as they come."""
    import asyncio
    from contextlib import suppress

    from runkeel_cli import following, terminal
    from runkeel_cli.views import events as event_view

    if run_id and target.has_database:
        await target.run(run_id, just_sent=True)
    async with target.client() as client:
        if run_id:
            return await following.follow(
                target, client, run_id, None, timeout=timeout, quiet=quiet
            )
        with suppress(TimeoutError):
            async with client.events(tenant=target.tenant or "*") as events:
                if not quiet:
                    terminal.say(terminal.err, ("Watching for events. Ctrl-C stops.", "dim"))
                async with asyncio.timeout(timeout):
                    async for event in events:
                        if target.json:
                            terminal.print_json(event.model_dump(exclude_unset=True), one_line=True)
                        else:
                            event_view.one_line(terminal.out, event)
    return None


@command(app, signed=True)
async def retry(
    target: Target,
    run_id: options.RunId,
    new_run_id: Annotated[str | None, _request("The id that it goes on under.", "ID")] = None,
    max_steps: options.MaxSteps = None,
    max_tool_calls: options.MaxToolCalls = None,
    max_seconds: options.MaxSeconds = None,
    max_tokens: options.MaxTokens = None,
    max_cost_usd: options.MaxCostUsd = None,
    wait: options.Wait = True,
    timeout: options.Timeout = None,
    quiet: options.Quiet = False,
) -> int | None:
    """Continue a failed run under a new id, repeating nothing.

    Limits given here take the place of the first request's. What was spent still counts.
    """
    from runkeel_cli import batches, following, terminal

    limits = _given(max_steps=max_steps, max_tool_calls=max_tool_calls, max_seconds=max_seconds)
    limits |= _given(max_tokens=max_tokens, max_cost_usd=max_cost_usd)
    new = new_run_id or str(uuid.uuid4())
    if target.has_database:
        await target.run(run_id)
    async with target.client() as client:
        send = partial(client.retry, run_id, new, limits=limits or None, by=target.person)
        if not wait:
            await send()
            batches.print_id(target, target.one_tenant, new)
            return None
        if not quiet:
            terminal.say(terminal.err, (f"run {new}", "dim"))
        return await following.follow(
            target, client, new, partial(send, wait=math.inf), timeout=timeout, quiet=quiet
        )
