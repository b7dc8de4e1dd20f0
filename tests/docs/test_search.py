"""A reader who searches the manual in their own words finds the guide to their task."""

import re

import pytest

from tests.docs.pages import ROOT

DOCS = ROOT / "docs"


@pytest.mark.parametrize(
    ("word", "guide"),
    [
        ("FastAPI", "how-to/chat-in-a-web-application.md"),
        ("FastAPI", "how-to/run-a-worker-in-your-application.md"),
        ("cron", "how-to/run-on-a-schedule.md"),
        ("webhook", "how-to/call-a-slow-service.md"),
        ("Slack", "how-to/tell-approvers-in-slack.md"),
        ("OpenAI Agents SDK", "how-to/move-from-the-openai-agents-sdk.md"),
        ("Pydantic AI", "how-to/move-from-pydantic-ai.md"),
        ("canary", "how-to/roll-out-a-prompt.md"),
    ],
)
def test_a_search_finds_the_guide_and_its_row_in_the_index(word, guide):
    search = re.compile(rf"\b{word}\b", re.IGNORECASE).search
    assert search((DOCS / guide).read_text(encoding="utf-8"))

    index = (DOCS / "README.md").read_text(encoding="utf-8").splitlines()
    assert any(search(row) for row in index if f"({guide})" in row)
