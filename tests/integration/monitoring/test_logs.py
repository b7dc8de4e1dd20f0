import json
from urllib.parse import urlsplit

import pytest
import structlog

from runkeel import Client, Rejected
from runkeel.logs import log
from runkeel.worker.settings import Settings
from runkeel_worker import logs
from tests.integration.monitoring import rig, shop
from tests.support.databases import migrate
from tests.support.network import Proxy
from tests.support.servers import Nats
from tests.support.workers import Worker, eventually


def with_password(url, user):
    parts = urlsplit(url)
    return parts._replace(netloc=f"{user}:{shop.SECRET}@{parts.hostname}:{parts.port}").geturl()


async def test_the_log_tells_a_runs_life_and_none_of_its_secrets(model_url, postgres_url):
    await migrate(postgres_url)
    login = f'authorization {{ user: worker, password: "{shop.SECRET}" }}'
    with Nats(config=login) as nats, Proxy(nats.url) as broker, Proxy(postgres_url) as database:
        worker = Worker(
            shop.__name__,
            model_url=model_url,
            database_url=with_password(database.url, "postgres"),
            broker_url=with_password(broker.url, "worker"),
            log_level="debug",
        )
        with worker:
            async with Client(with_password(nats.url, "worker"), postgres_url) as client:
                await rig.mixed_load(client)
                with pytest.raises(Rejected):
                    await client.run(shop.SECRET, shop.SECRET)
            broker.refuse()
            database.refuse()
            await eventually(lambda: "the database is unreachable" in worker.log.read_text())
            broker.restore()
            database.restore()
            assert worker.stop() == 0
            text = worker.log.read_text()

    assert shop.SECRET not in text
    lines = [json.loads(line) for line in text.splitlines()]
    life = [line for line in lines if line.get("run") == "refund-rejected-0"]
    assert {(line["tenant"], line["agent"]) for line in life} == {("default", "shop")}
    assert [(line["event"], line["step"]) for line in life if line["level"] == "info"] == [
        ("run started", 0),
        ("a person is asked", 1),
        ("wait settled", 1),
        ("run finished", 2),
    ]
    errors = {
        line.get("logger"): (line["step"], line["error"].split()[0])
        for line in lines
        if line.get("run") == "ship-0" and line["level"] == "error"
    }
    assert errors[None] == errors["carrier"] == (1, "RuntimeError")
    assert any(line.get("logger") == "asyncio" for line in lines)
    assert {"model answered", "model call failed", "tool call ended"} < {x["event"] for x in lines}


def test_text_in_a_readable_log_cannot_move_the_cursor_or_forge_a_line(capsys, monkeypatch):
    monkeypatch.setattr("logging.lastResort", None)
    before = structlog.get_config()
    try:
        logs.configure(Settings(log_format="text"))
        log.info("a server wrote", line="\x1b[2Jx\nrun finished")
        log.debug("not at this level")
    finally:
        structlog.configure(**before)

    (line,) = capsys.readouterr().err.splitlines()
    assert "a server wrote" in line and r"line='\x1b[2Jx\nrun finished'" in line
