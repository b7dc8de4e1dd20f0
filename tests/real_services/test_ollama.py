"""Ollama, serving the model file of `make real-model`. Nothing is pulled."""

import subprocess
from typing import Literal

import pytest
from pydantic import BaseModel

from runkeel import Agent, Model, tool
from runkeel.testing import Harness
from tests.real_model.llama import conda_program, weights_file
from tests.real_services.programs import confined
from tests.support.network import HOST
from tests.support.server import Server

NAME = "smollm3"
CONTEXT = 512
# SmolLM3's format with reasoning off. Ollama learns from it how a tool call is written.
TEMPLATE = """<|im_start|>system
Reasoning Mode: /no_think

{{ .System }}
{{- if .Tools }}
You may call these functions:
<tools>
{{- range .Tools }}
{{ json .Function }}
{{- end }}
</tools>
Write a call as <tool_call>{"name": <function-name>, "arguments": <args-json-object>}</tool_call>
{{- end }}<|im_end|>
{{ range .Messages }}
{{- if eq .Role "user" }}<|im_start|>user
{{ .Content }}<|im_end|>
{{ else if eq .Role "tool" }}<|im_start|>user
<tool_response>
{{ .Content }}
</tool_response><|im_end|>
{{ else if eq .Role "assistant" }}<|im_start|>assistant
<think>

</think>
{{ .Content }}
{{- if .ToolCalls }}{{ range .ToolCalls }}<tool_call>
{"name": "{{ .Function.Name }}", "arguments": {{ json .Function.Arguments }}}
</tool_call>{{ end }}{{ end }}<|im_end|>
{{ end }}
{{- end }}<|im_start|>assistant
<think>

</think>
"""


class Ollama(Server):
    """Ollama with its cloud features off, and a store of models that is removed afterwards."""

    def __init__(self):
        super().__init__()
        self.url = f"http://{HOST}:{self.port}/v1"
        self._program = conda_program("ollama", "ollama")
        self._env = confined(self.directory) | {
            "OLLAMA_HOST": f"{HOST}:{self.port}",
            "OLLAMA_NO_CLOUD": "1",
        }

    def _launch(self):
        return self._spawn("nice", "-n", 10, self._program, "serve", env=self._env)

    def create_model(self):
        (self.directory / "Modelfile").write_text(
            f'FROM {weights_file()}\nTEMPLATE """{TEMPLATE}"""\n'
            f"PARAMETER num_ctx {CONTEXT}\nPARAMETER num_thread 1\n"
        )
        create = [self._program, "create", NAME]
        done = subprocess.run(create, cwd=self.directory, env=self._env, capture_output=True)
        assert done.returncode == 0, done.stderr[-2000:]


class Status(BaseModel):
    """A typed answer."""

    status: Literal["open", "closed"]


@tool(effect="read")
def count_stock(item: str) -> int:
    """Count an item in the store."""
    return 4172


@pytest.fixture(scope="module")
def ollama():
    with Ollama() as server:
        server.create_model()
        yield server


def model(ollama, name=NAME, **options):
    defaults = {"temperature": 0, "max_output_tokens": 60, "timeout": 900, "retries": 0}
    return Model(name, base_url=ollama.url, **defaults | options)


async def run_on(model, text, **options):
    async with Harness(Agent(name="clerk", model=model, **options), None) as harness:
        return await harness.run(text)


@pytest.mark.parametrize("api", ["chat", "responses"])
async def test_a_tool_loop_completes_with_counted_tokens(ollama, api):
    options = {"instructions": "Call count_stock, then answer briefly.", "tools": [count_stock]}
    run = await run_on(model(ollama, api=api), "How many bolts do we have?", **options)
    assert run.status == "completed", run.error
    assert "4172" in run.output.replace(",", "")
    assert (run.usage.tool_calls, run.usage.estimated) == (1, False)


async def test_a_typed_answer_validates(ollama):
    run = await run_on(model(ollama), "The shop is closed. Give its status.", output=Status)
    assert run.output == {"status": "closed"}, run.error


async def test_a_reply_stops_at_the_output_cap_and_is_not_taken_for_an_answer(ollama):
    run = await run_on(model(ollama, max_output_tokens=16), "Write a long story.", max_repairs=0)
    assert (run.usage.output_tokens, run.error.code) == (16, "invalid_output")


async def test_a_model_that_was_never_created_falls_back(ollama):
    run = await run_on(model(ollama, "absent", fallbacks=[model(ollama)]), "Say only: yes")
    assert run.status == "completed", run.error
