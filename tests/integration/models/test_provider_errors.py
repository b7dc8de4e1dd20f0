"""Errors in the forms that providers send them, and what each leads to."""

import json
import time
from datetime import UTC, datetime, timedelta
from email.utils import formatdate

import pytest

from runkeel import Agent, Model
from runkeel.models.provider_errors import classify_error
from runkeel.testing import Harness, Reply, ScriptedModel
from tests.integration.models.helpers import (
    chat_body,
    error_reply,
    local_model,
    replying_in_turn,
    run_once,
)
from tests.support.databases import database_of


def error(message="no", **fields):
    return {"error": {"message": message, **fields}}


def through_openrouter(status, cause, **metadata):
    metadata |= {"raw": json.dumps(cause), "provider_name": "Upstream"}
    return error("Provider returned error", code=status, metadata=metadata)


def gemini_limit(quota_id, delay="12s"):
    details = [
        {"@type": "google.rpc.QuotaFailure", "violations": [{"quotaId": quota_id}]},
        {"@type": "google.rpc.RetryInfo", "retryDelay": delay},
    ]
    message = "You exceeded your current quota, please check your plan and billing details."
    return [error(message, code=429, status="RESOURCE_EXHAUSTED", details=details)]


SPEND_LIMIT = error("You have reached your specified workspace API usage limits.")
TOO_LONG = error("prompt is too long: 214850 tokens > 200000 maximum")

ERRORS = {
    "rate_limit": [
        (429, {"message": "Slow down", "code": "rate_limit_exceeded"}),
        (429, gemini_limit("GenerateRequestsPerMinutePerProjectPerModel")),
        (429, error("Too many tokens, please wait before trying again.")),
        (429, error("Flex is not available now", code="flex_unavailable")),
        (200, error("Provider returned error", code=429)),
        (200, {"error": {"code": "rate_limit_exceeded"}}),
    ],
    "quota": [
        (429, error(type="insufficient_quota")),
        (429, error(code="429", provider_specific_fields={"code": "insufficient_quota"})),
        (429, error(code="billing_not_active")),
        (429, error(code="project_spend_limit_exceeded")),
        (429, error(code="organization_usage_limit_exceeded")),
        (429, error(code="credit_balance_exhausted")),
        (429, gemini_limit("GenerateRequestsPerDayPerProjectPerModel-FreeTier")),
        (429, error("Rate limit exceeded: free-models-per-day")),
        (400, SPEND_LIMIT),
        (400, {"message": "Your credit balance is too low"}),
        (400, {"message": "Budget has been exceeded!", "type": "budget_exceeded"}),
        (400, through_openrouter(400, SPEND_LIMIT)),
        (402, "Payment Required"),
        (403, error("Key limit exceeded (total limit).", code=403)),
        (403, {"statusCode": 403, "message": "Out of call volume quota."}),
    ],
    "context_overflow": [
        (400, TOO_LONG),
        (400, through_openrouter(400, TOO_LONG)),
        (200, through_openrouter(400, TOO_LONG)),
        (400, {"type": "exceed_context_size_error"}),
        (400, {"message": "This model's maximum context length is 8192"}),
        (400, error("Input tokens exceed the configured limit of 272000 tokens.")),
        (400, error("input length and `max_tokens` exceed context limit: 199759 + 8192 > 200000")),
        (400, error("Input is too long for requested model.")),
        (400, [error("The input token count (1196265) exceeds the maximum number of tokens")]),
        (400, error("Please reduce the length of the messages or completion.")),
        (400, error("This model's maximum prompt length is 131072 but the request has 537812")),
        (400, error("Invalid 'messages[3].content': string too long.")),
        (413, "<html>Request Entity Too Large</html>"),
        (429, {"message": "Request too large for gpt-4o on tokens per min"}),
        (500, {"error": "the input length exceeds the context length"}),
    ],
    "refused": [
        (400, error(code="content_filter")),
        (400, error(innererror={"code": "ResponsibleAIPolicyViolation"})),
        (400, error(code="cyber_policy")),
        (200, error(code="bio_policy")),
        (200, error(code="image_content_policy_violation")),
        (400, error("Output blocked by content filtering policy")),
        (400, error("Content Exists Risk")),
        (400, through_openrouter(400, error(code="invalid_prompt"))),
        (403, error('This model requires moderation. Your input was flagged for "violence"')),
    ],
    "model_gone": [
        (404, error("The model `gpt-4-32k` does not exist", code="model_not_found")),
        (403, error("The project does not have access to it", code="model_not_found")),
        (404, error("The API deployment does not exist.", code="DeploymentNotFound")),
        (410, error("Gone")),
        (404, error("model: claude-3-haiku-20240307", type="not_found_error")),
        (404, [error("models/gemini-1.5-pro is not found for API version v1beta")]),
        (404, [error("This model models/gemini-2.0-flash is no longer available.")]),
        (400, {"object": "error", "message": "Invalid model: tiny", "type": "invalid_model"}),
        (400, error("Model Not Exist")),
        (400, error("The model `llama3-70b` has been decommissioned")),
        (400, error("acme/old is not a valid model ID")),
        (404, error("No endpoints found for acme/old.")),
        (400, error("Invalid model name passed in model=old. Call `/v1/models`")),
        (404, {"object": "error", "message": "The model `old` does not exist."}),
        (404, {"error": 'model "x" not found, try pulling it first'}),
    ],
    "invalid_key": [
        (401, error()),
        (400, error("No connected db.", type="no_db_connection", code="400")),
        (403, {"message": "No access to this model"}),
        (400, [error("API key not valid.", details=[{"reason": "API_KEY_INVALID"}])]),
    ],
    "bad_request": [
        (404, {"detail": "Not Found"}),
        (404, error("Item with id 'rs_1' not found.")),
        (404, error("No endpoints found that support image input")),
        (400, error("`temperature` is deprecated for this model.")),
        (400, error("'max_tokens' for this model is deprecated")),
        (422, {"detail": [{"msg": "Field required"}]}),
        (501, None),
        (200, {"error": {"code": "invalid_image"}}),
        (500, error("Conversation roles must alternate user/assistant/user/assistant/...")),
        (500, error("JSON schema conversion failed: Unrecognized schema")),
    ],
    "bad_reply": [
        (400, {"code": "tool_use_failed"}),
        (500, {"error": "error parsing tool call: raw='{', err=unexpected end of JSON input"}),
        (200, error("upstream failed")),
    ],
    "server_error": [
        (502, "<html>"),
        (502, through_openrouter(502, "upstream connect error")),
        (503, [error("The model is overloaded.", status="UNAVAILABLE")]),
        (503, error("Loading: the model is not found in memory yet")),
        (529, {"type": "overloaded_error"}),
        (200, error("Provider returned error", code=502)),
        (200, error(code="server_error")),
    ],
}


@pytest.mark.parametrize("reason", ERRORS)
def test_each_providers_error_has_its_reason(reason):
    for status, body in ERRORS[reason]:
        assert classify_error(status, body, {}).reason == reason, (status, body)


def test_a_failure_after_a_200_began_may_have_been_billed_and_one_before_it_was_not():
    failures = [classify_error(status, error(code=502), {}) for status in (200, 502)]
    assert [failure.billed for failure in failures] == [True, False]


def test_the_cause_behind_openrouters_error_is_in_the_message():
    failure = classify_error(400, through_openrouter(400, error("Unknown field `seed`")), {})
    assert failure.message == "HTTP 400: Provider returned error: Unknown field `seed`"


@pytest.mark.parametrize(
    ("status", "advice", "reason"),
    [
        (429, "false", "quota"),
        (429, "true", "rate_limit"),
        (500, "false", "not_retryable"),
        (529, "true", "server_error"),
        (400, "true", "server_error"),
        (400, "false", "bad_request"),
        (401, "true", "invalid_key"),
    ],
)
def test_a_servers_advice_on_retrying_is_followed(status, advice, reason):
    assert classify_error(status, error(), {"x-should-retry": advice}).reason == reason


def limits(**left_and_reset):
    headers = {}
    for name, (left, reset) in left_and_reset.items():
        headers[f"x-ratelimit-remaining-{name}"] = left
        headers[f"x-ratelimit-reset-{name}"] = reset
    return headers


@pytest.mark.parametrize(
    ("headers", "body", "seconds"),
    [
        ({"retry-after": "7"}, "", 7),
        ({"retry-after-ms": "250", "retry-after": "1"}, "", 0.25),
        ({"retry-after-ms": "soon", "retry-after": "1"}, "", 1),
        ({"retry-after": "7"} | limits(tokens=("0", "50s")), error("Try again in 9s."), 7),
        ({"retry-after": "1e9"}, "", 3600),
        ({"retry-after": "inf"}, "", 3600),
        (limits(requests=("0", "1m30.5s"), tokens=("900", "20ms")), "", 90.5),
        (limits(requests=("59", "23h"), tokens=("0", "6s")), "", 6),
        (limits(requests=("0", "2s"), tokens=("0", "6s")), "", 6),
        (limits(requests=("59", "120ms"), tokens=("900", "8s")), "", 8),
        ({"x-ratelimit-reset-tokens-minute": "11.5"}, "", 11.5),
        ({}, gemini_limit("PerMinute", "12.5s"), 12.5),
        ({}, through_openrouter(429, gemini_limit("PerMinute")), 12),
        ({}, error("Limit 30000, Used 29000. Please try again in 1.898s. Visit"), 1.898),
        ({}, error("Please try again in 7m12s. Need more tokens?"), 432),
        ({}, error("Please try again in 20ms."), 0.02),
        ({}, error("Please retry after 6 seconds. Please go here"), 6),
        ({}, error("Try again in 2 minutes"), 120),
        ({}, error("Try again in a moment"), None),
        *(({"retry-after": each}, "", None) for each in ("soon", "-1", "nan", "1:2", "")),
    ],
)
def test_a_wait_is_read_wherever_it_is_stated(headers, body, seconds):
    assert classify_error(429, body, headers).retry_after == seconds


def test_a_wait_that_is_stated_as_a_time_is_counted_from_now():
    later = time.time() + 600
    in_milliseconds = {"X-RateLimit-Reset": int(later * 1000), "X-RateLimit-Remaining": 0}
    as_anthropic = f"{datetime.now(UTC) + timedelta(seconds=600):%Y-%m-%dT%H:%M:%SZ}"
    for headers, body in (
        ({"retry-after": formatdate(later, usegmt=True)}, ""),
        ({"x-ratelimit-reset": str(int(later))}, ""),
        ({"anthropic-ratelimit-input-tokens-reset": as_anthropic}, ""),
        ({}, error(metadata={"headers": in_milliseconds})),
    ):
        assert 500 < classify_error(429, body, headers).retry_after <= 600, (headers, body)


def test_the_headers_of_a_rate_limit_are_no_wait_for_a_server_that_is_down():
    assert classify_error(500, "", limits(requests=("0", "23h"))).retry_after is None


async def test_a_wait_in_the_body_is_kept_and_uses_one_retry():
    times = []

    def script(_):
        times.append(database_of(harness).clock() / 1e6)
        return "Yes." if times[1:] else Reply(status=429, body=gemini_limit("PerMinute", "45s"))

    async with Harness(Agent(name="a", model=local_model()), ScriptedModel(script)) as harness:
        run = await harness.run("go")
    assert (run.output, run.usage.retries) == ("Yes.", 1)
    assert times[1] - times[0] >= 45


async def test_a_spend_limit_falls_back_at_once():
    server = replying_in_turn(Reply(status=400, body=SPEND_LIMIT), "Yes.")
    run = await run_once(Agent(name="a", model=Model("first", fallbacks=["spare"])), server)
    assert run.output == "Yes."
    assert [request.body["model"] for request in server.requests] == ["first", "spare"]


async def test_each_providers_word_for_a_filtered_or_cut_reply_is_understood():
    filtered = ("refusal", "SAFETY", "content_filter: PROHIBITED_CONTENT", "guardrail_intervened")
    endings = [*filtered, "model_context_window_exceeded"]
    server = replying_in_turn(*(Reply(body=chat_body(each, content="Half")) for each in endings))
    async with Harness(Agent(name="a", model=local_model(), max_repairs=0), server) as harness:
        codes = [(await harness.run("go")).error.code for _ in endings]
    assert codes == ["refused"] * len(filtered) + ["invalid_output"]


async def test_a_long_secret_that_is_echoed_twice_is_hidden_whole():
    key = "sk-" + "0123456789" * 250
    server = replying_in_turn(error_reply(400, f"{key} or {key}"))
    run = await run_once(Agent(name="a", model=Model("m", api_key=key)), server)
    assert run.error.message == "m: HTTP 400: [secret] or [secret]"


@pytest.mark.parametrize(
    ("reply", "code"),
    [
        (error_reply(404, "The model `old` does not exist"), "bad_request"),
        (Reply(status=500, headers={"x-should-retry": "false"}), "model_error"),
    ],
)
async def test_a_model_that_will_not_answer_is_asked_once_and_falls_back(reply, code):
    server = ScriptedModel(lambda asked: reply if asked.body["model"] == "old" else "Yes.")
    agents = [
        Agent(name="covered", model=Model("old", fallbacks=["spare"])),
        Agent(name="alone", model="old"),
    ]
    async with Harness(agents, server) as harness:
        covered, alone = [await harness.run("go", agent=agent.name) for agent in agents]
    assert (covered.output, alone.error.code) == ("Yes.", code)
    assert [request.body["model"] for request in server.requests] == ["old", "spare", "old"]
