"""Recording enough of a model request for `evaluation/sent_requests.py` to write it again.

The messages are in the journal already. The rest joins the commit that reserves the call.
"""

from dataclasses import dataclass
from functools import partial

from runkeel.core.reserve import Reservation
from runkeel.core.typed_json import to_json
from runkeel.engine.run.context import RunContext
from runkeel.models.endpoint import Request
from runkeel.models.request_forms import checksum_of
from runkeel.store import request_forms
from runkeel.store.writes import Changes, Movement


@dataclass(slots=True)
class RequestRecord:
    """A request that is about to be reserved, with what only its caller knows of it."""

    context: RunContext
    request: Request
    is_streamed: bool
    filled: list[int]  # The indexes of the messages that have the content of their uploads.

    async def commit(self, reservation: Reservation, *movements: Movement) -> bool:
        """Commit the request's reservation, and its form if that may be new. False if refused."""
        context, request, entry = self.context, self.request, reservation.entry
        entry.form = request.form.id
        entry.checksum = checksum_of(request.listed)
        entry.output_cap = reservation.output_cap
        entry.streamed = self.is_streamed
        entry.filled = self.filled or None
        if request.prompt.reminder != context.run.model.reminder:
            entry.reminder = request.prompt.reminder

        changes = Changes(movements=list(movements))
        # A failover may lose the latest commits, so after any outage a form is offered again.
        stored_forms, last_outage = context.worker.stored_forms, context.worker.db.failed_at
        if stored_forms.get(entry.form) != last_outage:
            form = to_json(request.form)
            changes.writes.append(partial(request_forms.add, form_id=entry.form, form=form))
        landed = await context.recorder.commit(entry, also=changes)
        if landed:
            stored_forms[entry.form] = last_outage
        return landed
