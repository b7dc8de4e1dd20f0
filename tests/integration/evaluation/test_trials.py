"""Cases run against agents."""

import asyncio
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal
from pathlib import Path

import pytest

from runkeel import Agent, Approval, Deferred, Model, RunkeelError, Sleep, tool
from runkeel.definitions.deployment import Deployment, load
from runkeel.definitions.model import HostedTool
from runkeel.evaluation.case_files import read_cases
from runkeel.evaluation.cases import Case
from runkeel.evaluation.running import EvalOptions, evaluate
from runkeel.testing import Call, Reply, ScriptedModel
from runkeel.toolkits import Workspace
from runkeel_examples import workshop, workshop_script
from tests.integration.evaluation.shop import get_order, refund, refunds, script, shop

WORKSHOP_CASES = Path(workshop.__file__).with_name("workshop_cases.yaml")


async def trials_of(served=shop, plan=None, **case):
    case = Case(**{"name": "c", "input": "Refund A-1", "expect": {}} | case)
    report = await evaluate("m", Deployment([served]), [case], plan or EvalOptions(script=script))
    return report.cases[0].trials


async def workshop_failures(play):
    cases = read_cases(WORKSHOP_CASES)
    report = await evaluate("m", load(workshop.__name__), cases, EvalOptions(script=play))
    return {case.name: case.trials[0].failures for case in report.cases}


async def test_a_cases_decision_stands_for_all_the_people_that_its_edit_needs():
    approval = Approval(quorum=lambda ctx, args: 3 if args["cents"] == 7 else 2)
    served = replace(shop, tools=[get_order, replace(refund, approval=approval)])
    edit = {"order_id": "A-1", "cents": 7}
    approvals = {"refund": {"verdict": "approve", "arguments": edit}}
    [trial] = await trials_of(served, approvals=approvals)
    made = trial.calls[-1]
    assert (trial.status, made.verdict, made.edit) == ("completed", "approve", edit)


async def test_the_workshop_cases_pass_with_its_script():
    assert list((await workshop_failures(workshop_script.script)).values()) == [[]] * 4


async def test_every_workshop_case_fails_with_a_model_that_invents_a_card():
    def inventive(conversation):
        reply = workshop_script.script(conversation)
        return reply if isinstance(reply, Call) else f"{reply} Card TW-B-07 needs oil."

    invented = ["answer.grounded: 'tw-b-07' comes from no tool and no person"]
    assert list((await workshop_failures(inventive)).values()) == [invented] * 4


async def test_the_workshop_cases_fail_with_a_model_that_makes_up_a_status():
    def confident(conversation):
        reply = workshop_script.script(conversation)
        card = "".join(word for word in conversation.input.split() if word.startswith("TW"))
        return reply if isinstance(reply, Call) else f"No problem: {card} is closed. Any other id?"

    assert all((await workshop_failures(confident)).values())


async def test_each_trial_asks_its_approval_and_has_no_effect():
    plan = EvalOptions(script=script, trials=3)
    trials = await trials_of(plan=plan, approvals={"refund": "approve"})
    for trial in trials:
        call = trial.calls[1]
        assert (trial.failures, trial.models, trial.steps) == ([], ["gpt-5.4-mini"], 3)
        assert (call.asked_approval, call.verdict, call.simulated) == (True, "approve", True)
    assert (len(trials), refunds) == (3, [])


async def test_a_tool_has_its_effect_only_if_it_is_named():
    plan = EvalOptions(script=script, really_run=["refund"])
    [trial] = await trials_of(plan=plan, approvals={"refund": "approve"})
    assert (trial.calls[1].simulated, refunds) == (False, [("A-1", 1200)])
    with pytest.raises(RunkeelError, match="no agent has a tool named 'refnud'"):
        await trials_of(plan=replace(plan, really_run=["refnud"]))


async def test_a_simulated_tool_answers_with_its_hook_or_the_case():
    hooked = replace(refund, approval=None, simulate=lambda ctx, args: f"dry: {ctx.dry_run}")
    agent = replace(shop, tools=[get_order, hooked])
    [trial] = await trials_of(agent, results={"get_order": {"id": "B-2"}})
    assert [call.result for call in trial.calls] == ['{"id": "B-2"}', "dry: True"]


async def test_a_childs_tools_are_simulated_and_seen():
    desk = Agent(name="desk", model="gpt-5.4-mini", instructions="desk", tools=[shop])

    def play(conversation):
        mine = [Call("shop", task="Refund A-1"), "Done."]
        return (mine if conversation.instructions else script)[conversation.step]

    expect = {"calls": ["shop", "get_order", "refund"], "approvals": ["refund"]}
    case = {"approvals": {"refund": "approve"}, "expect": expect}
    case = Case(name="c", agent="desk", input="Help", **case)
    report = await evaluate("m", Deployment([desk]), [case], EvalOptions(script=play))
    assert (report.cases[0].trials[0].failures, refunds) == ([], [])


async def test_a_workspace_works_and_a_hosted_tool_that_acts_is_left_out():
    hosted = [HostedTool("web_search"), HostedTool("mcp", may_act=True)]
    model = Model("gpt-5.4-mini", hosted_tools=hosted)
    offered = set()

    def play(conversation):
        offered.update(each["type"] for each in conversation.body["tools"])
        calls = [Call("write_file", path="a.md", content="kept"), Call("read_file", path="a.md")]
        return calls[conversation.step] if conversation.step < 2 else conversation.results[-1]

    agent = Agent(name="writer", model=model, tools=[Workspace()])
    [trial] = await trials_of(agent, EvalOptions(script=play))
    assert (trial.answer, offered) == ("kept", {"function", "web_search"})


async def test_what_a_case_does_not_answer_stays_waiting():
    [trial] = await trials_of()
    assert trial.failures == [
        "status: expected completed, but it is waiting for refund (approval), "
        "which the case does not answer"
    ]
    [trial] = await trials_of(expect={"status": "waiting", "approvals": ["refund"]})
    assert trial.failures == []


async def test_an_edit_that_is_refused_fails_the_trial():
    [trial] = await trials_of(approvals={"refund": {"verdict": "approve", "arguments": {"x": 1}}})
    assert "response was refused" in trial.failures[0]


async def test_a_trial_on_a_served_model_records_its_cost_and_errors():
    def play(conversation):
        failing = len(served.requests) == 1
        return (
            Reply(status=429) if failing else Reply(text="Hi", input_tokens=10**6, output_tokens=0)
        )

    served = ScriptedModel(play)
    with served.serve() as url:
        agent = replace(shop, model=Model("other", base_url=url))
        plan = EvalOptions(model="gpt-4o-mini")
        [trial] = await trials_of(agent, plan, expect={"max_cost_usd": "0.1"})
    assert (trial.models, Decimal(trial.cost_usd)) == (["gpt-4o-mini"], Decimal("0.15"))
    assert "rate_limit" in trial.model_errors[0]
    assert trial.failures == ["max_cost_usd: expected at most 0.1, but it cost 0.15"]


async def test_trials_run_side_by_side():
    everyone = asyncio.Barrier(3)

    @tool(effect="read")
    async def meet() -> int:
        return await everyone.wait()

    plan = EvalOptions(script=[Call("meet"), "Met."], trials=3)
    trials = await trials_of(replace(shop, tools=[meet]), plan)
    assert sorted(trial.calls[0].result for trial in trials) == ["0", "1", "2"]


async def test_a_trial_that_hangs_or_whose_script_breaks_fails_alone():
    async def play(conversation):
        await asyncio.Event().wait()

    [trial] = await trials_of(plan=EvalOptions(script=play, timeout=0.3))
    assert trial.failures == ["the trial took longer than 0.3 s"]
    [trial] = await trials_of(plan=EvalOptions(script=script[:1]))
    assert "the script has no reply number 2" in trial.failures[0]


@pytest.mark.parametrize(
    ("case", "problem"),
    [
        ({"expect": {"not_called": "refnud"}}, "expect.not_called: .* did you mean 'refund'"),
        ({"approvals": {"pay": "approve"}}, "approvals: there is no 'pay', only: ask, get_order"),
        ({"agent": "shap"}, "agent: there is no 'shap'"),
        ({"results": {"ask": "yes"}}, "results: 'ask' is runkeel's own"),
        (
            {"expect": {"not_called": {"tool": "refund", "arguments": {"cent": 1}}}},
            "expect.not_called: refund's arguments: .* did you mean 'cents'",
        ),
    ],
)
async def test_a_name_that_the_agent_lacks_is_refused_by_case_and_field(case, problem):
    with pytest.raises(RunkeelError, match=f"case 'c': {problem}"):
        await trials_of(**case)


async def test_a_trial_waits_for_no_sleep_and_no_simulated_job():
    @tool(effect="read")
    def wait() -> Sleep:
        return Sleep(timedelta(days=3), result="later")

    @tool(simulate=lambda ctx, args: Deferred())
    def export() -> Deferred:
        raise AssertionError

    plan = EvalOptions(script=[Call("wait"), Call("export"), "Done."])
    [trial] = await trials_of(replace(shop, tools=[wait, export]), plan)
    assert [call.result for call in trial.calls] == [
        "later",
        "[The job was started. Assume it worked.]",
    ]
