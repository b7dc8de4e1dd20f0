"""`runkeel approvals`, `approve`, `reject`, `answer`, `resolve` and `keygen`."""

import os
import re
from pathlib import Path
from typing import Annotated, Literal

import typer

from runkeel.errors import RunkeelError
from runkeel_cli import options
from runkeel_cli.target import Target, command

app = typer.Typer()

ApprovalId = Annotated[
    str | None,
    typer.Argument(metavar="APPROVAL_ID", help="Without it, the run's only one is shown first."),
]
Yes = Annotated[bool, typer.Option("--yes", help="With no APPROVAL_ID, do not ask.")]
ArgumentsHash = Annotated[
    str | None,
    typer.Option(metavar="HASH", help="From the event. Needed to sign with no database."),
]


@command(app, signed=True)
async def approvals(
    target: Target,
    only_list: Annotated[bool, typer.Option("--list", help="List, and ask nothing.")] = False,
    record: Annotated[
        bool, typer.Option("--record", help="Settled ones too: who decided what, and when.")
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
    from runkeel_cli import inputs, replying, spreadsheet, terminal
    from runkeel_cli.views import waits as wait_view

    waits = await target.listing(
        listings.waits,
        limit,
        settled=None if record else False,
        run_id=run_id,
        agent=agent,
        since=inputs.time_ago("--since", since),
        until=inputs.time_ago("--until", until),
    )
    waits.sort(key=lambda wait: wait["asked_at"])
    if target.json:
        terminal.print_json(waits)
    elif csv:
        spreadsheet.print_csv(waits, wait_view.RECORD_COLUMNS, wait_view.RECORD_TIMES)
    elif not waits:
        terminal.say(terminal.err, "Nothing was asked." if record else "Nothing is waiting.")
    elif record:
        wait_view.record_table(terminal.out, waits)
    elif only_list or not (terminal.can_ask() and terminal.out.is_terminal):
        wait_view.cards(terminal.out, waits)
    else:
        await replying.walk_through(target, waits)


@command(app, signed=True)
async def approve(
    target: Target,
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
    """Let a gated call run."""
    from runkeel_cli import inputs, replying

    fields = {"run_id": run_id, "approval_id": approval_id, "verdict": "approve"}
    fields |= {"arguments": inputs.json_value("--arguments", arguments), "comment": comment}
    return await replying.decide(target, fields, yes, timeout if wait else None, arguments_hash)


@command(app, signed=True)
async def reject(
    target: Target,
    run_id: options.RunId,
    approval_id: ApprovalId = None,
    comment: Annotated[str | None, typer.Option(help="Why. The model is told.")] = None,
    yes: Yes = False,
    arguments_hash: ArgumentsHash = None,
    wait: options.Wait = True,
    timeout: options.Timeout = 30,
) -> int:
    """Refuse a gated call. The run goes on without it."""
    from runkeel_cli import replying

    fields = {"run_id": run_id, "approval_id": approval_id, "verdict": "reject", "comment": comment}
    return await replying.decide(target, fields, yes, timeout if wait else None, arguments_hash)


@command(app, signed=True)
async def answer(
    target: Target,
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
    from runkeel_cli import inputs, sending

    asked = []
    if target.has_database:
        await target.run(run_id)
        asked = await target.waits(wait_id=question_id, settled=None)
    if answer_json:
        value = inputs.json_value("ANSWER", answer)
    else:
        value = inputs.typed_answer(answer, asked[0]["schema"] if asked else None)
    fields = {"run_id": run_id, "question_id": question_id, "answer": value, "by": target.person}
    return await sending.send(target, "answer", fields, "Answered", timeout if wait else None)


@command(app, signed=True)
async def resolve(
    target: Target,
    run_id: options.RunId,
    call_id: Annotated[str, typer.Argument(metavar="CALL_ID", help="The call that was cut off.")],
    outcome: Annotated[
        Literal["done", "retry", "failed"],
        typer.Argument(
            metavar="OUTCOME",
            help="done: it took effect. retry: it did not, so run it again. "
            "failed: it did not, so tell the model.",
        ),
    ],
    result: Annotated[str | None, typer.Option(help="What the model is told.")] = None,
    arguments_hash: ArgumentsHash = None,
    wait: options.Wait = True,
    timeout: options.Timeout = 30,
) -> int:
    """Say what became of a call whose outcome is unknown."""
    from runkeel_cli import sending

    if target.has_database:
        await target.run(run_id)
    fields = {"run_id": run_id, "call_id": call_id, "outcome": outcome, "by": target.person}
    seconds = timeout if wait else None
    return await sending.send(
        target, "resolve", fields | {"result": result}, "Resolved", seconds, arguments_hash
    )


@app.command()
def keygen(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The approver, as `by` names them.")],
    folder: Annotated[Path, typer.Option(help="Where to write the two files.")] = Path(),
) -> None:
    """Make an approver's key pair: NAME.key and NAME.pub."""
    from runkeel.messages.signatures import generate_key_pair
    from runkeel_cli import terminal

    if not re.fullmatch(r"\w[\w.@+ -]{0,199}", name):
        raise RunkeelError("a name is letters, digits, spaces or any of _ . @ + -")
    private, public = folder / f"{name}.key", folder / f"{name}.pub"
    for path in (private, public):
        if path.exists():
            raise RunkeelError(f"{path} exists, and a key is never overwritten")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path, key, mode in zip(
            (private, public), generate_key_pair(), (0o600, 0o644), strict=True
        ):
            with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
                file.write(key)
    except OSError as error:
        raise RunkeelError(f"cannot write {error.filename}: {error.strerror}") from None
    terminal.say(terminal.out, f"{private}  Keep it secret, and give it as --signing-key.")
    terminal.say(terminal.out, f"{public}  Put it in the workers' --approver-keys folder.")
