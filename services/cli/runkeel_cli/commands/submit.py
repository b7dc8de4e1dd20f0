"""`runkeel submit`, `watch` and `retry`: the commands that wait for a run to end."""

import math
import uuid
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from runkeel.core.jsontext import without_nulls
from runkeel.errors import RunkeelError
from runkeel_cli import options
from runkeel_cli.bulk.flags import BulkFlags, OptionalRunId, check_choice
from runkeel_cli.context import CommandContext
from runkeel_cli.registration import command
from runkeel_cli.run_filters import RunFilters

app = typer.Typer()


def _request_option(help: str, metavar: str) -> Any:
    return typer.Option(help=help, metavar=metavar, rich_help_panel="Request")


def _request_switch(help: str, flag: str) -> Any:
    return typer.Option(flag, help=help, rich_help_panel="Request")


@command(app, signed=True)
async def submit(
    ctx: CommandContext,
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
    input_json: Annotated[
        bool, _request_switch("INPUT is JSON, not text.", "--input-json")
    ] = False,
    attach: Annotated[
        list[Path] | None, _request_option("Upload an image or a file for the model.", "FILE")
    ] = None,
    run_id: Annotated[
        str | None,
        _request_option("The run's id. Repeating a request with it starts nothing.", "ID"),
    ] = None,
    agent_version: Annotated[
        str | None, _request_option("Use this version of the agent, whatever its share.", "VERSION")
    ] = None,
    session_id: Annotated[
        str | None, _request_option("Go on with this conversation.", "ID")
    ] = None,
    on_busy: Annotated[
        str | None,
        _request_option("If the session has an open turn: queue, interrupt or reject.", "HOW"),
    ] = None,
    context: Annotated[
        str | None, _request_option("JSON for tools. The model is not sent it.", "JSON")
    ] = None,
    metadata: Annotated[str | None, _request_option("Echoed in every event.", "JSON")] = None,
    dry_run: Annotated[bool, _request_switch("Execute only read tools.", "--dry-run")] = False,
    progress: Annotated[bool, _request_switch("Publish each step's event.", "--progress")] = False,
    stream: Annotated[
        bool,
        _request_switch("Stream the reply's text. On a terminal this is the default.", "--stream"),
    ] = False,
    priority: Annotated[
        int | None, _request_option("From -100 to 100. Within a tenant, higher goes first.", "N")
    ] = None,
    not_before: Annotated[
        str | None, _request_option("A time, or a span such as 2h.", "WHEN")
    ] = None,
    deadline: Annotated[
        str | None, _request_option("Fail if it has not ended by then.", "WHEN")
    ] = None,
    data_subject: Annotated[
        str | None, _request_option("Whose data it is, for erase.", "ID")
    ] = None,
    requested_by: Annotated[
        str | None, _request_option("Who asks for it, and so cannot approve its calls.", "NAME")
    ] = None,
    batch: Annotated[
        str | None,
        _request_option("An id for runs that you follow, cancel or retry together.", "ID"),
    ] = None,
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
    runkeel submit claims "What is damaged?" --attach photo.jpg
    runkeel submit --file requests.jsonl --json > results.jsonl
    """
    from runkeel.messages.live import token_for_run
    from runkeel_cli import attaching, batches, inputs, terminal, text_preview, watching

    limits = options.given_limits(max_steps, max_tool_calls, max_seconds, max_tokens, max_cost_usd)
    fields = without_nulls(
        {
            "tenant": ctx.tenant_or_default,
            "agent": agent,
            "run_id": run_id,
            "agent_version": agent_version,
            "session_id": session_id,
            "on_busy": on_busy,
            "context": inputs.json_value("--context", context),
            "metadata": inputs.json_value("--metadata", metadata),
            "limits": limits or None,
            "dry_run": dry_run or None,
            "progress": progress or None,
            "priority": priority,
            "not_before": inputs.time_ahead("--not-before", not_before),
            "deadline": inputs.time_ahead("--deadline", deadline),
            "data_subject": data_subject,
            "requested_by": requested_by,
            "batch": batch,
        }
    )
    if file is not None and input is None:
        requests = inputs.read_requests(file, fields)
    elif file is None and agent is not None and input is not None:
        text = inputs.read_text("-").strip() if input == "-" else input
        fields["input"] = inputs.json_value("INPUT", text) if input_json else text
        if run_id is None:
            fields["run_id"] = str(uuid.uuid4())
            # These are asked for only under a new id, because they are part of what a repeated
            # request must match. With no database, events are the only way to show progress.
            if wait and not quiet:
                stream = stream or text_preview.can_preview(terminal.stderr)
                if not ctx.has_database:
                    fields["progress"] = True
        inputs.check_request("the request", fields)
        requests = [fields]
    else:
        raise RunkeelError("give an AGENT and its INPUT, or --file: see runkeel submit --help")

    for request in requests if stream else ():
        request.setdefault("stream", True)
        request.setdefault("reply_to", token_for_run(request["tenant"], request["run_id"]))
    ctx.tenant = requests[0]["tenant"]
    async with ctx.client() as client:
        await attaching.attach(client, attach or [], requests)
        if not wait:
            await batches.submit_without_waiting(ctx, client, requests)
            return None
        if len(requests) > 1:
            return await batches.Submission(ctx, client, requests, quiet=quiet).run(timeout)
        [request] = requests
        if not quiet:
            terminal.print_line(terminal.stderr, (f"run {request['run_id']}", "dim"))
        start = partial(client.send, "run", request, wait=math.inf)
        return await watching.watch_run(
            ctx,
            client,
            request["run_id"],
            start=start,
            streams_to=request.get("reply_to") if request.get("stream") else None,
            timeout=timeout,
            quiet=quiet,
        )


@command(app, signed=True)
async def watch(
    ctx: CommandContext,
    run_id: Annotated[str | None, typer.Argument(metavar="RUN_ID", help="One run.")] = None,
    batch: Annotated[str | None, typer.Option(metavar="ID", help="A batch's progress.")] = None,
    timeout: options.Timeout = None,
    quiet: options.Quiet = False,
) -> int | None:
    """Follow a run or a batch to its end, or print all events as they come."""
    import asyncio
    from contextlib import suppress

    from runkeel.messages.live import token_for_run
    from runkeel_cli import batch_watching, terminal, watching
    from runkeel_cli.views import events as event_view

    if batch is not None:
        if run_id is not None:
            raise RunkeelError("give a RUN_ID or --batch, not both")
        return await batch_watching.watch_batch(ctx, batch, timeout=timeout, quiet=quiet)
    if run_id and ctx.has_database:
        await ctx.require_run(run_id, may_be_in_transit=True)
    async with ctx.client() as client:
        if run_id:
            # If the run has a token of its own, its record says so.
            token = token_for_run(ctx.tenant_or_default, run_id)
            return await watching.watch_run(
                ctx, client, run_id, streams_to=token, timeout=timeout, quiet=quiet
            )
        with suppress(TimeoutError):
            async with client.events(tenant=ctx.tenant or "*") as events:
                if not quiet:
                    terminal.print_line(
                        terminal.stderr, ("Watching for events. Ctrl-C stops.", "dim")
                    )
                async with asyncio.timeout(timeout):
                    async for event in events:
                        if ctx.json:
                            terminal.print_json(event.model_dump(exclude_unset=True), one_line=True)
                        else:
                            event_view.print_event(terminal.stdout, event)
    return None


@command(app, signed=True)
async def retry(
    ctx: CommandContext,
    filters: RunFilters,
    bulk: BulkFlags,
    run_id: OptionalRunId = None,
    new_run_id: Annotated[str | None, _request_option("The id of the new run.", "ID")] = None,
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
    With filters in place of RUN_ID, it shows the failed runs that match, and asks. It then waits
    until each is accepted, not until it ends.

    \b
    runkeel retry --code model_error --ended-since 2h
    runkeel retry --batch nightly-2030-01-31
    """
    from runkeel_cli import batch_watching, batches, terminal, watching
    from runkeel_cli.bulk.operations import Retry
    from runkeel_cli.bulk.sending import send_to_all

    check_choice(run_id, filters, bulk)
    limits = options.given_limits(max_steps, max_tool_calls, max_seconds, max_tokens, max_cost_usd)
    if run_id is None:
        if new_run_id is not None:
            raise RunkeelError("--new-run-id is for one run, and does not go with filters")
        fields = {"limits": limits or None, "by": ctx.sender_name}
        operation = Retry(ctx.listed_tenants, filters.for_listing(), fields)
        exit_status = await send_to_all(ctx, operation, bulk, wait=wait, timeout=timeout)
        await batch_watching.print_standing(ctx, filters.batch)
        return exit_status
    new_run_id = new_run_id or str(uuid.uuid4())
    if ctx.has_database:
        await ctx.require_run(run_id)
    async with ctx.client() as client:
        send = partial(client.retry, run_id, new_run_id, limits=limits or None, by=ctx.sender_name)
        if not wait:
            await send()
            batches.print_run_id(ctx, ctx.tenant_or_default, new_run_id)
            return None
        if not quiet:
            terminal.print_line(terminal.stderr, (f"run {new_run_id}", "dim"))
        start = partial(send, wait=math.inf)
        return await watching.watch_run(
            ctx, client, new_run_id, start=start, timeout=timeout, quiet=quiet
        )
