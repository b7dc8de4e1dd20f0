"""How open models write their reasoning and their tool calls.

A server turns this markup into fields of the reply only if it is started with the right parser.
Otherwise it is left in the text, where `models/text_reasoning.py` and `models/text_calls.py` look
for it.
"""

import re
from typing import NamedTuple


class Tags(NamedTuple):
    """What a model writes around its reasoning."""

    opening: str
    closing: str
    # Authors ask for such tags themselves, and then read them in the answer.
    may_be_asked_for: bool = False


REASONING_TAGS = (
    Tags("<think>", "</think>"),  # DeepSeek, Qwen, GLM, SmolLM and most others
    Tags("[THINK]", "[/THINK]"),  # Mistral
    Tags("◁think▷", "◁/think▷"),  # Kimi
    Tags("<|channel>thought", "<channel|>"),  # Gemma
    Tags("<seed:think>", "</seed:think>"),
    Tags("<|begin_of_thought|>", "<|end_of_thought|>"),  # OpenThinker
    Tags("<|START_THINKING|>", "<|END_THINKING|>"),  # Command
    Tags("<thinking>", "</thinking>", may_be_asked_for=True),
    Tags("<thought>", "</thought>", may_be_asked_for=True),
    Tags("<reasoning>", "</reasoning>", may_be_asked_for=True),
)

# gpt-oss writes in the Harmony format: messages on channels, of which only `final` is the answer.
# Some servers drop the special tokens and leave the words between them run together.
HARMONY_MESSAGE = re.compile(
    r"<\|channel\|>(?:analysis|commentary|final)[^<\n]{0,120}(?:<\|constrain\|>\s*\w+\s*)?"
    r"<\|message\|>"
    r"|\A\s*analysis(?=[A-Z][a-z ])|\A\s*commentary to="
    r"|assistant(?:analysis|commentary|final)(?![a-z])"
)
HARMONY_FINAL = re.compile(r"<\|channel\|>final[^\n]{0,40}?<\|message\|>|assistantfinal")
HARMONY_END = re.compile(r"<\|(?:return|end|call)\|>")

# What comes straight before a tool call.
CALL_MARKER = re.compile(
    "|".join(
        [
            r"<(?:\w+:)?(?:tool_?calls?|tool_use|tool_code|function_calls?)>",  # Hermes, Qwen, GLM
            r"<(?:tools|function|start_function_call)>",  # Qwen Coder, FunctionGemma
            r"<(?:function=|(?:function|invoke|tool_call) name=)",  # Llama, Qwen Coder, MiniMax
            r"\[TOOL_(?:CALLS|REQUEST)\]",  # Mistral, LM Studio
            r"<\|(?:python_tag|python_start|START_ACTION|action_start)\|>",  # Llama, Command
            r"<\|tool_calls?(?:_start|_begin|_section_begin)?\|?>",  # Granite, Kimi, Gemma
            r"<.tool▁calls?▁begin.>|<.DSML.\w+>",  # DeepSeek
            r"\bfunctools(?=\[)",  # Phi
            r"\bto=functions\.",  # Harmony
        ]
    ),
    re.IGNORECASE,
)
# These markers are ordinary XML too, so they count only around JSON or the name of a tool.
ALSO_PLAIN_XML = ("<tools>", "<function>")
# How a call or a Harmony message with no special token can begin a sentence.
BARE_OPENINGS = (
    "functools[",
    "Action Input",
    "to=functions",
    "commentary to=",
    "assistantanalysis",
    "assistantcommentary",
    "assistantfinal",
)
# The languages of a code fence that holds a call.
CALL_FENCES = ("tool_call", "tool_calls", "tool_code", "tool_use", "function_call")

# The keys of a call that is written as JSON.
NAME_KEYS = ("name", "tool", "tool_name", "function", "function_name", "action", "recipient_name")
ARGUMENT_KEYS = ("arguments", "parameters", "args", "params", "input", "tool_input", "action_input")
WRAPPER_KEYS = ("function", "function_call", "tool_call", "tool_calls", "tool_uses", "functionCall")
# What some models put before a tool's name.
NAMESPACE = r"(?:functions|default_api|tools?)\."

# How the words before a call show that the model meant to make it, or meant only to show it.
ANNOUNCES_CALL = re.compile(
    r"\b(?:let me|let's|i'll|i will|i'm going to|i am going to|i need to|i should|calling)\b", re.I
)
SHOWS_EXAMPLE = re.compile(
    r"\b(?:example|e\.g|such as|looks? like|like (?:this|so)|format|syntax|would|you can|you could"
    r"|i called|i sent|i made)\b",
    re.I,
)
