"""The envelopes and the ids that a command may come with."""

import base64
import json
import shlex

import pytest
from cloudevents.core.formats.json import JSONFormat
from cloudevents.core.v03.event import CloudEvent as OldCloudEvent
from cloudevents.core.v1.event import CloudEvent

from runkeel import Rejected
from runkeel.messages.reading import read_command, unwrapped
from runkeel_cli.terminal import shell_ids

RUN = {"run_id": "r", "agent": "a", "input": "café"}
TEXT = json.dumps(RUN, ensure_ascii=False)


def read(command):
    return read_command("run", json.dumps(command).encode()).command


@pytest.mark.parametrize("version", [CloudEvent, OldCloudEvent])
@pytest.mark.parametrize("data", [RUN, TEXT, TEXT.encode()], ids=["object", "text", "bytes"])
def test_a_cloud_event_holds_the_same_request_in_any_encoding(version, data):
    body = JSONFormat().write(version({"id": "1", "source": "/shop", "type": "ask"}, data))
    assert read_command("run", body).command.request_hash == read(RUN).request_hash
    assert unwrapped(body) == (body if data is RUN else TEXT.encode())


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"data_base64": "é"}, "not valid base64"),
        ({"data_base64": 7}, "not valid base64"),
        ({"data_base64": "e30=", "data": RUN}, "not both"),
        ({"data_base64": base64.b64encode(b"[" * 100 + b"]" * 100).decode()}, "64 levels"),
        ({"data": "\ud800"}, "not valid JSON"),
        ({"data": "[]"}, "is a JSON object"),
    ],
)
def test_wrongly_encoded_data_is_refused_by_its_cause(fields, cause):
    with pytest.raises(Rejected, match=cause):
        read({"specversion": "1.0", **fields})


ONE_WORD_IDS = [
    "auth0|0123456789abcdef",
    "google-oauth2|108091299999329986433",
    "ada_example.com#EXT#@contoso.onmicrosoft.com",
    "o'brien+shop@example.com",
    "urn:example:user:a%20b",
    "arn:aws:sts::123456789012:assumed-role/a,b/c",
    "https://login.example.com/~ada",
]


@pytest.mark.parametrize("name", ONE_WORD_IDS)
def test_an_id_of_one_word_serves_in_every_field_and_in_a_shell(name):
    ids = dict.fromkeys(("tenant", "run_id", "command_id", "session_id", "data_subject"), name)
    assert ids.items() <= read(RUN | ids).as_json().items()
    assert shlex.split(shell_ids(name, name)) == [f"--tenant={name}", name]


@pytest.mark.parametrize("name", [r"CN=Doe\, Zoë,OU=Sales (EU),DC=example", r"CORP\ada", "x" * 512])
def test_a_person_may_have_any_printable_name_and_a_rejection_echoes_it(name):
    assert read(RUN | {"session_id": name, "data_subject": name}).data_subject == name
    with pytest.raises(Rejected, match="run_id: an id is") as refused:
        read(RUN | {"run_id": name, "data_subject": name})
    assert refused.value.ids["data_subject"] == name


@pytest.mark.parametrize("name", ["", " a", "a\n", "a\0b", "a\x1b[2J", "a\u202e", "x" * 513])
def test_a_name_that_could_not_be_stored_or_shown_is_refused(name):
    with pytest.raises(Rejected, match="session_id: must be"):
        read(RUN | {"session_id": name})
