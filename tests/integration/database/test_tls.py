"""TLS to a real PostgreSQL, with the options of libpq and the URLs that the docs show."""

import re
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from sqlalchemy import text

from runkeel import RunkeelError
from runkeel.store.database import Database
from runkeel.store.dialects.postgres_url import read_url
from runkeel.store.schema import explained
from runkeel.worker.settings import Settings
from runkeel_cli.doctor.report import examine
from tests.support.network import HOST
from tests.support.servers import Postgres, unprivileged
from tests.support.workers import ROOT

PEM = serialization.Encoding.PEM
YESTERDAY, TOMORROW = (datetime.now(UTC) + timedelta(days=days) for days in (-1, 1))
ABOUT_SESSION = """
SELECT coalesce(version, 'no TLS') AS tls, current_user AS who, current_database() AS database,
    current_setting('application_name') AS application, current_setting('search_path') AS path
FROM pg_stat_ssl WHERE pid = pg_backend_pid()
"""
LOGINS = """
local all all trust
host all postgres 127.0.0.1/32 trust
hostssl all certified 127.0.0.1/32 cert
hostssl all all 127.0.0.1/32 scram-sha-256
"""


class Authority:
    """A certificate authority that writes what it issues into a folder."""

    def __init__(self, folder: Path, name: str):
        self._folder = folder
        self._name = x509.Name.from_rfc4514_string(f"CN={name}")
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._sign(name, self._key, x509.BasicConstraints(ca=True, path_length=None))

    def issue(self, name: str, password: bytes | None = None) -> x509.Certificate:
        key = ec.generate_private_key(ec.SECP256R1())
        encryption = (
            serialization.BestAvailableEncryption(password)
            if password
            else serialization.NoEncryption()
        )
        path = self._folder / f"{name}.key"
        path.write_bytes(key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, encryption))
        path.chmod(0o600)
        return self._sign(name, key, x509.SubjectAlternativeName([x509.DNSName(name)]))

    def revoke(self, certificate: x509.Certificate):
        revoked = x509.RevokedCertificateBuilder(certificate.serial_number, YESTERDAY).build()
        builder = x509.CertificateRevocationListBuilder(self._name, YESTERDAY, TOMORROW)
        signed = builder.add_revoked_certificate(revoked).sign(self._key, hashes.SHA256())
        (self._folder / "revoked.crl").write_bytes(signed.public_bytes(PEM))

    def _sign(self, name, key, extension) -> x509.Certificate:
        builder = x509.CertificateBuilder(
            issuer_name=self._name,
            subject_name=x509.Name.from_rfc4514_string(f"CN={name}"),
            public_key=key.public_key(),
            serial_number=x509.random_serial_number(),
            not_valid_before=YESTERDAY,
            not_valid_after=TOMORROW,
        )
        certificate = builder.add_extension(extension, False).sign(self._key, hashes.SHA256())
        (self._folder / f"{name}.pem").write_bytes(certificate.public_bytes(PEM))
        return certificate


@pytest.fixture(scope="module")
def server():
    """A server with a certificate for `localhost`, which takes a password only over TLS."""
    server = Postgres(fsync=False)
    folder = server.directory
    authority = Authority(folder, "ca")
    authority.revoke(authority.issue("localhost"))
    authority.issue("certified", password=b"open")
    Authority(folder, "other-ca")
    (folder / "logins").write_text(LOGINS)
    if owner := unprivileged(folder):
        shutil.chown(folder / "localhost.key", owner["user"])
    server._config += (
        f"ssl = on\nssl_cert_file = '{folder}/localhost.pem'\n"
        f"ssl_key_file = '{folder}/localhost.key'\nssl_ca_file = '{folder}/ca.pem'\n"
        f"hba_file = '{folder}/logins'\nunix_socket_directories = '{folder}'\n"
    )
    with server:
        server.execute("CREATE ROLE runkeel LOGIN PASSWORD 'secret'; CREATE ROLE certified LOGIN")
        server.execute("CREATE DATABASE app")
        yield server


@pytest.fixture(autouse=True)
def no_files_of_the_developers(server, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(server.directory)


@pytest.fixture
def system_trusts_it(server, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(server.directory / "ca.pem"))


async def session(url):
    db = Database(url, needs_primary=True)
    try:
        with explained(db):
            async with db.read() as connection:
                return (await connection.execute(text(ABOUT_SESSION))).one()
    finally:
        await db.close()


def url_of(server, options, host="localhost", user="runkeel:secret"):
    return f"postgresql://{user}@{host}:{server.port}/app?{options}"


@pytest.mark.parametrize(
    ("host", "options", "version"),
    [
        (HOST, "", "TLSv1.3"),
        (HOST, "sslmode=require", "TLSv1.3"),
        (HOST, "sslmode=verify-ca&sslrootcert=ca.pem", "TLSv1.3"),
        ("localhost", "sslmode=verify-full&sslrootcert=ca.pem", "TLSv1.3"),
        ("localhost", "channel_binding=require&sslrootcert=ca.pem", "TLSv1.3"),
        (HOST, "sslmode=require&ssl_max_protocol_version=TLSv1.2", "TLSv1.2"),
        (HOST, "ssl_max_protocol_version=TLSv1.2", "TLSv1.2"),
    ],
)
async def test_these_options_give_an_encrypted_connection(server, host, options, version):
    assert (await session(url_of(server, options, host))).tls == version


@pytest.mark.parametrize(
    ("host", "options", "cause"),
    [
        (HOST, "sslmode=verify-full&sslrootcert=ca.pem", "IP address mismatch"),
        ("localhost", "sslmode=verify-full", "sslrootcert=FILE names"),
        ("localhost", "sslrootcert=system", "certificate verify failed"),
        ("localhost", "sslmode=require&channel_binding=require", "has no channel binding"),
        ("localhost", "sslmode=require&sslrootcert=other-ca.pem", "certificate verify failed"),
        ("localhost", "sslrootcert=other-ca.pem", "certificate verify failed"),
        ("localhost", "sslrootcert=ca.pem&sslcrl=revoked.crl", "certificate revoked"),
        ("localhost", "sslmode=disable", "refuses the login"),
        ("localhost", "sslmode=require&sslrootcert=logins", "with the TLS that is asked for"),
    ],
)
async def test_a_server_that_fails_a_check_is_refused(server, host, options, cause):
    with pytest.raises(RunkeelError, match=cause) as error:
        await session(url_of(server, options, host))
    assert "secret" not in str(error.value)


@pytest.mark.parametrize("options", ["sslrootcert=system", "channel_binding=require"])
async def test_the_systems_authorities_vouch_only_for_the_name(server, system_trusts_it, options):
    assert (await session(url_of(server, f"sslmode=require&{options}"))).tls == "TLSv1.3"
    with pytest.raises(RunkeelError, match="IP address mismatch"):
        await session(url_of(server, f"sslmode=require&{options}", HOST))


async def test_doctor_says_what_stands_in_for_channel_binding(server, system_trusts_it):
    report = await examine(Settings(database_url=url_of(server, "channel_binding=require")), None)
    assert "channel_binding=require is met by checking" in report[1].finding.message


@pytest.mark.parametrize("mode", ["prefer", "require"])
async def test_a_client_logs_in_with_its_certificate(server, mode):
    options = f"sslmode={mode}&sslcert=certified.pem&sslkey=certified.key&sslpassword=open"
    assert (await session(url_of(server, options, user="certified"))).who == "certified"


async def test_a_wrong_password_is_named_and_not_shown(server):
    with pytest.raises(RunkeelError, match="the database refuses the login") as error:
        await session(url_of(server, "sslmode=require", user="runkeel:hunter2"))
    assert "hunter2" not in str(error.value)


async def test_settings_reach_the_server(server):
    options = "application_name=shop&options=-csearch_path%3Dours&keepalives=1&connect_timeout=30"
    found = await session(url_of(server, options))
    assert (found.application, found.path) == ("shop", "ours")


def urls_in_the_docs():
    pages = [
        ROOT / "docs" / name
        for name in ("how-to/deploy-to-production.md", "reference/postgresql.md")
    ]
    found = [re.findall(r"postgres(?:ql)?://[^\s'`]*@[^\s'`]+", page.read_text()) for page in pages]
    assert all(found)
    return sorted({url for urls in found for url in urls})


@pytest.mark.parametrize("url", urls_in_the_docs())
async def test_the_urls_in_the_docs_work_with_only_their_hosts_replaced(
    server, system_trusts_it, url
):
    if "/cloudsql/" in url:
        local = re.sub(r"/cloudsql/[^&]+", f"{server.directory}&port={server.port}", url)
    else:
        local = re.sub(r"(?<=[@,])[\w.-]+(:\d+)?", f"localhost:{server.port}", url)
    local = re.sub(r"//[\w.]+:", "//runkeel:", local)
    assert {host.name for host in read_url(local).hosts} <= {"localhost", str(server.directory)}

    found = await session(local)
    assert (found.who, found.database) == ("runkeel", "app")
    assert found.tls == ("no TLS" if "/cloudsql/" in url else "TLSv1.3")
