"""A scripted stand-in for the `invoices` model."""

import re

from runkeel.testing import Call, Conversation
from runkeel_examples.invoices_services import LARGE_OVER, Invoice
from runkeel_examples.turn import calls_of

# The invoices that the demo has paid.
BATCH = [f"INV-{number}" for number in range(1, 21)]
URGENT = "INV-900"
ANSWERS: list[str] = []


def script(conversation: Conversation) -> Call | str:
    """Take the invoice that the request names through each step that it needs, or report."""
    calls = calls_of(conversation)
    made = {call.tool: call for call in calls}
    named = re.search(r"\bINV-\d+", conversation.input)
    if named is None:
        if not calls:
            return Call("sum_payments")
        return "{payments} payments so far, for {euros} euros.".format(**calls[-1].value)

    if not calls:
        return Call("look_up", invoice=named[0])
    last = calls[-1]
    if last.tool == "pay" and last.result.startswith("Paid"):
        return last.result
    if last.tool == "pay" or last.failed:
        return f"{named[0]} is not paid: {last.result.removeprefix('Error: ')}"

    invoice = Invoice.model_validate(made["look_up"].value)
    if invoice.euros > LARGE_OVER and "check_delivery" not in made:
        return Call("check_delivery", invoice=invoice.id)
    if invoice.due_in_days and "wait" not in made:
        return Call("wait", days=invoice.due_in_days)
    return Call("pay", invoice=invoice.id, euros=invoice.euros)
