"""Counting the yeses in a wait, and what an edit of the arguments does to them."""

from runkeel.core.calls import Call
from runkeel.core.entries import Entry, VoteCast, WaitSettled
from runkeel.core.terms import is_among
from runkeel.core.waits import ApprovalWait, DecisionCommand


def count_yes(call: Call, command: DecisionCommand) -> list[Entry]:
    """Return the entries for a yes to the call as its wait shows it.

    That is a vote while others are missing, the wait's end once none is, and nothing at all for
    a person who has already been counted.
    """
    assert call.wait is not None
    name, earlier = command.decision.by, [vote.by for vote in call.wait.votes]
    settled = command.settlement(call.id)
    if name is None:  # Only a kind of wait that has no terms takes a command with no name.
        return [settled]
    if is_among(name, earlier):
        return []
    if missing := call.wait.subject.terms.missing([*earlier, name]):
        return [_vote_in(call.wait.id, settled, missing)]
    if earlier:
        settled.approved_by = [*earlier, name]
    return [settled]


def ask_about_edit(call: Call, edit: WaitSettled, edited: ApprovalWait) -> list[Entry]:
    """Return the entries that replace an approval by one for its edited arguments.

    The new one has a new id. A command and its signature both name the id, so a yes to the old
    arguments can never count for the new ones, however late it arrives. The editor has seen the
    new ones, so the edit is their first yes if the new terms let the editor give one.
    """
    assert call.wait is not None and call.wait.expires_at is not None and edit.by is not None
    opened = call.open_wait(edited, call.wait.expires_at)
    edit.verdict, edit.replaced_by = "withdrawn", opened.wait_id
    if not edited.terms.may_say_yes(edit.by):
        return [edit, opened]
    return [edit, opened, _vote_in(opened.wait_id, edit, edited.terms.missing([edit.by]))]


def _vote_in(wait_id: str, yes: WaitSettled, missing: int) -> VoteCast:
    assert yes.by is not None
    return VoteCast(
        call_id=yes.call_id,
        wait_id=wait_id,
        by=yes.by,
        missing=missing,
        comment=yes.comment,
        digest=yes.digest,
        command_id=yes.command_id,
        signature=yes.signature,
    )
