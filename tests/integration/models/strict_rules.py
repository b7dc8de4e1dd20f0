"""The rules by which the servers in `strict_servers.py` refuse a history or a schema.

Like those servers, they use none of runkeel's own knowledge of providers.
"""

import itertools
import re


class Refusal(Exception):
    """A request that a provider answers with a 400."""


def require(condition, problem):
    if not condition:
        raise Refusal(problem)


def text_of(message):
    content = message.get("content") or ""
    if isinstance(content, str):
        return content
    return "".join(part.get("text", "") for part in content)


def calls_in(messages):
    return [call for message in messages for call in message.get("tool_calls", ())]


# Rules on the history. Each is given the request as a `Conversation`.


def only_openais_fields(asked):
    for position, message in enumerate(asked.body.get("messages", ())):
        unknown = message.keys() - {"role", "content", "tool_calls", "tool_call_id"}
        for call in message.get("tool_calls", ()):
            unknown |= call.keys() - {"id", "type", "function"}
        require(not unknown, f"Unknown parameter: 'messages[{position}].{unknown}'")


def ids_match(pattern, problem):
    def rule(asked):
        for call in calls_in(asked.messages):
            require(re.fullmatch(pattern, call["id"]), problem.format(call["id"]))

    return rule


def no_empty_text(asked):
    for message in asked.messages:
        parts = message["content"] if isinstance(message["content"], list) else [message]
        texts = [part.get("text", part.get("content")) for part in parts]
        is_blank = any(text is not None and not text.strip() for text in texts)
        require(not is_blank, "messages: text content blocks must be non-empty")


def ends_with_the_caller(asked):
    problem = "This model does not support assistant message prefill"
    require(asked.messages[-1]["role"] in ("user", "tool"), problem)


def calls_come_with_tools(asked):
    problem = "The toolConfig field must be defined when using toolUse and toolResult blocks."
    require(asked.tools or not calls_in(asked.messages), problem)


def no_user_after_a_result(asked):
    roles = [message["role"] for message in asked.messages]
    problem = "Unexpected role 'user' after role 'tool'"
    require(("tool", "user") not in itertools.pairwise(roles), problem)


def roles_alternate(asked):
    """As in the chat templates of Mistral and Gemma, which skip calls and their results."""
    spoken = [
        message["role"]
        for message in asked.messages
        if message["role"] in ("user", "assistant") and not message.get("tool_calls")
    ]
    for position, role in enumerate(spoken):
        problem = "Conversation roles must alternate user/assistant/user/assistant/..."
        require((role == "user") == (position % 2 == 0), problem)


def text_or_calls(asked):
    problem = "Assistant message must have either content or tool_calls, but not both."
    for message in asked.messages:
        if message["role"] == "assistant":
            require(bool(message["content"]) != bool(message.get("tool_calls")), problem)


def calls_follow_the_caller(asked):
    problem = "Please ensure that function call turn comes immediately after a user turn"
    for earlier, message in itertools.pairwise(asked.messages):
        require(not message.get("tool_calls") or earlier["role"] in ("user", "tool"), problem)


def calls_of_this_turn_are_signed(signature_of):
    def rule(asked):
        for message in itertools.takewhile(
            lambda each: each["role"] != "user", asked.messages[::-1]
        ):
            if message.get("tool_calls"):
                signature = signature_of(message)
                require(signature, "Function call is missing a thought_signature")
                is_valid = signature in ("own", "skip_thought_signature_validator")
                require(is_valid, "Corrupted thought signature.")

    return rule


def googles_signature(message):
    content = message["tool_calls"][0].get("extra_content", {})
    return content.get("google", {}).get("thought_signature")


def openrouters_signature(message):
    first_id = message["tool_calls"][0]["id"]
    details = message.get("reasoning_details", ())
    return next((detail["data"] for detail in details if detail["id"] == first_id), None)


def reasoning_comes_back(asked):
    problem = "The `reasoning_content` in the thinking mode must be passed back to the API."
    for message in asked.messages:
        require(message["role"] != "assistant" or message.get("reasoning_content"), problem)


def no_json_schema(asked):
    kind = asked.body.get("response_format", {}).get("type")
    require(kind != "json_schema", "This response_format type is unavailable now")
    mentions_json = any("json" in text_of(message).lower() for message in asked.messages)
    require(kind is None or mentions_json, "Prompt must contain the word 'json'")


# Rules on schemas. Each is given one schema.


def parts_of(schema):
    yield schema
    if not isinstance(schema, dict):
        return
    inner = [schema[name] for name in ("items", "not", "contains") if name in schema]
    if isinstance(schema.get("additionalProperties"), dict):
        inner.append(schema["additionalProperties"])
    for name in ("anyOf", "oneOf", "allOf", "prefixItems"):
        inner += schema.get(name, ())
    for name in ("properties", "$defs", "definitions", "patternProperties"):
        inner += schema.get(name, {}).values()
    for each in inner:
        yield from parts_of(each)


def valid_in(validator):
    meta = validator(validator.META_SCHEMA)

    def rule(schema):
        require(meta.is_valid(schema), "Invalid schema: it is not valid JSON Schema")

    return rule


def plain_object_at_the_root(schema):
    problem = "Invalid schema: it must have type 'object' and no combination at the top level"
    require(schema.get("type") == "object" and "properties" in schema, problem)
    require(not schema.keys() & {"oneOf", "anyOf", "allOf", "enum", "not", "$ref"}, problem)


def references_resolve(schema):
    for part in parts_of(schema):
        if isinstance(part, dict) and "$ref" in part:
            section, _, name = part["$ref"].removeprefix("#/").partition("/")
            require(name in schema.get(section, ()), "Invalid schema: a reference leads nowhere")


def arrays_have_items(schema):
    for part in parts_of(schema):
        if isinstance(part, dict) and "array" in part.get("type", ()):
            require(isinstance(part.get("items"), dict), "Invalid schema: array missing items")


def patterns_compile(schema):
    for part in parts_of(schema):
        if isinstance(part, dict) and "pattern" in part:
            require(r"\p{" not in part["pattern"], "Invalid schema: it is not a 'regex'")


def anthropics_parameter_names(schema):
    for name in schema["properties"]:
        problem = "input_schema.properties: Property keys should match pattern"
        require(re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", name), problem)


def makes_a_grammar(schema):
    for part in parts_of(schema):
        require(isinstance(part, dict), "JSON schema conversion failed: Unrecognized schema: true")
        pattern = part.get("pattern", "^$")
        is_simple = pattern.startswith("^") and pattern.endswith("$") and "(?=" not in pattern
        require(is_simple, "JSON schema conversion failed: Pattern must start with '^'")


GEMINIS_FIELDS = {"type", "description", "enum", "items", "properties", "required", "anyOf"} | {
    *("minimum", "maximum", "minItems", "maxItems", "minLength", "maxLength", "nullable"),
    *("title", "default", "pattern"),
}


def is_geminis_schema(schema):
    def check(condition, problem):
        require(condition, f"GenerateContentRequest.tools[0].function_declarations[0]: {problem}")

    for part in parts_of(schema):
        check(isinstance(part, dict) and part.keys() <= GEMINIS_FIELDS, "Unknown name")
        if "anyOf" in part:
            check(len(part) == 1, "when using any_of, it must be the only field set")
            continue
        check(isinstance(part.get("type"), str), "type: must be specified")
        check("items" in part or part["type"] != "array", "items: missing field")
        check("properties" not in part or part["type"] == "object", "only allowed for OBJECT")
        check("enum" not in part or part["type"] == "string", "enum: only allowed for STRING")
        check(all(isinstance(word, str) and word for word in part.get("enum", ())), "enum: empty")
        check(set(part.get("required", ())) <= set(part.get("properties", ())), "not defined")


def is_strict(schema):
    """OpenAI's rules for a schema that is sent with `strict`."""
    for part in parts_of(schema):
        forbidden = {"allOf", "oneOf", "not", "default", "prefixItems", "patternProperties"}
        require(not part.keys() & forbidden, "Invalid schema: a keyword is not permitted")
        require("$ref" not in part or len(part) == 1, "Invalid schema: $ref cannot have keywords")
        require(part.keys() & {"type", "anyOf", "$ref"}, "Invalid schema: must have a 'type' key")
        if "object" in part.get("type", ()):
            require(part.get("additionalProperties") is False, "Invalid schema: it is open")
            require(part["required"] == list(part["properties"]), "Invalid schema: not required")


def schemas_in(body):
    """Yield each schema of a request on either API, and whether it is to be strict."""
    for tool in body.get("tools", ()):
        function = tool.get("function", tool)
        require(function["description"], "Invalid length for parameter toolSpec.description")
        yield function["parameters"], function.get("strict")
    chat_format = body.get("response_format", {}).get("json_schema")
    if output := chat_format or body.get("text", {}).get("format"):
        yield output["schema"], output["strict"]
