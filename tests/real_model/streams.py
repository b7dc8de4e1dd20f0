"""The checks of streaming on the real model. Each returns a run, and whether it passed."""

STORY = "Describe a lighthouse in three sentences."


async def follow(client, agent, input, on_first_text=lambda: None):
    """Return a streamed run's result, the text that its reader has, and the names of its events."""
    names = []
    async with client.stream(agent, input) as stream:
        async for event in stream:
            if event.name == "text.delta" and "text.delta" not in names:
                on_first_text()
            names.append(event.name)
    return stream.result, stream.text, names


async def streams_an_answer_and_its_usage(client, worker):
    run, text, names = await follow(client, "talker", STORY)
    is_exact = run.status == "completed" and not run.usage.estimated
    return run, is_exact and text == run.output and names.count("text.delta") > 3


async def streams_around_a_tool_call(client, worker):
    run, text, names = await follow(client, "workshop", "What is the status of card TW-A-01?")
    is_exact = run.status == "completed" and not run.usage.estimated
    is_reported = {"tool.started", "tool.finished"} <= set(names)
    return run, is_exact and is_reported and text.endswith(run.output) and "<tool_call>" not in text


async def replaces_the_text_of_a_killed_worker(client, worker):
    def replace_the_worker():
        worker.kill()
        worker.start()

    run, text, _ = await follow(client, "talker", STORY, replace_the_worker)
    return run, run.status == "completed" and text == run.output and run.usage.estimated


async def knows_a_stream_that_stops_at_the_output_cap(client, worker):
    run, _, _ = await follow(client, "capped", "Write a long story about a lighthouse.")
    is_known = run.error and run.error.code == "invalid_output"
    return run, is_known and run.usage.output_tokens == 16


STREAM_CHECKS = (
    streams_an_answer_and_its_usage,
    streams_around_a_tool_call,
    replaces_the_text_of_a_killed_worker,
    knows_a_stream_that_stops_at_the_output_cap,
)
