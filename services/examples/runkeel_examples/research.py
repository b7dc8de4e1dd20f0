"""Research by plan, act, reflect and replan, with children, a sandbox and a workspace."""

import os
from urllib.parse import urlsplit

from runkeel import Agent, HostedTool, Limits, Model, Repair, ToolContext, tool
from runkeel.toolkits import Sandbox, Workspace
from runkeel_examples import PATIENCE, model_name, research_corpus

REPORT = "report.md"


@tool(effect="read")
def search_corpus(query: str) -> list[research_corpus.Document]:
    """Search the library's documents on wind farms. Returns the three closest.

    Args:
        query: A few keywords.
    """
    return research_corpus.search(query)


def with_web_search(name: str) -> Model:
    """Return the model, with a hosted web search if it is at OpenAI, which alone has one."""
    endpoint = os.environ.get("OPENAI_BASE_URL")
    if endpoint and urlsplit(endpoint).hostname != "api.openai.com":
        return Model(name, patience=PATIENCE)
    search = HostedTool("web_search", tokens=20_000)
    return Model(name, hosted_tools=[search], max_hosted_calls=4, patience=PATIENCE)


# Each call of it is a run of its own, which any worker may take while the parent waits for free.
researcher = Agent(
    name="researcher",
    description="Answers one narrow question of fact, with its source.",
    model=with_web_search(model_name()),
    instructions=(
        "Answer one question from what you find: first with search_corpus, then on the web if you "
        "can. Quote the source and give its link. If no source has the answer, give up."
    ),
    tools=[search_corpus],
    give_up=True,
    limits=Limits(max_steps=5),
)


def report_was_written(ctx: ToolContext, answer: str) -> None:
    """Send the answer back for repair if the report is not in the workspace yet."""
    if not any(
        call.tool == "write_file" and call.outcome != "failed" and call.arguments["path"] == REPORT
        for call in ctx.results
    ):
        raise Repair(f"Write {REPORT} before you answer.")


research = Agent(
    name="research",
    model=Model(model_name(), patience=PATIENCE),
    instructions=(
        "You research a question. Hand each sub-question to the researcher, several in one reply "
        "where you can. Do all arithmetic with run_python. Say briefly what you think before you "
        f"act. Write your findings, with their links, to {REPORT}, then answer in a sentence or "
        "two. If a fact cannot be found, plan another way to it. When no way is left, give up and "
        "say what you tried."
    ),
    tools=[researcher, Sandbox(), Workspace()],
    plan=True,
    max_replans=2,
    give_up=True,
    output_guardrails=[report_was_written],
    limits=Limits(max_steps=25, max_children=10, max_depth=1, max_seconds=600),
)
