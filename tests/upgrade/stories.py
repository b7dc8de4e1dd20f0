"""What is under way during an upgrade. To cover something new, add a subclass of `Story`.

All the stories share one installation and run side by side, so each has its own run ids and orders.
"""

import json

from runkeel.core.precedence import Precedence
from tests.support.workers import PATIENCE, eventually
from tests.upgrade.installation import Installation
from tests.upgrade.shop import call


class Story:
    """One piece of work that spans the upgrade, with a method for each phase that it acts in."""

    def __init__(self, site: Installation):
        self.site = site

    async def on_old_workers(self) -> None:
        """Start the work, and return once it is in the state that the upgrade is to find."""

    async def with_no_workers(self) -> None:
        """Send commands that have to wait in the broker."""

    async def on_new_workers(self) -> None:
        """Carry the work to its end, and check it."""
        raise NotImplementedError


class CallInFlight(Story):
    """A call that is under way ends during the drain, and a new worker makes the next one."""

    async def on_old_workers(self):
        await self.site.submit("busy", call("hold", order="busy"), call("pay", order="busy"))
        await eventually(lambda: self.site.effects("busy"))

    async def on_new_workers(self):
        assert (await self.site.answer("busy"))["results"] == ["hold busy: done", "pay busy: done"]
        assert self.site.effects("busy") == ["hold busy 0.1.0", "pay busy new"]


class OpenApproval(Story):
    """An approval that an old worker asked for is given after the upgrade."""

    async def on_old_workers(self):
        await self.site.submit("open", call("refund", order="open"))
        self.asked = await self.site.event("approval.requested", run_id="open")

    async def on_new_workers(self):
        assert self.site.effects("open") == []
        approval_id = self.asked["approval_id"]
        await self.site.client.call("approve", "open", approval_id, by="lead", wait=PATIENCE)
        await self.site.answer("open")
        assert self.site.effects("open") == ["refund open new"]
        assert self.site.events("approval.requested", run_id="open") == [self.asked]


class QueuedCommands(Story):
    """A run, a decision and a cancel are sent while no worker is there."""

    async def on_old_workers(self):
        for run_id in ("approved", "cancelled"):
            await self.site.submit(run_id, call("refund", order=run_id))
        self.asked = await self.site.event("approval.requested", run_id="approved")
        await self.site.event("approval.requested", run_id="cancelled")

    async def with_no_workers(self):
        await self.site.submit("queued", call("pay", order="queued"))
        await self.site.client.call("approve", "approved", self.asked["approval_id"], by="lead")
        await self.site.client.call("cancel", "cancelled")

    async def on_new_workers(self):
        await self.site.answer("queued")
        await self.site.answer("approved")
        await self.site.event("run.finished", run_id="cancelled", status="cancelled")
        assert self.site.effects("queued") == ["pay queued new"]
        assert self.site.effects("approved") == ["refund approved new"]
        assert self.site.effects("cancelled") == []


class SessionWithAQuestion(Story):
    """A session has one turn done, one that waits for an answer, and one in line behind it."""

    async def on_old_workers(self):
        await self.site.submit("turn-1", session_id="chat")
        await self.site.answer("turn-1")
        await self.site.submit("turn-2", call("ask", question="When?"), session_id="chat")
        self.asked = await self.site.event("question.asked", run_id="turn-2")
        await self.site.submit("turn-3", session_id="chat")
        await eventually(
            lambda: self.site.sql("SELECT 1 FROM runkeel_runs WHERE run_id = 'turn-3'")
        )

    async def on_new_workers(self):
        await self.site.client.call("answer", "turn-2", self.asked["question_id"], "May")
        assert await self.site.answer("turn-2") == {"results": ["May"], "turns": 2}
        assert await self.site.answer("turn-3") == {"results": [], "turns": 3}


class InterruptedSession(Story):
    """A second message interrupts turns that an old worker took, and sees all that they said."""

    async def on_old_workers(self):
        await self.site.submit("hello", session_id="support")
        await self.site.answer("hello")
        await self.site.submit("regret", call("refund", order="regret"), session_id="support")
        await self.site.event("approval.requested", run_id="regret")
        await self.site.submit("behind", session_id="support")
        await eventually(
            lambda: self.site.sql("SELECT 1 FROM runkeel_runs WHERE run_id = 'behind'")
        )

    async def on_new_workers(self):
        self.site.submitted.append("never-mind")
        flags = "--run-id=never-mind", "--session-id=support", "--on-busy=interrupt"
        sent = await self.site.runkeel("submit", "shop", "[]", *flags)
        assert sent.returncode == 0, sent.stderr
        assert await self.site.answer("never-mind") == {"results": [], "turns": 4}
        interrupted = await self.site.client.call("result", "regret", timeout=PATIENCE)
        assert (interrupted["status"], self.site.effects("regret")) == ("cancelled", [])


class BusinessKey(Story):
    """New workers find the business key and the request that an old one stored."""

    async def on_old_workers(self):
        await self.site.submit("charged", call("charge", order="once"))
        await self.site.answer("charged")

    async def on_new_workers(self):
        calls = [call("charge", order="once")]
        await self.site.submit("charged-again", *calls)
        assert (await self.site.answer("charged-again"))["results"] == ["charge once: done"]
        repeat = await self.site.client.call(
            "run", "shop", calls, run_id="charged", timeout=PATIENCE
        )
        assert repeat["status"] == "completed"
        assert self.site.effects("once") == ["charge once 0.1.0"]


class UrgentRun(Story):
    """A run with a priority, which an old client cannot send, has a result that it can read."""

    async def on_new_workers(self):
        self.site.submitted.append("urgent")
        calls = json.dumps([call("pay", order="urgent")])
        sent = await self.site.runkeel("submit", "shop", calls, "--run-id=urgent", "--priority=9")
        assert sent.returncode == 0, sent.stderr
        finished = await self.site.client.call("result", "urgent", timeout=PATIENCE)
        assert finished["status"] == "completed"
        assert self.site.effects("urgent") == ["pay urgent new"]


class LaterResults(Story):
    """A run that an old worker began goes on to sleep, and then to wait for a completion."""

    async def on_old_workers(self):
        exports = [call("export", order="later", later=how) for how in ("sleep", "defer")]
        await self.site.submit("later", call("ask", question="Export?"), *exports)
        self.asked = await self.site.event("question.asked", run_id="later")

    async def on_new_workers(self):
        await self.site.client.call("answer", "later", self.asked["question_id"], "yes")
        key = (await self.site.event("call.deferred", run_id="later"))["idempotency_key"]
        sent = await self.site.runkeel("complete", key, "--result=a file")
        assert sent.returncode == 0, sent.stderr
        results = (await self.site.answer("later"))["results"]
        assert results == ["yes", "The wait is over.", "a file"]
        assert self.site.effects("later") == ["export later new"] * 2


class WaitingChild(Story):
    """A parent waits for a child, which waits for an approval."""

    async def on_old_workers(self):
        task = json.dumps([call("refund", order="child")])
        await self.site.submit("parent", call("clerk", task=task))
        self.asked = await self.site.event("approval.requested", arguments={"order": "child"})

    async def on_new_workers(self):
        ranks = await self.site.sql("SELECT precedence FROM runkeel_runs WHERE parent IS NOT NULL")
        assert (Precedence.CHILD,) in ranks
        await self.site.client.call("approve", "parent", self.asked["approval_id"], by="lead")
        [from_child] = (await self.site.answer("parent"))["results"]
        assert json.loads(from_child)["results"] == ["refund child: done"]
        assert self.site.effects("child") == ["refund child new"]


class ReadByTheApplication(Story):
    """A new client reads a turn that an old worker left waiting."""

    async def on_old_workers(self):
        await self.site.submit("read", call("refund", order="read"), session_id="read")
        self.asked = await self.site.event("approval.requested", run_id="read")

    async def on_new_workers(self):
        async with self.site.new_client() as client:
            [turn] = (await client.session("read")).turns
            [wait] = turn.waits
            assert wait.arguments_hash == self.asked["arguments_hash"]
            await client.approve(wait.run_id, wait.id, by="lead", wait=PATIENCE)
            await self.site.answer("read")
            kinds = [message.kind for message in (await client.get("read")).messages]
        assert kinds == ["input", "text"]


class NewSchedule(Story):
    """A schedule that comes with the upgrade ticks, and its command passes through old streams."""

    async def with_no_workers(self):
        self.site.set_variable("TEST_SCHEDULE", "on")

    async def on_new_workers(self):
        def ticks_heard():
            finished = self.site.events("run.finished", status="completed")
            return sum(data["run_id"].startswith("runkeel:schedule/beat/") for data in finished)

        await eventually(lambda: ticks_heard() >= 2)
        paused = await self.site.runkeel("schedule", "pause", "beat", "--by=lead")
        assert paused.returncode == 0, paused.stderr
        [(last_run_id,)] = await self.site.sql("SELECT last_run_id FROM runkeel_schedules")
        await self.site.answer(last_run_id)


class NewRate(Story):
    """Calls that an old worker put to a person keep to the rate that their tool has gained."""

    RUNS = ("remind-1", "remind-2")

    async def on_old_workers(self):
        self.asked = {}
        for run_id in self.RUNS:
            await self.site.submit(run_id, call("remind", order=run_id))
            self.asked[run_id] = await self.site.event("approval.requested", run_id=run_id)

    async def on_new_workers(self):
        for run_id, asked in self.asked.items():
            await self.site.client.call("approve", run_id, asked["approval_id"], by="lead")
        first, second = [float((await self.site.answer(run))["results"][0]) for run in self.RUNS]
        assert abs(second - first) >= 1


class FailedToolCalls(Story):
    """Calls that failed under an old worker are found, and an old client hears of a batch."""

    async def on_old_workers(self):
        await self.site.submit("not-found", call("look_up", order="a"), call("look_up", order="b"))
        await self.site.answer("not-found")

    async def on_new_workers(self):
        listed = await self.site.runkeel("runs", "--failed-tool-calls", "--json")
        counts = {run["run_id"]: run["failed_tool_calls"] for run in json.loads(listed.stdout)}
        assert counts["not-found"] == 2

        calls = json.dumps([call("look_up", order="c")])
        self.site.submitted.append("batched")
        await self.site.runkeel(
            "submit", "shop", calls, "--run-id=batched", "--batch=night", "--no-wait"
        )
        finished = await self.site.event("run.finished", run_id="batched", batch="night")
        assert finished["usage"]["failed_tool_calls"] == 1


class RaisedQuorum(Story):
    """A call that one person could approve needs two after the upgrade. The old client votes."""

    async def on_old_workers(self):
        await self.site.submit("two", call("wire", order="two"))
        await self.site.event("approval.requested", run_id="two")

    async def on_new_workers(self):
        asked = await self.site.event("approval.requested", run_id="two", quorum=2)
        edit = {"by": "ann", "arguments": {"order": "edited"}, "wait": PATIENCE}
        await self.site.client.call("approve", "two", asked["approval_id"], **edit)
        voted = await self.site.event("approval.voted", run_id="two", missing=1)
        assert self.site.effects("edited") == []
        await self.site.client.call("approve", "two", voted["approval_id"], by="bob", wait=PATIENCE)
        await self.site.answer("two")
        assert self.site.effects("two") + self.site.effects("edited") == ["wire edited new"]
