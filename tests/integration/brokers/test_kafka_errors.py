"""A Kafka cluster that refuses a worker, as for a missing ACL, or that hides its settings."""

import asyncio

import pytest
from confluent_kafka import KafkaError
from confluent_kafka.admin import ConfigEntry
from structlog.testing import capture_logs

from runkeel.brokers.kafka_topics import faults_in_settings
from runkeel.errors import RunkeelError
from runkeel.worker.settings import Settings
from runkeel_cli.doctor import broker as doctor
from tests.integration.brokers.rig import Intake, Rig, until
from tests.integration.data.site import Site
from tests.support.kafka_mock import FETCH, FIND_COORDINATOR, JOIN_GROUP, OFFSET_FETCH, KafkaMock
from tests.support.network import HOST, free_port

NO_GROUP_ACL = KafkaError.GROUP_AUTHORIZATION_FAILED
NO_TOPIC_ACL = KafkaError.TOPIC_AUTHORIZATION_FAILED
slow = pytest.mark.slow


@pytest.fixture
async def mock():
    with KafkaMock(always_mock=True) as server:
        async with Rig("kafka", server) as rig:
            rig.create_mock_topics()
            yield rig


async def doctor_finds(rig, level):
    settings = Settings(broker_url=rig.server.url, namespace=rig.namespace)
    return [found.message async for found in doctor.check(None, settings) if found.level == level]


@pytest.mark.parametrize(
    ("request_kind", "code", "advice"),
    [
        (JOIN_GROUP, NO_GROUP_ACL, "Read on the group {}.workers"),
        pytest.param(FIND_COORDINATOR, NO_GROUP_ACL, "Read on the group {}.workers", marks=slow),
        pytest.param(FETCH, NO_TOPIC_ACL, "Read on the topic {}.commands.", marks=slow),
    ],
)
async def test_a_worker_names_the_missing_acl(mock, request_kind, code, advice):
    advice = advice.format(mock.namespace)
    mock.server.refuse(request_kind, code)
    broker = await mock.adapter()
    with capture_logs() as logged:
        mock.callback(asyncio.create_task(broker.consume(Intake())).cancel)
        await until(lambda: advice in (broker.problem or ""))
    assert not broker.ready
    assert any(advice in line.get("cause", "") for line in logged)


@slow
async def test_a_worker_serves_once_the_acl_is_given(mock, monkeypatch):
    monkeypatch.setattr("runkeel.brokers.kafka.RECHECK_SECONDS", 0)
    mock.server.refuse(FETCH, NO_TOPIC_ACL)
    broker, intake = await mock.adapter(), Intake()
    mock.callback(asyncio.create_task(broker.consume(intake)).cancel)
    await until(lambda: "Read on the topic" in (broker.problem or ""))
    await broker.send("run", b"kept")
    mock.server.allow(FETCH)
    await intake.has(b"kept")
    await until(lambda: broker.ready)


@slow
async def test_a_listener_logs_the_missing_acl(mock):
    mock.server.refuse(FETCH, NO_TOPIC_ACL)
    with capture_logs() as logged:
        async with (await mock.adapter()).events():
            [line] = await until(lambda: logged)
    assert f"Read on the topic {mock.namespace}.events" in line["cause"]


@pytest.mark.parametrize(
    ("request_kind", "code", "advice"),
    [
        # Which of the topics are refused before the trial read ends is a matter of timing.
        (FETCH, NO_TOPIC_ACL, "Read on the topic {}.commands."),
        pytest.param(FIND_COORDINATOR, NO_GROUP_ACL, "Read on the group {}.workers", marks=slow),
        pytest.param(OFFSET_FETCH, NO_GROUP_ACL, "Read on the group {}.workers", marks=slow),
    ],
)
async def test_doctor_names_the_missing_acl(mock, request_kind, code, advice):
    mock.server.refuse(request_kind, code)

    async def is_named():
        return advice.format(mock.namespace) in " ".join(await doctor_finds(mock, "problem"))

    # One trial read is short, and on a busy machine may end before any refusal has come.
    await until(is_named)


@slow
async def test_doctor_finds_no_refusal_where_there_is_none(mock):
    assert all("3 replicas" in problem for problem in await doctor_finds(mock, "problem"))
    _, hidden_settings = await doctor_finds(mock, "warning")
    assert "check min.insync.replicas" in hidden_settings


async def test_doctor_and_a_starting_worker_say_that_kafka_is_not_proven(tmp_path):
    url, database_url = f"kafka://{HOST}:{free_port()}", f"sqlite:///{tmp_path}/runs.db"
    first = await anext(doctor.check(None, Settings(broker_url=url)))
    assert (first.level, first.message[:19]) == ("warning", "Kafka is not proven")
    async with Site(tmp_path, database_url, url, "runkeel") as site:
        with capture_logs() as logged:
            starting = asyncio.create_task(site.serving().__aenter__())
            await until(lambda: logged)
            starting.cancel()
            await asyncio.wait([starting])
    assert logged[0]["event"] == first.message


async def test_a_topic_that_the_user_may_not_see_is_not_called_missing(mock):
    topic = f"{mock.namespace}.commands.erase"
    mock.server.refuse_topic(topic, NO_TOPIC_ACL)
    broker = await mock.adapter(prepare=False)
    with pytest.raises(RunkeelError, match=f"no ACL for the topic {topic}"):
        await broker.prepare()
    assert f"no ACL for the topic {topic}" in (await broker.diagnose())[0].message
    # A caller needs only the topics that it uses.
    await broker.send("run", b"{}")


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"min.insync.replicas": "2", "cleanup.policy": "delete"}, []),
        ({"min.insync.replicas": "1"}, [(True, "set min.insync.replicas 2")]),
        ({"min.insync.replicas": "2", "cleanup.policy": "compact,delete"}, [(True, "Compaction")]),
        ({"cleanup.policy": "delete"}, [(False, "check min.insync.replicas")]),
        ({"min.insync.replicas": None, "cleanup.policy": None}, [(False, "check min.insync")]),
    ],
)
def test_a_setting_that_is_not_reported_is_only_a_warning(settings, expected):
    entries = {name: ConfigEntry(name, value) for name, value in settings.items()}
    faults = faults_in_settings("runkeel.events", entries)
    for fault, (certain, words) in zip(faults, expected, strict=True):
        assert fault.certain == certain and words in fault.message
