"""What a broker's URL may say, and that its secrets are never shown."""

import sys
import traceback

import pytest

from runkeel.brokers.address import Address
from runkeel.brokers.kafka_topics import client_config
from runkeel.brokers.registry import open_broker
from runkeel.errors import MissingExtra, RunkeelError

SECRET = "hunter2"


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        (f"user:{SECRET}@host", "must start with one of nats://"),
        (f"mqtt://user:{SECRET}@host", "must start with one of nats://"),
        (f"nats://user:{SECRET}/x@host", "percent-encoded"),
        (f"nats://user:1?{SECRET}@host", "percent-encoded"),
        (f"nats://user:1#{SECRET}@host", "percent-encoded"),
        (f"nats://user:[{SECRET}@host", "percent-encoded"),
        (f"redis://user:{SECRET}", "percent-encoded"),
        ("redis://", "must look like"),
        ("redis://host:70000", "must look like"),
        ("redis://host/first", "database number"),
        (f"redis://:{SECRET}@one,two", "one host"),
        (f"amqp://host?password={SECRET}", "unknown option 'password'"),
        ("amqp://host?cafile=ca.pem", "is not TLS"),
        ("amqps://host?cafile=absent.pem", "certificate files"),
        (f"kafka://user:{SECRET}@host?mechanism=MD5", "SCRAM-SHA-256"),
    ],
)
def test_a_wrong_url_is_refused_by_its_cause_and_without_its_secret(url, cause):
    with pytest.raises(RunkeelError, match=cause) as raised:
        open_broker(url, "runkeel")
    assert SECRET not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize("namespace", ["", "a.b", "a>", "a*", "Upper", "a b", "a\n", "x" * 65])
def test_a_namespace_that_could_reach_into_another_is_refused(namespace):
    with pytest.raises(RunkeelError, match="namespace"):
        open_broker("nats://127.0.0.1", namespace)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.delitem(sys.modules, "runkeel.brokers.redis", raising=False)
    monkeypatch.setitem(sys.modules, "faststream.redis", None)
    with pytest.raises(MissingExtra, match="'redis' extra"):
        open_broker("rediss://127.0.0.1", "runkeel")


def test_a_secret_in_a_librarys_error_is_masked():
    address = Address.parse("amqp://user:a%2Fb@[::1]:5672/vhost", tls=False)
    assert address.explain(OSError("bad login a/b\nor a%2Fb")) == "bad login *** or ***"
    assert str(address) == "amqp://[::1]:5672"
    assert "a/b" not in repr(address)


def test_a_kafka_url_sets_tls_and_sasl():
    url = "kafkas://user:a%40b@one:9093,two:9093?mechanism=scram-sha-512"
    config = client_config(Address.parse(url, tls=True))
    assert config["security.protocol"] == "sasl_ssl"
    assert config["sasl.mechanism"] == "SCRAM-SHA-512"
    assert (config["sasl.username"], config["sasl.password"]) == ("user", "a@b")
