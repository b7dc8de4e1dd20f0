"""TLS, client certificates and passwords, against servers that demand them."""

import asyncio
import logging
import socket
import traceback
from urllib.parse import quote

import pytest
import trustme

from runkeel.brokers.registry import open_broker
from runkeel.errors import RunkeelError
from tests.integration.brokers.rig import Intake, Rig, event, until
from tests.support.servers import Nats, RabbitMQ, Redis, free_port

PASSWORD = "p@ss/w:rd?%20x"


def nats_server(ca, server):
    config = f"""
        tls {{ cert_file: "{server}", key_file: "{server}", ca_file: "{ca}", verify: true }}
        authorization {{ user: worker, password: "{PASSWORD}" }}
    """
    nats = Nats(config=config)
    return nats, "tls", nats.port


def rabbitmq_server(ca, server):
    port = free_port()
    config = f"""
        listeners.ssl.1 = 127.0.0.1:{port}
        ssl_options.cacertfile = {ca}
        ssl_options.certfile = {server}
        ssl_options.keyfile = {server}
        ssl_options.verify = verify_peer
        ssl_options.fail_if_no_peer_cert = true
        default_user = worker
        default_pass = {PASSWORD}
    """
    return RabbitMQ(config=config), "amqps", port


def redis_server(ca, server):
    port = free_port()
    config = f"""
        tls-port {port}
        tls-ca-cert-file {ca}
        tls-cert-file {server}
        tls-key-file {server}
        user worker on >{PASSWORD} ~* +@all
    """
    return Redis(config=config), "rediss", port


def is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.mark.parametrize(
    "make", [nats_server, redis_server, pytest.param(rabbitmq_server, marks=pytest.mark.slow)]
)
async def test_tls_and_credentials_work_are_checked_and_are_never_shown(
    make, tmp_path, caplog, capfd
):
    caplog.set_level(logging.INFO)
    authority = trustme.CA()
    ca, server_pem, client_pem = (
        tmp_path / name for name in ("ca.pem", "server.pem", "client.pem")
    )
    authority.cert_pem.write_to_path(ca)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(server_pem)
    authority.issue_cert("worker").private_key_and_cert_chain_pem.write_to_path(client_pem)
    server, scheme, port = make(ca, server_pem)

    def url(password=PASSWORD, host="127.0.0.1", options=f"cafile={ca}&certfile={client_pem}"):
        return f"{scheme}://worker:{quote(password, safe='')}@{host}:{port}?{options}"

    async def refusal(url):
        broker = open_broker(url, "runkeel")
        with pytest.raises(RunkeelError, match="Cannot connect") as raised:
            await broker.connect()
        await broker.close()
        return "".join(traceback.format_exception(raised.value))

    with server:
        # RabbitMQ opens its TLS port a moment after the plain one.
        await until(lambda: is_open(port))
        async with Rig(make.__name__.removesuffix("_server"), server) as rig:
            broker, intake = await rig.adapter(url()), Intake()
            await rig.consume(broker, intake)
            await broker.send("run", b"command")
            await intake.has(b"command")
            async with broker.events() as events:
                await broker.publish(event(b"event"))
                assert await anext(events) == b"event"
        wrong_password, unknown_authority, wrong_name, no_certificate = await asyncio.gather(
            refusal(url(password=f"{PASSWORD}-wrong")),
            refusal(url(options=f"certfile={client_pem}")),
            refusal(url(host="localhost")),
            refusal(url(options=f"cafile={ca}")),
        )
    assert any(word in wrong_password for word in ("Authorization", "ACCESS_REFUSED", "password"))
    assert "certificate verify failed" in unknown_authority
    assert "certificate verify failed" in wrong_name
    shown = "".join(
        [
            wrong_password,
            unknown_authority,
            wrong_name,
            no_certificate,
            caplog.text,
            *capfd.readouterr(),
        ]
    )
    assert PASSWORD not in shown
    assert quote(PASSWORD, safe="") not in shown


async def test_nats_takes_a_token_and_tries_each_server():
    with Nats(config='authorization { token: "s3cret" }') as server:
        hosts = f"127.0.0.1:{free_port()},127.0.0.1:{server.port}"
        async with Rig("nats", server) as rig:
            assert await (await rig.adapter(f"nats://s3cret@{hosts}")).diagnose() == []


async def test_a_tls_url_never_falls_back_to_plain_text(nats, kafka):
    async def refused(url):
        with pytest.raises(RunkeelError, match="Cannot connect"):
            await open_broker(url, "runkeel").connect()

    await asyncio.gather(
        refused(nats.url.replace("nats", "tls")), refused(kafka.url.replace("kafka:", "kafkas:"))
    )
