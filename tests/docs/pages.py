"""The manual's pages, as a Markdown parser reads them."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).resolve().parents[2]
TUTORIAL = ROOT / "docs/tutorial.md"
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("deploy/**/*.md")])


@dataclass(frozen=True)
class Block:
    """A fenced block of code in a page."""

    language: str
    title: str
    line: int
    text: str


def name_of(page: Path) -> str:
    return page.relative_to(ROOT).as_posix()


@cache
def _tokens(page: Path) -> list:
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def blocks(page: Path) -> list[Block]:
    found = []
    for token in _tokens(page):
        if token.type == "fence":
            title = re.search(r'title="(.*?)"', token.info)
            language, line = token.info.partition(" ")[0], token.map[0] + 1
            found.append(Block(language, title[1] if title else "", line, token.content))
    return found


def _inline(page: Path) -> list:
    return [child for token in _tokens(page) for child in token.children or ()]


def code_spans(page: Path) -> list[str]:
    return [token.content for token in _inline(page) if token.type == "code_inline"]


def links(page: Path) -> list[str]:
    targets = (token.attrs.get("href") or token.attrs.get("src") for token in _inline(page))
    return [target for target in targets if target]


def anchors(page: Path) -> set[str]:
    """Return the anchors that GitHub makes of a page's headings."""
    tokens = _tokens(page)
    titles = [
        tokens[index + 1].content
        for index, token in enumerate(tokens)
        if token.type == "heading_open"
    ]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def shows(output: str, expected: str) -> bool:
    """Return whether the output has the expected lines in order, with `...` matching anything."""
    parts = re.split(r"\.\.\.|\n", expected)
    pattern = ".*?".join(r"\s+".join(map(re.escape, part.split())) for part in parts)
    return re.search(pattern, output, re.DOTALL) is not None
