"""A wrong toolkit is refused when it is declared."""

import subprocess
import sys

import pytest

from runkeel import RunkeelError
from runkeel.toolkits import HTTP, MCP, Sandbox, Workspace

URL = "http://127.0.0.1/v1"


def order(order_id: str): ...


def endpoint(method="GET", path="/{order_id}", **options):
    return HTTP(URL).endpoint(method, path, **options)(order)


@pytest.mark.parametrize(
    ("declare", "cause"),
    [
        (lambda: HTTP("example.com"), "must be a URL"),
        (lambda: HTTP(None), "must be a URL"),
        (lambda: HTTP("http://{host}/v1"), "must be a URL"),
        (lambda: HTTP("http://me:hunter2@127.0.0.1"), "holds a credential"),
        (lambda: HTTP(f"{URL}?key=hunter2"), "cannot have a query"),
        (lambda: HTTP(URL, headers={"authorization": "hunter2"}), "in secrets="),
        (lambda: HTTP(URL, secrets={"X-Key": None}), "'X-Key' must be text"),
        (lambda: HTTP(URL, secrets={"X-Key": "hunter2\nA: b"}), "one line of ASCII"),
        (lambda: endpoint("FETCH"), "the method must be"),
        (lambda: endpoint(path="{order_id}"), "the path must look like"),
        (lambda: endpoint(path="/{id}"), "no parameter 'id'"),
        (lambda: endpoint(effect="transactional"), "cannot join"),
        (lambda: MCP("server --token hunter2", tools=["a"]), "a command as a list"),
        (lambda: MCP([], tools=["a"]), "a command as a list"),
        (lambda: MCP(URL, tools="a"), "must list the names"),
        (lambda: MCP(URL, tools={"a": "read"}), "must be a dict"),
        (lambda: MCP(URL, tools={"a": {"aproval": True}}), "no option 'aproval'"),
        (lambda: MCP(URL, tools=["a"], env={"A": "b"}), "env is for a command"),
        (lambda: Sandbox(max_seconds=0), "max_seconds must be above 0"),
        (lambda: Sandbox(memory=5), "no option 'memory'"),
        (lambda: Workspace(effect="read"), "is fixed"),
        (lambda: Workspace(max_files=0), "max_files must be"),
    ],
)
def test_a_wrong_declaration_is_refused_by_its_cause_and_shows_no_secret(declare, cause):
    with pytest.raises(RunkeelError, match=cause) as caught:
        declare()
    assert "hunter2" not in str(caught.value)


def test_with_no_extra_the_toolkits_import_and_say_what_to_install():
    program = f"""
import sys
sys.modules.update(mcp=None, pydantic_monty=None)
from runkeel.errors import MissingExtra
from runkeel.toolkits import *
HTTP({URL!r}), Workspace()
for use in (lambda: MCP({URL!r}, tools=["a"]), Sandbox):
    try:
        use()
    except MissingExtra as error:
        print(error)
"""
    mcp, sandbox = subprocess.check_output([sys.executable, "-c", program], text=True).splitlines()
    assert "[mcp]" in mcp and "[sandbox]" in sandbox
