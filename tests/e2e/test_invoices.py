"""The `invoices` example's tools, against a model that cuts corners."""

import pytest

from runkeel.testing import Call, Harness, ScriptedModel
from runkeel_examples import invoices

LOOK_UP = Call("look_up", invoice="INV-900")


@pytest.mark.parametrize(
    ("earlier", "euros", "refusal"),
    [
        ([], 2400, "look INV-900 up first"),
        ([LOOK_UP], 99, "INV-900 is for 2400 euros"),
        ([LOOK_UP], 2400, "the warehouse has not confirmed the delivery"),
    ],
)
async def test_no_short_cut_leads_to_a_payment_or_past_its_approvers(earlier, euros, refusal):
    model = ScriptedModel([*earlier, Call("pay", invoice="INV-900", euros=euros), "Done."])
    async with Harness(invoices.invoices, model, lifespan=invoices.lifespan) as harness:
        run = await harness.run("Pay INV-900.")
    assert [effect.outcome for effect in run.effects] == ["invalid"]
    assert model.requests[-1].results[-1] == f"Error: {refusal}"
