"""`runkeel approvals`, `approve`, `reject`, `answer`, `resolve` and `keygen`."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from runkeel.errors import RunkeelError
from runkeel_cli import exits, options
from runkeel_cli.bulk.flags import BulkFlags, OptionalRunId, bulk_option, check_choice
from runkeel_cli.context import CommandContext
from runkeel_cli.registration import command
from runkeel_cli.run_filters import RunFilters, filter_option

app = typer.Typer()

Outcome = Literal["done", "retry", "failed"]
ApprovalId = Annotated[
    str | None,
    typer.Argument(
        metavar="APPROVAL_ID",
        help="If the run has one open approval, leave it out to be shown that one.",
    ),
]
Yes = Annotated[bool, typer.Option("--yes", help="With no APPROVAL_ID, do not ask.")]
ArgumentsHash = Annotated[
    str | None,
    typer.Option(
        metavar="HASH", help="The event's arguments_hash. Needed to sign with no database."
    ),
]


@command(app, signed=True)
async def approvals(
    ctx: CommandContext,
    only_list: Annotated[bool, typer.Option("--list", help="List, and ask nothing.")] = False,
    record: Annotated[
        bool, typer.Option("--record", help="List settled ones too: who decided what, and when.")
    ] = False,
    run_id: Annotated[str | None, typer.Option(metavar="ID", help="Only this run's.")] = None,
    agent: options.Agent = None,
    since: options.Since = None,
    until: options.Until = None,
    limit: options.Limit = 0,
    csv: options.Csv = False,
) -> None:
    """List what waits for a person. On a terminal, walk through it.

    That is approvals, questions, and calls whose outcome is unknown.

    \b
    runkeel approvals --record --since 30d --csv > decisions.csv
    """
    from runkeel.store import listings
    from runkeel_cli import inputs, interactive, prompts, terminal
    from runkeel_cli.views import waits as wait_view

    waits = await ctx.list_items(
        listings.waits,
        limit,
        settled=None if record else False,
        run_id=run_id,
        agent=agent,
        since=inputs.time_ago("--since", since),
        until=inputs.time_ago("--until", until),
    )
    waits.sort(key=lambda wait: wait.asked_at)
    if ctx.json:
        terminal.print_json(waits)
    elif csv:
        wait_view.print_record_csv(waits)
    elif not waits:
        terminal.print_line(
            terminal.stderr, "Nothing was asked." if record else "Nothing is waiting."
        )
    elif record:
        wait_view.print_record(terminal.stdout, waits)
    elif only_list or not (prompts.can_ask() and terminal.stdout.is_terminal):
        wait_view.print_cards(terminal.stdout, waits)
    else:
        await interactive.walk_through(ctx, waits)


@command(app, signed=True)
async def approve(
    ctx: CommandContext,
    run_id: options.RunId,
    approval_id: ApprovalId = None,
    arguments: Annotated[
        str | None,
        typer.Option(metavar="JSON", help="An edit: all the arguments that it is to run with."),
    ] = None,
    comment: Annotated[str | None, typer.Option(help="For the record.")] = None,
    yes: Yes = False,
    arguments_hash: ArgumentsHash = None,
    wait: options.Wait = True,
    timeout: options.Timeout = 30,
) -> int:
    """Say yes to a gated call. It runs once enough people have."""
    from runkeel_cli import inputs

    edited_arguments = inputs.edit_value("--arguments", arguments)
    return await _decide(
        ctx,
        run_id,
        approval_id,
        {"verdict": "approve", "arguments": edited_arguments, "comment": comment},
        question="Approve it?",
        success="Approved",
        yes=yes,
        wait=wait,
        timeout=timeout,
        arguments_hash=arguments_hash,
    )


@command(app, signed=True)
async def reject(
    ctx: CommandContext,
    run_id: options.RunId,
    approval_id: ApprovalId = None,
    comment: Annotated[str | None, typer.Option(help="Why. The model is told.")] = None,
    yes: Yes = False,
    arguments_hash: ArgumentsHash = None,
    wait: options.Wait = True,
    timeout: options.Timeout = 30,
) -> int:
    """Refuse a gated call. The run goes on without it."""
    return await _decide(
        ctx,
        run_id,
        approval_id,
        {"verdict": "reject", "comment": comment},
        question="Reject it?",
        success="Rejected",
        yes=yes,
        wait=wait,
        timeout=timeout,
        arguments_hash=arguments_hash,
    )


async def _decide(
    ctx: CommandContext,
    run_id: str,
    approval_id: str | None,
    decision: dict[str, Any],
    *,
    question: str,
    success: str,
    yes: bool,
    wait: bool,
    timeout: float | None,
    arguments_hash: str | None,
) -> int:
    """Send a decision. With no `approval_id`, show the run's only approval and ask `question`."""
    from runkeel_cli.interactive import confirm_only_approval
    from runkeel_cli.send_command import send_and_report
    from runkeel_cli.wait_kinds import ApprovalKind

    if ctx.has_database or not approval_id:
        await ctx.require_run(run_id)
    if not approval_id:
        approval = await confirm_only_approval(ctx, run_id, question, yes=yes)
        if approval is None:
            return exits.FAILED
        approval_id = approval.id
    return await send_and_report(
        ctx,
        ApprovalKind.wait_type.command.name,
        {"run_id": run_id, "approval_id": approval_id, **decision, "by": ctx.sender_name},
        success=success,
        wait=wait,
        timeout=timeout,
        arguments_hash=arguments_hash,
    )


@command(app, signed=True)
async def answer(
    ctx: CommandContext,
    run_id: options.RunId,
    question_id: Annotated[str, typer.Argument(metavar="QUESTION_ID", help="The question.")],
    answer: Annotated[
        str, typer.Argument(metavar="ANSWER", help="Text, or JSON if its schema asks for that.")
    ],
    answer_json: Annotated[
        bool, typer.Option("--answer-json", help="ANSWER is JSON, whatever the schema.")
    ] = False,
    wait: options.Wait = True,
    timeout: options.Timeout = 30,
) -> int:
    """Answer an agent's question."""
    from runkeel.store import listings
    from runkeel_cli import inputs
    from runkeel_cli.send_command import send_and_report
    from runkeel_cli.wait_kinds import QuestionKind

    schema = None
    if ctx.has_database:
        await ctx.require_run(run_id)
        if questions := await ctx.list_items(listings.waits, wait_id=question_id, settled=None):
            schema = questions[0].schema
    if answer_json:
        value = inputs.json_value("ANSWER", answer)
    else:
        value = inputs.typed_answer(answer, schema)
    fields = {"run_id": run_id, "question_id": question_id, "answer": value, "by": ctx.sender_name}
    return await send_and_report(
        ctx,
        QuestionKind.wait_type.command.name,
        fields,
        success="Answered",
        wait=wait,
        timeout=timeout,
    )


@command(app, signed=True)
async def resolve(
    ctx: CommandContext,
    filters: RunFilters,
    bulk: BulkFlags,
    run_id: OptionalRunId = None,
    call_id: Annotated[
        str | None, typer.Argument(metavar="CALL_ID", help="The call that was cut off.")
    ] = None,
    outcome: Annotated[
        Outcome | None,
        typer.Argument(
            metavar="OUTCOME",
            help="done: it took effect. retry: it did not, so run it again. "
            "failed: it did not, so tell the model.",
        ),
    ] = None,
    outcome_of_all: Annotated[
        Outcome | None, bulk_option("The OUTCOME of every call that matches.", "--outcome")
    ] = None,
    tool: Annotated[str | None, filter_option("Only this tool's calls.", "NAME")] = None,
    result: Annotated[str | None, typer.Option(help="What the model is told.")] = None,
    arguments_hash: ArgumentsHash = None,
    wait: options.Wait = True,
    timeout: options.Timeout = 30,
) -> int:
    """Say what became of a call whose outcome is unknown.

    With filters and --outcome in place of the three arguments, it shows the unknown outcomes of the
    runs that match, and asks.

    \b
    runkeel resolve --tool send_mail --since 2h --outcome done
    """
    from runkeel_cli.bulk.operations import Resolve
    from runkeel_cli.bulk.sending import send_to_all
    from runkeel_cli.send_command import send_and_report
    from runkeel_cli.wait_kinds import UnknownOutcomeKind

    if (run_id is None) == (outcome_of_all is None) or (run_id is not None and outcome is None):
        raise RunkeelError("give either RUN_ID CALL_ID OUTCOME, or filters and --outcome")
    check_choice(run_id, filters, bulk, has_other_filter=tool is not None)
    if run_id is None:
        if arguments_hash is not None:
            raise RunkeelError("--arguments-hash is for one call, and does not go with filters")
        shared = {"outcome": outcome_of_all, "by": ctx.sender_name, "result": result}
        operation = Resolve(ctx.listed_tenants, filters.for_listing(), shared, tool)
        return await send_to_all(ctx, operation, bulk, wait=wait, timeout=timeout)
    if ctx.has_database:
        await ctx.require_run(run_id)
    fields = {
        "run_id": run_id,
        "call_id": call_id,
        "outcome": outcome,
        "by": ctx.sender_name,
        "result": result,
    }
    return await send_and_report(
        ctx,
        UnknownOutcomeKind.wait_type.command.name,
        fields,
        success="Resolved",
        wait=wait,
        timeout=timeout,
        arguments_hash=arguments_hash,
    )


@app.command()
def keygen(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The approver, as `by` names them.")],
    folder: Annotated[Path, typer.Option(help="Where to write the two files.")] = Path(),
) -> None:
    """Make an approver's key pair: NAME.key and NAME.pub."""
    from runkeel.messages.signatures import generate_key_pair
    from runkeel_cli.terminal import print_line, stdout

    if not re.fullmatch(r"\w[\w.@+ -]{0,199}", name):
        raise RunkeelError("a name is letters, digits, spaces or any of _ . @ + -")
    private_path = folder / f"{name}.key"
    public_path = folder / f"{name}.pub"
    for path in (private_path, public_path):
        if path.exists():
            raise RunkeelError(f"{path} exists, and a key is never overwritten")
    private_key, public_key = generate_key_pair()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        _create_file(private_path, private_key, mode=0o600)
        _create_file(public_path, public_key, mode=0o644)
    except OSError as error:
        raise RunkeelError(f"cannot write {error.filename}: {error.strerror}") from None
    print_line(stdout, f"{private_path}  Keep it secret, and give it as --signing-key.")
    print_line(stdout, f"{public_path}  Put it in the workers' --approver-keys folder.")


def _create_file(path: Path, content: bytes, *, mode: int) -> None:
    """Write a new file that has its permissions from the start, before anything is in it."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    with open(descriptor, "wb") as file:
        file.write(content)
