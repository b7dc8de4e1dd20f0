"""A wrong model or hosted tool is refused when it is declared."""

import pytest

from runkeel import HostedTool, Model, RunkeelError


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"api": "completions"}, "api must be"),
        ({"base_url": "localhost:8000/v1"}, "base_url must be"),
        ({"base_url": "http://user:hunter2@host:port/v1"}, "base_url must be"),
        ({"api_key": "hunter2\r\nX-Other: 1"}, "api_key must be"),
        ({"headers": {"X-Key": "hunter2é"}}, "headers must be"),
        ({"fallbacks": "gpt-5.4"}, "fallbacks must be"),
        ({"reasoning": {"effort": "low"}}, "reasoning must be"),
        ({"temperature": float("nan")}, "must be JSON"),
        ({"max_output_tokens": 5}, "at least 16"),
        ({"settings": {"store": True}}, "sets 'store' itself"),
        ({"settings": {"text": "brief"}}, "'text' must be a dict"),
        ({"hosted_tools": [{"type": "web_search"}]}, "list of HostedTool"),
        ({"hosted_tools": [HostedTool("web_search")], "api": "chat"}, "need api='responses'"),
    ],
)
def test_a_wrong_model_is_refused_by_name_without_its_secrets(options, cause):
    with pytest.raises(RunkeelError, match=cause) as refused:
        Model("m", **options)
    assert "model 'm'" in str(refused.value) and "hunter2" not in str(refused.value)


@pytest.mark.parametrize(
    ("kind", "options", "cause"),
    [
        ("mcp", {}, "may_act=True"),
        ("something_new", {}, "may_act=True"),
        ("code_interpreter", {"settings": {"container": {"network_policy": {}}}}, "may_act=True"),
        ("mcp", {"may_act": True, "settings": {"require_approval": "always"}}, "MCP toolkit"),
        ("web_search", {"settings": {"type": "mcp"}}, "sets 'type' itself"),
        ("computer", {"may_act": True}, "not run by the provider"),
    ],
)
def test_a_hosted_tool_that_can_act_needs_an_opt_in(kind, options, cause):
    with pytest.raises(RunkeelError, match=cause):
        HostedTool(kind, **options)
