"""A photo that is too large for a default NATS, from the command line and from a program."""

import base64

import pytest

from runkeel import BlockingClient, RunkeelError
from runkeel.testing import ScriptedModel
from tests.integration.uploads.support import image, photo, shown
from tests.support.cli import Cli
from tests.support.forks import ForkedWorker
from tests.support.workers import PATIENCE

PHOTO = photo(size=2_000_000)


def test_a_large_photo_is_stored_once_and_reaches_the_model(
    postgres, postgres_url, nats, namespace, tmp_path
):
    settings = {"broker_url": nats.url, "database_url": postgres_url, "namespace": namespace}
    cli, model = Cli(**settings), ScriptedModel(["a dent"])
    (path := tmp_path / "IMG 1.JPG").write_bytes(PHOTO)
    submit = ("submit", "assessor", "What is damaged?", "--run-id=claim", "--json")
    cli("migrate")
    with (
        model.serve() as model_url,
        ForkedWorker("tests.integration.uploads.support", model_url=model_url, **settings),
        BlockingClient(**settings) as client,
    ):
        for _ in range(2):
            assert cli(*submit, "--attach", path).json["output"] == "a dent"
        attachments = [image(client.upload(PHOTO, filename=path.name))]
        assert client.run("assessor", "?", attachments=attachments, timeout=PATIENCE).output

        for copies in (1, 2):  # Over the limit of NATS, and over that of any command.
            inline = image(f"data:image/jpeg;base64,{base64.b64encode(PHOTO * copies).decode()}")
            with pytest.raises(RunkeelError, match="Send an attachment as an upload"):
                client.submit("assessor", "?", attachments=[inline])

    assert [shown(request) for request in model.requests] == [[PHOTO], [PHOTO]]
    uploaded = postgres.execute("SELECT sum(size) FROM runkeel_uploads", postgres_url)
    journalled = postgres.execute("SELECT sum(length(page)) FROM runkeel_journal", postgres_url)
    assert int(uploaded) == len(PHOTO) and int(journalled) < 10_000


def test_a_file_that_cannot_be_attached_is_named_and_nothing_is_sent(tmp_path):
    cli = Cli(database_url=f"sqlite:///{tmp_path}/runkeel.db")
    (tmp_path / "empty.png").touch()
    (tmp_path / "scan").write_bytes(b"?")
    for name, cause in [
        ("absent.png", "No such file"),
        ("empty.png", "is empty"),
        ("scan", "known extension"),
    ]:
        done = cli("submit", "assessor", "?", "--attach", tmp_path / name, status=None)
        message = " ".join(done.err.split())
        assert done.status and name in message and cause in message
    assert cli("runs", "--json").json == []
