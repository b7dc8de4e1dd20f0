"""What a broker's URL may say, and that its secrets are never shown."""

import sys
import traceback
from dataclasses import replace

import pytest

from runkeel.brokers.address import Address
from runkeel.brokers.kafka_topics import client_config
from runkeel.brokers.registry import address_of, open_broker, protocol_of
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
        (f"tls://user:{SECRET}@one,nats://two", "same scheme"),
        ("nats://one,redis://two", "same scheme"),
        ("SSL://one,SASL_SSL://two", "same scheme"),
        (f"nats://a:{SECRET}@one,nats://b:{SECRET}@two", "different logins"),
        (f"nats://user:{SECRET},nats://x@host", "percent-encoded"),
        ("amqp://one;amqp://two", "one host"),
        (f"nats://host?creds={SECRET}", "creds file: No such file"),
        (f"nats://host?creds={__file__}", "must hold a user's JWT and NKey seed"),
        (f"nats://{SECRET}@host?credentials=user.creds", "both a creds file and a login"),
        ("nats://host?nkey=user.nk", "unknown option 'nkey'"),
        ("nats://host?replicas=0", "from 1 to 5"),
        ("amqps://host?verify=verify_none", "can only be verify_peer"),
        ("amqps://host?auth_mechanism=external", "can only be plain"),
        ("amqps://host?server_name_indication=other", "unknown option"),
        ("amqps://host?keyfile=key.pem", "no certfile"),
        ("amqps://host?cafile=", "empty path"),
        ("amqps://host?cafile=a.pem&cafile=b.pem", "twice"),
        ("rediss://host?ssl_cert_reqs=none", "can only be required"),
        ("rediss://host?ssl=false", "both on and off"),
        ("redis://host?ssl=maybe", "true or false"),
        ("redis://host?ssl_cert_reqs=required", "has none"),
        ("redis://host?ssl_ca_certs=ca.pem", "is not TLS"),
        ("redis://host/1?db=2", "db twice"),
        (f"redis://:other@host?password={SECRET}", "password twice"),
        ("kafkas://host?security.protocol=PLAINTEXT", "both on and off"),
        ("SASL_SSL://host", "no user"),
        ("kafka://host?mechanism=PLAIN", "no user"),
        (f"kafka://:{SECRET}@host", "no user"),
        (f"SSL://user:{SECRET}@host", "must be SASL_SSL"),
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


@pytest.mark.parametrize(
    ("url", "same_as"),
    [
        ("nats://a:1,nats://b:2", "nats://a:1,b:2"),
        (" nats://u:p,w@a:1/, nats://u:p,w@b:2/\n", "nats://u:p%2Cw@a:1,b:2"),
        ("tls://a,tls://token@b?tlsca=ca.pem", "tls://token@a,b?cafile=ca.pem"),
        ("pyamqp://u:p@a//?heartbeat=60&connection_timeout=5", "amqp://u:p@a//"),
        ("amqps://a/v?cacertfile=ca.pem&verify=verify_peer", "amqps://a/v?cafile=ca.pem"),
        ("redis://a?db=2&username=u&password=p&socket_timeout=1&protocol=3", "redis://u:p@a/2"),
        ("redis://a?ssl=True&ssl_cert_reqs=CERT_REQUIRED", "rediss://a"),
        ("valkeys://a?ssl_ca_certs=ca.pem", "rediss://a?cafile=ca.pem"),
        ("PLAINTEXT://a:1,PLAINTEXT://b:2", "kafka://a:1,b:2"),
        ("kafka+ssl://a:1;kafka+ssl://b:2", "kafkas://a:1,b:2"),
        ("SASL_SSL://u:p@a?sasl_mechanism=PLAIN", "kafkas://u:p@a?mechanism=PLAIN"),
        ("kafka://a?security.protocol=SASL_SSL&sasl.username=u&sasl.password=p", "kafkas://u:p@a"),
    ],
)
def test_a_url_as_other_clients_write_it_means_the_same(url, same_as):
    assert protocol_of(url) == protocol_of(same_as)
    assert replace(address_of(url), scheme="") == replace(address_of(same_as), scheme="")
