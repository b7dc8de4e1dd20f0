"""How providers word their failures.

Each list is tried on every server's errors, because a gateway passes on those of the provider
behind it. A phrase is a regular expression, searched without regard to case in the error's codes
and its message.
"""

import re


def any_of(*phrases: str) -> re.Pattern[str]:
    """Return a pattern that finds any of the phrases."""
    return re.compile("|".join(phrases), re.IGNORECASE)


# The account may not spend more, so no wait of minutes can help. "You exceeded your current quota"
# is missing on purpose: Gemini says that of a limit by the minute too.
QUOTA = any_of(
    r"insufficient_quota|billing_hard_limit|billing_not_active|credit_balance_exhausted",  # OpenAI
    r"(spend|usage)_limit_(exceeded|reached)|access_terminated",  # OpenAI
    r"credit balance is too low|reached your specified .{0,20}usage limits",  # Anthropic
    r"billing_error|enforced_spend_limit",  # Anthropic
    r"PerDay|Quota exceeded for metric: \S+ limit: 0\b|spending cap|enable billing",  # Gemini
    r"out of (call volume|token) quota",  # Azure API Management
    r"insufficient (balance|credits)|exceeded_current_quota",  # DeepSeek, OpenRouter, Moonshot
    r"key limit exceeded|free-models-per-day",  # OpenRouter
    r"budget_exceeded|budget has been exceeded|ExceededBudget|crossed budget",  # LiteLLM
    r"monthly (spend(ing)?|usage) limit|have any credits|blocked_api_access",  # xAI, Groq
)

OVERFLOW = any_of(
    r"context_length_exceeded|maximum context length|context.?window",  # OpenAI and many others
    r"input tokens exceed the configured limit",  # OpenAI
    r"'(messages|input)\S*': (string|array) too long",  # OpenAI
    r"prompt is too long|exceed context limit",  # Anthropic
    r"input is too long",  # Bedrock
    r"input token count.{0,40}exceeds",  # Gemini
    r"too large for model with \d+",  # Mistral
    r"reduce the length of the (messages|prompt|input)",  # Groq
    r"maximum prompt length|exceeded model token limit",  # xAI, Moonshot
    r"maximum model length|longer than the model's context length",  # vLLM, SGLang
    r"exceed_context_size|exceeds the available context size",  # llama.cpp
    r"(exceeds|exceeded|greater than) (the |max )?context length",  # Ollama, LM Studio
    # A 429 for one request that is over the whole limit for a minute: waiting cannot help.
    r"request too large for",
)

# These are searched in the codes alone, since a message may speak of a policy in passing.
REFUSAL_CODES = any_of(
    r"content_filter|content_policy|policy_violation|invalid_prompt|(bio|cyber)_policy",  # OpenAI
    r"ResponsibleAIPolicyViolation",  # Azure
)
REFUSAL = any_of(
    r"content management policy",  # Azure
    r"blocked by content filtering policy",  # Anthropic
    r"PROHIBITED_CONTENT",  # Gemini
    r"content exists risk",  # DeepSeek
    r"requires moderation|input was flagged",  # OpenRouter
    r"ContentPolicyViolationError|violated guardrail policy",  # LiteLLM
)

# The model is retired, or this server or this account never had it.
MODEL_GONE = any_of(
    r"model_(not_found|decommissioned|deprecated|retired|not_supported)",  # OpenAI, Groq
    r"Deployment(NotFound|Deprecated)|deployment for this resource does not exist",  # Azure
    r"unknown_model|unavailable_model",  # Azure
    r"not_found_error.{0,40}\bmodel: ",  # Anthropic
    r"model identifier is invalid|end of its life",  # Bedrock
    r"is not found for API version",  # Gemini
    r"invalid_model|invalid model( name|:)",  # Mistral, LiteLLM
    r"model not exist|supported API model names",  # DeepSeek
    r"not a valid model ID|no endpoints found for",  # OpenRouter
    # Most others, such as vLLM and Ollama. A parameter can be deprecated "for this model" too.
    r"(?<!for this )(?<!for the )\bmodels?[ /]?(\S+ )?(is |was |has been )?"
    r"(not found|does not exist|no longer (available|supported)|decommissioned|deprecated|retired)",
)

# Sent with a 400, where others send a 401.
BAD_KEY = any_of(
    r"API_KEY_INVALID|API key (not valid|expired)|incorrect API key",  # Gemini, xAI
    r"no_db_connection",  # LiteLLM with no database, for any key but its own
)

# The model wrote something that the server could not parse. Another try may go better.
BAD_GENERATION = any_of(
    r"tool_use_failed|json_validate_failed|output_parse_failed",  # Groq
    r"error parsing tool call",  # Ollama
    r"failed to parse (input at pos|tool call)",  # llama.cpp
)

# Sent with a 500, although the request is at fault and the server is well.
BAD_REQUEST = any_of(
    r"roles must alternate|jinja exception|tool call IDs should be",  # Chat templates
    r"JSON schema conversion failed|requires --jinja|image input is not supported",  # llama.cpp
)

# What a server that refuses a request is complaining of.
ABOUT_EXTRAS = any_of(r"encrypted.content|reasoning|signature|\bitem\b|(input|messages)[.\[]\d")
ABOUT_ATTACHMENTS = any_of(r"image|file|download|multimodal")
ABOUT_FORM = any_of(
    r"\broles?\b|tool.?(call|use|result)|function.?(call|response)|toolConfig|tools=",
    r"(input|messages)[.\[]\d|thought_signature|reasoning_content",
)
NOT_ABOUT_HISTORY = any_of(
    r"^HTTP 3\d\d|^HTTP 404: not found$|invalid schema|\btools[.\[]\d",
    r"(unsupported|unknown|unrecognized) (parameter|value|request argument):? "
    r"'?(?!messages|input)\w",
    r"does not support tools|enable-auto-tool-choice|requires --jinja|v1/responses",
)
# A model that takes tools only on the Responses API.
WANTS_RESPONSES = any_of(r"v1/responses")

# What the codes of an error in the body of a 200 stand for, as the status that it would have had.
STATUS_BY_CODE = (
    (any_of(r"rate_limit|RESOURCE_EXHAUSTED"), 429),
    (any_of(r"image|invalid_encrypted_content|data_residency"), 400),
    (any_of(r"server_error|overloaded|UNAVAILABLE|vector_store_timeout"), 500),
)

# A wait that is stated in the body: Gemini's `RetryInfo`, or a sentence of OpenAI, Azure or Groq.
WAIT_FIELD = "retryDelay"
WAIT_IN_TEXT = re.compile(
    r"(?:try again|retry) (?:in|after) ((?:\d+(?:\.\d+)? ?[a-z]+ ?){1,3})", re.I
)
# The headers that say when a limit is reset: OpenAI's, Anthropic's, OpenRouter's and the IETF's.
# Beside each there may be one with "remaining" in place of "reset".
RESET_HEADER = re.compile(r"(x-|anthropic-)?ratelimit-(.+-)?reset(-.+)?")

# Values of `finish_reason`, or parts of them.
CUT_OFF_ENDINGS = any_of(r"length|max_tokens|context_window_exceeded")
BROKEN_OFF_ENDINGS = any_of(r"error|abort|insufficient_system_resource|malformed_function_call")
REFUSED_ENDINGS = any_of(
    r"content_filter|refusal|guardrail_intervened|sensitive",
    r"safety|recitation|blocklist|prohibited_content|spii",  # Gemini
)
