"""The judge's rule about an operator's pauses. Nothing here imports runkeel."""

from collections.abc import Iterator

from tests.promises.designs import CHILD
from tests.promises.history import History
from tests.promises.records import Began, Billed, Paused, Rested, Resumed


def pauses_in_force(history: History) -> list[Paused]:
    ended = {resumed.pause_id for resumed in history.all(Resumed)}
    return [pause for pause in history.all(Paused) if pause.pause_id not in ended]


def no_call_starts_under_a_pause(history):
    for began, before in history.moments(Began):
        tool = began.call.tool
        agent = CHILD if began.child else history.request(began.call.job)["agent"]
        for pause in _covering(before, agent, tool):
            # A thread that was started just before the pause may write its record just after it.
            since = History(before.log[before.log.index(pause) :])
            if before.design.tool(tool).kind != "slow" or since.all(Rested):
                yield f"{began.call} began under {pause}"
    for billed, before in history.moments(Billed):
        agent = history.request(billed.job)["agent"] if billed.task == billed.job else CHILD
        for pause in _covering(before, agent, tool=None):
            yield f"{billed.task} asked the model under {pause}"


def _covering(history: History, agent: str, tool: str | None) -> Iterator[Paused]:
    for pause in pauses_in_force(history):
        if pause.agent in (None, agent) and pause.tool in (None, tool):
            yield pause
