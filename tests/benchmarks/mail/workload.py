"""Kill each system's worker while all its tools wait for a mail's receipt, and count the mails."""

import asyncio
import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from tests.benchmarks import caller
from tests.benchmarks.bench import Bench, until
from tests.benchmarks.mail import temporal_server
from tests.benchmarks.mail.forms import FORMS, Outcome
from tests.benchmarks.mail.sink import SENT, Sink, open_sink
from tests.benchmarks.meter import STALL_SECONDS, Sample
from tests.benchmarks.processes import PEERS_PYTHON, Worker, environment
from tests.benchmarks.task import Letter
from tests.support.server import Server
from tests.support.servers import Nats

RUNS = 20


class PeerWorker(Server):
    """The process of `tests.benchmarks.mail.peer_worker`. Any start but its first is a restart."""

    def __init__(self, **job: object):
        super().__init__()
        self.result_file = self.directory / "outcomes.json"
        self._job = job | {"result_file": str(self.result_file)}

    def _launch(self):
        job = json.dumps(self._job | {"is_restart": self.process is not None})
        return self._spawn(PEERS_PYTHON, "-m", f"{__package__}.peer_worker", job, env=environment())

    def _answers(self):
        return True  # It listens on no port.


async def mail(bench: Bench) -> None:
    """The mails sent by 20 tools whose worker is killed, on runkeel and three peers."""
    temporal_server.program()
    # Nothing is timed, and most of the time goes in waiting for leases and time-outs. So the forms
    # run side by side. Starting a server blocks, so each has a thread and an event loop of its own.
    with ThreadPoolExecutor(len(FORMS)) as threads:
        counts = {form: threads.submit(asyncio.run, _count_mails(bench, form)) for form in FORMS}
    failures = [error for count in counts.values() if (error := count.exception())]
    for form, count in counts.items():
        if not count.exception():
            bench.record("mail", count.result(), form)
    if failures:
        raise ExceptionGroup("some forms could not be counted", failures)


async def _count_mails(bench: Bench, form: str) -> Sample:
    names = [f"customer-{number}" for number in range(bench.scaled(RUNS))]
    prompts = {name: Letter(to=name).prompt for name in names}
    run = _on_runkeel if FORMS[form].system == "runkeel" else _on_peer
    async with open_sink() as sink:
        outcomes = Counter(await run(bench, form, sink, prompts))
    counts = {
        "runs": len(prompts),
        "mails": sink.mails.total(),
        "sent_twice": sum(count > 1 for count in sink.mails.values()),
    }
    return counts | {outcome.name: outcomes[outcome] for outcome in Outcome}


async def _kill_and_restart(worker: Server, sink: Sink, runs: int) -> None:
    async def are_all_sending() -> bool:
        if not worker.running:
            raise RuntimeError(f"the worker ended by itself:\n{worker.log.read_text()[-3000:]}")
        return len(sink.mails) == runs

    await until(are_all_sending, every=0.1)
    await asyncio.sleep(1)  # For a system that writes its checkpoints in the background.
    worker.kill()
    if sink.mails.total() != runs:
        raise RuntimeError(f"{runs} runs had sent {sink.mails.total()} mails before the kill")
    sink.may_answer.set()
    await asyncio.to_thread(worker.start)


async def _on_runkeel(bench: Bench, form: str, sink: Sink, prompts: dict) -> list[Outcome]:
    async def follow(run_id: str, prompt: str) -> Outcome:
        outcome = Outcome.COMPLETED
        event = await client.ask("run", run_id=run_id, agent=FORMS[form].program, input=prompt)
        if "call_id" in event:  # It is `outcome.unknown`, and we answer as a person would.
            outcome = Outcome.ASKED
            answer = {"call_id": event["call_id"], "outcome": "done", "result": SENT}
            event = await client.ask("resolve", run_id=run_id, by="operator", **answer)
        if caller.output(event) != SENT:
            raise RuntimeError(f"wrong answer: {event}")
        return outcome

    with bench.database() as url, Nats() as broker:
        settings = {"database_url": url, "broker_url": broker.url}
        variables = {"MAIL_SINK_URL": sink.url}
        worker = Worker(bench.model.url, f"{__package__}.agents", variables, **settings)
        worker.migrate()
        with worker:
            async with caller.connect(broker.url) as client:
                await client.subscribe("runkeel.events.outcome.unknown", client.receive)
                runs = [asyncio.create_task(follow(*run)) for run in prompts.items()]
                await _kill_and_restart(worker, sink, len(prompts))
                async with asyncio.timeout(STALL_SECONDS):
                    return await asyncio.gather(*runs)


async def _on_peer(bench: Bench, form: str, sink: Sink, prompts: dict) -> list[Outcome]:
    async def has_ended() -> bool:
        return not worker.running

    with ExitStack() as stack:
        if FORMS[form].system == "Temporal":
            store_url = stack.enter_context(temporal_server.TemporalServer()).address
        else:
            store_url = stack.enter_context(bench.database())
        urls = {"model_url": bench.model.url, "store_url": store_url, "sink_url": sink.url}
        worker = stack.enter_context(PeerWorker(form=form, prompts=prompts, **urls))
        await _kill_and_restart(worker, sink, len(prompts))
        await until(has_ended, every=0.2)
        if not worker.result_file.exists():
            raise RuntimeError(f"{form} failed:\n{worker.log.read_text()[-3000:]}")
        return [Outcome[name] for name in json.loads(worker.result_file.read_text())]
