"""LiteLLM's proxy, in front of the scripted model."""

import json

import pytest

from runkeel import Agent, Limits, Model, RunkeelError, tool
from runkeel.testing import Call, Harness, Reply, ScriptedModel
from tests.real_services.programs import confined, litellm
from tests.support.network import HOST
from tests.support.server import Server
from tests.support.workers import eventually

KEY = "sk-only-for-this-test-7d41c09b"
PRICED = "gpt-5.4-mini"
# The gateway's own name for a model that costs far more than the one that it resembles.
LOOKALIKE = "gpt-5.4-mini-house"
TOKENS = {"input_tokens": 1000, "output_tokens": 100}
FAULTS = {
    "too long": (
        400,
        "context_length_exceeded",
        "This model's maximum context length is 8 tokens.",
    ),
    "no quota": (429, "insufficient_quota", "You exceeded your current quota."),
    "filtered": (400, "content_policy_violation", "Rejected as a result of our safety system."),
    "down": (503, None, "The server is overloaded."),
}
# With no database the proxy keeps no spend log, but gives callbacks what it would write there.
SPEND_RECORDER = """
import json
from pathlib import Path

from litellm.integrations.custom_logger import CustomLogger


class Recorder(CustomLogger):
    async def async_log_success_event(self, kwargs, response_obj, start_time, end_time):
        logged = kwargs["standard_logging_object"]
        booked = [logged["end_user"], logged["metadata"]["spend_logs_metadata"]]
        with Path(__file__).with_suffix(".jsonl").open("a") as log:
            print(json.dumps(booked), file=log)


recorder = Recorder()
"""


class LiteLLM(Server):
    """The proxy, with no database and no retries of its own."""

    def __init__(self, upstream_url):
        super().__init__()
        self.url = f"http://{HOST}:{self.port}/v1"
        upstream = {"api_base": upstream_url, "api_key": "none"}
        dear = {"input_cost_per_token": 0.0001, "output_cost_per_token": 0.001}
        config = {
            "model_list": [
                {"model_name": PRICED, "litellm_params": upstream | {"model": f"openai/{PRICED}"}},
                {"model_name": "spare", "litellm_params": upstream | {"model": "openai/spare"}},
                {
                    "model_name": LOOKALIKE,
                    "litellm_params": upstream | dear | {"model": "openai/house"},
                },
            ],
            "router_settings": {"num_retries": 0, "disable_cooldowns": True},
            "litellm_settings": {"telemetry": False, "callbacks": "spend.recorder"},
            "general_settings": {"master_key": KEY},
        }
        (self.directory / "config.yaml").write_text(json.dumps(config))
        (self.directory / "spend.py").write_text(SPEND_RECORDER)

    def spend(self):
        """Return the customer and the metadata that the proxy has booked each call under."""
        log = self.directory / "spend.jsonl"
        return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []

    def _launch(self):
        lists = (
            "MODEL_COST_MAP",
            "ANTHROPIC_BETA_HEADERS",
            "AUTOROUTER_PRESETS",
            "BLOG_POSTS",
            "POLICY_TEMPLATES",
        )
        env = confined(self.directory) | {f"LITELLM_LOCAL_{name}": "True" for name in lists}
        options = ("--config", "config.yaml", "--host", HOST, "--port", self.port)
        return self._spawn(litellm(), *options, env=env)


@tool(effect="read")
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


def script(conversation):
    """Fail as the input says, unless this is the spare model. Otherwise add, then answer."""
    if conversation.input in FAULTS and conversation.body["model"] != "spare":
        status, code, message = FAULTS[conversation.input]
        return Reply(
            status=status, body={"error": {"message": message, "code": code, "type": code}}
        )
    if not conversation.results:
        return Reply(calls=[Call("add", a=2, b=3)], **TOKENS)
    return Reply(text=f"It is {conversation.results[0]}.", **TOKENS)


@pytest.fixture(scope="module")
def proxy():
    with ScriptedModel(script).serve() as upstream_url, LiteLLM(upstream_url) as server:
        yield server


def model(proxy, name=PRICED, **options):
    return Model(name, **{"base_url": proxy.url, "api_key": KEY, "retries": 1} | options)


async def run_on(model, text="Add them.", **options):
    async with Harness(Agent(name="adder", model=model, tools=[add], **options), None) as harness:
        return await harness.run(text)


@pytest.mark.parametrize("api", ["chat", "responses"])
async def test_a_tool_loop_completes_under_a_cap_at_the_listed_price(proxy, api):
    run = await run_on(model(proxy, api=api), limits=Limits(max_cost_usd=1))
    assert (run.output, run.usage.estimated) == ("It is 5.", False)
    assert run.usage.cost_usd == "0.0024"


@pytest.mark.parametrize(
    ("fault", "code"),
    [
        ("too long", "context_overflow"),
        ("no quota", "quota"),
        ("filtered", "refused"),
        ("down", "model_error"),
    ],
)
async def test_a_providers_error_keeps_its_meaning_through_the_proxy(proxy, fault, code):
    run = await run_on(model(proxy), fault)
    assert run.error.code == code, run.error


@pytest.mark.parametrize(
    ("name", "text"), [(PRICED, "down"), (PRICED, "no quota"), ("gone", "Add.")]
)
async def test_a_model_that_is_down_out_of_quota_or_gone_falls_back(proxy, name, text):
    run = await run_on(model(proxy, name, fallbacks=[model(proxy, "spare")]), text)
    assert run.output == "It is 5.", run.error


async def test_a_wrong_key_is_named_as_the_cause_and_not_shown(proxy):
    wrong = "sk-not-the-right-one-3b8e55"
    run = await run_on(model(proxy, api_key=wrong))
    assert run.error.code == "invalid_key", run.error
    assert wrong not in run.error.message


async def test_a_name_that_only_resembles_a_priced_one_cannot_be_capped(proxy):
    with pytest.raises(RunkeelError, match="price"):
        await run_on(model(proxy, LOOKALIKE), limits=Limits(max_cost_usd=1))


async def test_the_cost_that_the_proxy_states_is_charged(proxy):
    run = await run_on(model(proxy, LOOKALIKE))
    assert run.usage.cost_usd == "0.4"


@pytest.mark.parametrize("api", ["chat", "responses"])
async def test_the_proxy_books_each_call_under_its_tenant_and_its_run(proxy, api):
    def headers(ctx):
        return {
            "x-litellm-customer-id": ctx.tenant,
            "x-litellm-spend-logs-metadata": json.dumps({"run_id": ctx.run_id}),
        }

    agent = Agent(name="adder", model=model(proxy, api=api, headers=headers), tools=[add])
    async with Harness(agent, None) as harness:
        await harness.run("Add them.", tenant="o'neil,ltd", run_id=f"{api}/1")
    await eventually(lambda: proxy.spend().count(["o'neil,ltd", {"run_id": f"{api}/1"}]) == 2)
