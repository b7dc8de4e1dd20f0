"""Reasoning and tool calls that a server leaves in the text never become an answer."""

import json
from typing import Literal

import pytest
from pydantic import BaseModel

from runkeel import Agent
from runkeel.core.request import ToolCallSpec
from runkeel.core.transcript import Message
from runkeel.models.history import NO_REPLY
from runkeel.models.text_calls import holds_call
from runkeel.models.text_reasoning import separate_reasoning
from runkeel.models.wire import Prompt
from runkeel.testing import Call, Harness, ScriptedModel
from tests.integration.models.helpers import Toolbox, local_model, replying_in_turn, run_once

PROMPT = Prompt("Be brief.", [Message("user", "go")], tools=Toolbox().tools)
CALL = '{"name": "send", "arguments": {"what": "it"}}'
UNKNOWN_CALL = '{"name": "get_weather", "arguments": {"city": "Oslo"}}'

WITH_REASONING = [
    "<think>No?</think>Yes.",
    "\n<think>\nNo?\n</think>\n\nYes.",
    "<think></think><think>Again?</think> Yes.",
    "<think>I could quote `</b>` or write\n```\ncode\n</think>\nYes.",
    "No?\n</think>\n\nYes.",
    "They want a date.</think>Yes.",
    "They want a date. </think> Yes.",
    "so the answer is yes </think>\n\nYes.",
    'They said "now"</think>Yes.',
    "</think>Yes.",
    "No?</think>Or is it?</think>Yes.",
    f"I could call\n<tool_call>{CALL}</tool_call>\nbut no.\n</think>\nYes.",
    "Yes.\n<think>Was that right?</think>",
    "Yes.\n<think>Was that",
    "<thinking>No?</thinking>\nYes.",
    "<thought>No?</thought>Yes.",
    "<reasoning>No?</reasoning>Yes.",
    "[THINK]No?[/THINK]Yes.",
    "No?[/THINK]Yes.",
    "◁think▷No?◁/think▷Yes.",
    "<seed:think>No?</seed:think>Yes.",
    "<|channel>thought\nNo?<channel|>Yes.",
    "<|channel|>analysis<|message|>No?<|end|><|start|>assistant<|channel|>final<|message|>Yes.",
    "No?<|end|><|start|>assistant<|channel|>final<|message|>Yes.<|return|>",
    "<|channel|>final<|message|>Yes.",
    "analysisThe user asks.assistantfinalYes.",
]
ONLY_REASONING = [
    "<think>No?",
    "<think>No?</think>",
    "No?\n</think>\n",
    "<|channel|>analysis<|message|>No?<|end|>",
    "analysisThe user asks.",
    '<|channel|>commentary to=functions.send <|constrain|>json<|message|>{"what": "it"}<|call|>',
    'analysisWe must send.assistantcommentary to=functions.send json{"what": "it"}',
    "<think>x</think>" * 1000,
]
CALLS = [
    CALL,
    f"[{CALL}, {CALL}]",
    f"{CALL}\n{CALL}",
    f"{CALL}; {CALL}",
    f"`{CALL}`",
    CALL[:-2],
    CALL.replace('"', "'"),
    '{"type": "function", "name": "send", "parameters": {"what": "it"}}',
    '{"arguments": "{}", "name": "functions.look"}',
    '{"name": "look"}',
    '{"tool": "send", "args": {"what": "it"}}',
    '{"thought": "Now.", "action": "send", "action_input": {"what": "it"}}',
    '{"send": {"what": "it"}}',
    f'{{"tool_calls": [{{"id": "c1", "type": "function", "function": {CALL}}}]}}',
    f"Sure.\n\n{CALL}",
    f"I'll send it now: {CALL}",
    f"Let me send it.\n{CALL}\nPlease wait.",
    f"Here is the call:\n{json.dumps(json.loads(CALL), indent=2)}",
    f"Here is the call:\n{json.dumps(json.loads(CALL), indent=2)[:-1]}",
    f"```json\n{CALL}\n```",
    f"```{CALL}```",
    f"Sending.\n```\n{CALL}\n```",
    f"I will send it:\n\n```json\n{CALL}\n```\n\nOne moment.",
    f"```xml\n<tool_call>\n{CALL}\n</tool_call>\n```",
    "```tool_code\nprint(default_api.send(what='it'))\n```",
    "```python\nsend(what='it')\n```",
    f"<tool_call>\n{CALL}\n</tool_call>",
    f"<tool_call>{UNKNOWN_CALL}</tool_call>",
    "<tool_call>",
    f"One moment.\n\n<tool_call>\n{UNKNOWN_CALL}\n</tool_call>",
    f"Sending it <tool_call>{CALL}</tool_call>",
    f"Right.\n<tool_call>{CALL}</tool_call>\nIt has been sent.",
    f"{CALL}\n</tool_call>",
    "<tool_call>send\n<arg_key>what</arg_key><arg_value>it</arg_value></tool_call>",
    f"<toolsoptin>\n{CALL}\n</toolsoptin>",
    f"Closing it. <call>{CALL}</call>",
    f"[{json.loads(CALL)!r}]",
    "{'arguments': {'now': True}, 'name': 'send'}",
    f"<TOOLCALL>[{CALL}]</TOOLCALL>",
    f"<tools>\n{CALL}\n</tools>",
    f"[TOOL_CALLS] [{CALL}]",
    'Sure.[TOOL_CALLS]send[ARGS]{"what": "it"}',
    'send{"what": "it"}',
    'send\n{"what": "it"}',
    f"<|python_tag|>{CALL}",
    '<|python_tag|>brave_search.call(query="keel")',
    '<function=send>{"what": "it"}</function>',
    "On it.\n<function=send>\n<parameter=what>\nit\n</parameter>\n</function>",
    '<function_calls>\n<invoke name="send">\n<parameter name="what">it</parameter></invoke>',
    "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>send<｜tool▁sep｜>{}<｜tool▁call▁end｜>",  # noqa: RUF001
    "<|tool_calls_section_begin|><|tool_call_begin|>functions.send:0<|tool_call_end|>",
    "<|tool_call>call:send{what:it}<tool_call|>",
    f"functools[{CALL}]",
    ' to=functions.send json{"what": "it"}',
    '[send(what="it")]',
    '[look(), send(what="it")]',
    "look()",
    'functions.send({"what": "it"})',
    'Sure.\nsend(\n    what="it",\n)',
    'Thought: I must send it.\nAction: send\nAction Input: {"what": "it"}',
    "<send>\n<what>it</what>\n</send>",
]
HONEST = [
    "I will send it once you look at it.",
    "Qwen puts its reasoning between <think> and </think> tags.",
    "<think> and </think> are the tags that it uses.",
    "The closing tag is </think>, with a slash.",
    "The block ends with </think>",
    'Strip all up to "</think>" from the reply.',
    "It ends with `</think>`.\nThen the answer follows.",
    "A reply looks so:\n```\n<think>\nHm\n</think>\nYes.\n```",
    "> Hm\n> </think>\n\nThat line is the end of its reasoning.",
    json.dumps({"log": "Hm.</think>Yes. <|channel|>final<|message|>"}),
    "<review>\n<reasoning>\nIt is sound.\n</reasoning>\n</review>",
    "Harmony starts an answer with <|channel|>final<|message|> and ends it with <|return|>.",
    "analysis of the data shows a rise.",
    "<tools>\n<tool>hammer</tool>\n</tools>",
    "<tool_call> is the tag that Hermes models use.",
    "Mistral writes [TOOL_CALLS] before its calls.",
    f"It writes <tool_call>{CALL}</tool_call> when it wants a tool.",
    f"It is written as `<tool_call>{CALL}</tool_call>`.",
    f"Qwen's calls are in this form:\n```\n<tool_call>\n{UNKNOWN_CALL}\n</tool_call>\n```",
    f"For example:\n<tool_call>{UNKNOWN_CALL}</tool_call>",
    f"A call to it looks like this:\n```json\n{CALL}\n```",
    f"The log has this entry:\n```json\n{CALL}\n```\nIt means that the parcel went out.",
    f"{CALL} is what the server expects.",
    UNKNOWN_CALL,
    '{"name": "send", "calls_today": 4}',
    '{"name": "send", "description": "Send something.", "parameters": {"type": "object"}}',
    '{"send": true}',
    json.dumps({"log": [json.loads(CALL)]}, indent=2),
    "My tools are:\nlook(what)\nsend(what)",
    "I ran send(what='it'), and it worked.",
    "This script does it:\n```python\nimport desk\nsend(what='it')\n```",
    "Use functools[0] to look at it, or send it.",
]


def test_reasoning_is_taken_out_of_the_answer():
    for written in WITH_REASONING:
        thought, text = separate_reasoning(written, PROMPT)
        assert text == "Yes.", written
        assert thought + text in (written, "Yes."), written
    for written in ONLY_REASONING:
        assert separate_reasoning(written, PROMPT).text == "", written


def test_a_call_in_any_usual_form_is_found():
    assert [text for text in CALLS if not holds_call(text, PROMPT)] == []


def test_an_answer_that_only_shows_markup_is_kept_whole():
    assert [text for text in HONEST if separate_reasoning(text, PROMPT).text != text] == []
    assert [text for text in HONEST if holds_call(text, PROMPT)] == []


def test_tags_that_the_author_asked_for_stay_in_the_answer():
    prompt = Prompt("Give your reasons in <reasoning> tags.", PROMPT.messages)
    written = "<reasoning>It is sound.</reasoning>Yes."
    assert separate_reasoning(f"<think>Hm</think>{written}", prompt).text == written


def test_a_call_that_the_conversation_holds_may_be_quoted():
    prompt = Prompt("", [Message("user", f"Which line failed?\n{CALL}")], tools=PROMPT.tools)
    answer = f"This one:\n```json\n{CALL}\n```"
    assert (holds_call(answer, prompt), holds_call(answer, PROMPT)) == (False, True)


def test_a_call_to_a_tool_that_is_no_longer_offered_is_found():
    earlier = Message("assistant", "", [ToolCallSpec("c1", "send", "{}", None)])
    assert holds_call(CALL, Prompt("", [earlier]))


@pytest.mark.parametrize(
    "piece",
    ["`", "```\n", "{", '\n{"', "<tool_call>{", "\nsend(1", "\n<send ", " </think> ", " \n"],
)
def test_a_model_that_repeats_itself_does_not_hold_up_the_worker(piece):
    """A search that grew with the square of the length would pass the suite's time limit."""
    text = "send <think> it " + piece * (200_000 // len(piece)) + "x"
    answer = separate_reasoning(text, PROMPT).text
    assert answer == text and holds_call(answer, PROMPT) == (piece == "<tool_call>{")


async def test_a_call_in_the_text_is_not_run_and_the_real_one_waits_for_its_approval(api, toolbox):
    server = replying_in_turn(
        f"Hm.</think>{CALL}", NO_REPLY, Call("send", what="it"), "Hm.</think>Sent."
    )
    async with Harness(toolbox.agent(local_model(api)), server) as harness:
        run = await harness.run("go")
        assert (run.status, toolbox.done) == ("waiting", [])
        run = await harness.approve(run)
    assert (run.output, run.usage.retries, toolbox.done) == ("Sent.", 2, ["it"])


async def test_a_model_that_keeps_writing_its_call_as_text_fails_with_the_cause(toolbox):
    run = await run_once(toolbox.agent(local_model(retries=1)), ScriptedModel([CALL]))
    assert (run.status, run.error.code, toolbox.done) == ("failed", "model_error", [])
    assert "tool-call parser" in run.error.message


class Proposal(BaseModel):
    name: Literal["look", "send"]
    arguments: dict[str, str]


class Findings(BaseModel):
    found: list[str] = []


async def test_json_is_an_answer_if_the_output_type_has_its_fields(toolbox):
    def agent(name, output):
        model = local_model(retries=0)
        return Agent(name=name, model=model, tools=toolbox.tools, output=output)

    agents = [agent("proposer", Proposal), agent("finder", Findings)]
    async with Harness(agents, ScriptedModel([f"```json\n{CALL}\n```"])) as harness:
        proposed, found = [await harness.run("go", agent=each.name) for each in agents]
    assert proposed.output == json.loads(CALL)
    # pydantic would ignore the call's fields, and take it for an answer that found nothing.
    assert (found.status, toolbox.done) == ("failed", [])


async def test_harmony_tokens_do_not_go_back_to_the_model(api, toolbox):
    reply = "<|channel|>analysis<|message|>No?<|end|><|channel|>final<|message|>Yes."
    server = replying_in_turn(reply)
    async with Harness(toolbox.agent(local_model(api)), server) as harness:
        runs = [await harness.run("go", session_id="s") for _ in range(2)]
    assert [run.output for run in runs] == ["Yes.", "Yes."]
    assert server.requests[1].messages[1]["content"] == "Yes."
