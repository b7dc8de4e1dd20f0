"""What a PostgreSQL URL means, and which are refused. Nothing here opens a connection."""

import pytest

from runkeel import RunkeelError
from runkeel.store.database import Database
from runkeel.store.dialects.postgres_url import read_url


@pytest.fixture(autouse=True)
def empty_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ca.pem").touch()


@pytest.mark.parametrize(
    ("url", "hosts"),
    [
        ("postgres://a/db", [("a", 5432)]),
        ("postgresql+asyncpg://u@a:1,b,[::1]:3/db", [("a", 1), ("b", 5432), ("::1", 3)]),
        ("postgresql:///db?host=a,b&port=1,2", [("a", 1), ("b", 2)]),
        ("postgresql://a,b/db?port=7", [("a", 7), ("b", 7)]),
        ("postgresql://u@/db?host=a:1&host=b:2", [("a", 1), ("b", 2)]),
        ("postgresql://u:p@/db?host=/cloudsql/p:r:i", [("/cloudsql/p:r:i", 5432)]),
        ("postgresql://u@%2Fcloudsql%2Fp%3Ar%3Ai:9/db", [("/cloudsql/p:r:i", 9)]),
        ("postgresql:///?hostaddr=::1&dbname=db", [("::1", 5432)]),
        ("postgresql:///db", [("", 5432)]),
    ],
)
def test_hosts(url, hosts):
    assert list(read_url(url).hosts) == hosts
    assert read_url(url).database == "db"


@pytest.mark.parametrize(
    ("credentials", "options", "user", "password"),
    [
        ("me:p%40ss%2F@", "", "me", "p@ss/"),
        ("me:p@s/s?w#o+rd@", "?sslmode=require", "me", "p@s/s?w#o+rd"),
        ("me:4711?k=9z@", "?sslmode=require", "me", "4711?k=9z"),
        ("me:a/b?ssl=9z@", "", "me", "a/b?ssl=9z"),
        ("me@server:pass@", "", "me@server", "pass"),
        ("", "?user=me@project.iam&password=pass", "me@project.iam", "pass"),
    ],
)
def test_credentials_are_read_and_never_shown(credentials, options, user, password):
    url = read_url(f"postgresql://{credentials}host:1/db{options}")
    assert url.login == {"user": user, "password": password}
    assert url.address == "postgresql://host:1/db"
    assert password not in repr(url)


@pytest.mark.parametrize(
    ("options", "mode"),
    [
        ("", "prefer"),
        ("ssl=true", "require"),
        ("requiressl=1", "require"),
        ("sslmode=no-verify", "require"),
        ("ssl=true&sslmode=verify-full", "verify-full"),
        ("sslrootcert=ca.pem", "verify-ca"),
        ("sslmode=require&sslrootcert=ca.pem", "verify-ca"),
        ("sslmode=verify-ca&sslrootcert=system", "verify-full"),
        ("sslmode=require&channel_binding=require", "verify-full"),
        ("sslmode=require&channel_binding=prefer&gssencmode=disable&sslsni=1", "require"),
        ("sslmode=disable&sslrootcert=absent.pem", "disable"),
    ],
)
def test_tls_is_at_least_as_strict_as_any_option_asks(options, mode):
    url = read_url(f"postgresql://host/db?{options}")
    assert url.tls.mode == mode
    assert url.server_settings == {"application_name": "runkeel"}


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        ("a/db?sslmode=strict", "sslmode can only be"),
        ("a/db?sslmod=require", "sslmod is not supported"),
        ("a/db?SSLMode=require", "SSLMode is not supported"),
        ("a/db?sslmode=verify-ca", "give sslrootcert=FILE"),
        ("a/db?sslmode=require&sslcrl=ca.pem", "give sslrootcert=FILE"),
        ("a/db?sslrootcert=absent.pem", "absent.pem, which cannot be read"),
        ("a/db?sslcert=absent.pem", "absent.pem, which cannot be read"),
        ("a/db?sslmode=disable&channel_binding=require", "needs TLS"),
        ("a/db?channel_binding=yes", "channel_binding can only be"),
        ("a/db?sslnegotiation=direct", "needs sslmode=require"),
        ("a/db?ssl_min_protocol_version=SSLv3", "can only be TLSv1 or"),
        ("a/db?require_auth=scram-sha-256", "require_auth is not supported"),
        ("a/db?requirepeer=postgres", "requirepeer is not supported"),
        ("a/db?gssencmode=require", "gssencmode can only be"),
        ("a/db?sslcertmode=require", "sslcertmode can only be"),
        ("a/db?sslmode", "has no value"),
        ("a/db?connect_timeout=soon", "whole number"),
        ("a/db?target_session_attrs=master", "target_session_attrs can only be"),
        ("a/db?target_session_attrs=standby", "a worker writes"),
        ("a/db?hostaddr=127.0.0.1", "only one of them"),
        ("a/db?service=absent", "is not in"),
        ("a,b,c/db?port=1,2", "one for each"),
        ("a:port/db", "not a number"),
        ("[::1/db", "not a name"),
    ],
)
def test_what_cannot_be_honoured_is_refused(rest, cause):
    with pytest.raises(RunkeelError, match=cause) as error:
        Database(f"postgresql://me:hunter2@{rest}", needs_primary=True)
    assert "hunter2" not in str(error.value)


def test_options_for_the_server_are_told_from_the_connections_own():
    url = read_url(
        "postgresql://a/db?options=endpoint%3Dep-1&search_path=ours&fallback_application_name=shop"
        "&connect_timeout=9&keepalives_idle=3&pgbouncer=true&supa=base-pooler.x"
    )
    settings = {"options": "endpoint=ep-1", "search_path": "ours", "application_name": "shop"}
    assert (url.server_settings, url.connect_seconds, url.names_pooler) == (settings, 9, True)


def test_the_url_comes_before_its_service_and_that_before_libpqs_variables(tmp_path, monkeypatch):
    (tmp_path / ".pg_service.conf").write_text("[shop]\nhost=b,c\ndbname=theirs\npassword=5%\n")
    for name, value in {"PGHOST": "a", "PGPORT": "7", "PGCHANNELBINDING": "require"}.items():
        monkeypatch.setenv(name, value)
    url = read_url("postgresql:///ours?service=shop")
    assert url.address == "postgresql://b:7,c:7/ours"
    assert (url.login, url.tls.mode) == ({"password": "5%"}, "verify-full")


def test_an_authority_in_the_home_folder_is_used_as_libpq_uses_it(tmp_path):
    (tmp_path / ".postgresql").mkdir()
    (tmp_path / ".postgresql" / "root.crt").touch()
    assert read_url("postgresql://a/db?sslmode=require").tls.mode == "verify-ca"
    assert read_url("postgresql://a/db").tls.mode == "prefer"


@pytest.mark.parametrize("mode", ["allow", "prefer"])
def test_an_authority_beside_optional_tls_is_still_taken_but_with_a_warning(mode):
    tls = read_url(f"postgresql://a/db?sslmode={mode}&sslrootcert=ca.pem").tls
    assert tls.mode == mode
    assert tls.notices == [
        f"sslrootcert checks nothing with sslmode={mode}: use sslmode=verify-full"
    ]
