"""What the pages name exists: links, commands, flags, settings, metrics and make targets."""

import re
import shlex
from urllib.parse import unquote, urlsplit

import pytest

from runkeel.evaluation.case_files import read_cases
from tests.compatibility import command_line, served
from tests.docs import reference
from tests.docs.pages import PAGES, ROOT, anchors, blocks, code_spans, links, name_of

each_page = pytest.mark.parametrize("page", PAGES, ids=name_of)
_START = re.compile(r"(?:^|[|;&(] ?|\$ |=\S* )(?:\.venv/bin/)?runkeel (?=[a-z-])", re.MULTILINE)


def shell_of(page) -> str:
    shown = [b.text for b in blocks(page) if b.language in ("sh", "bash", "shell", "console")]
    return "".join(shown).replace("\\\n", " ")


def runkeel_lines(shell: str) -> list[list[str]]:
    """The arguments of each `runkeel` command, up to a pipe, a redirection or a comment."""
    found = []
    for start in _START.finditer(shell):
        words = shlex.shlex(shell[start.end() :].partition("\n")[0], None, True, "|&;<>()")
        words.whitespace_split = True
        found.append([])
        for word in words:
            if re.fullmatch(r"[|&;<>()]+", word):
                break
            found[-1].append(word)
    return found


def parse(arguments: list[str]) -> None:
    name, *rest = arguments
    if "--help" not in arguments:
        command_line.ROOT.commands[name].make_context(name, rest)


@each_page
def test_the_commands_of_a_page_parse(page):
    for arguments in runkeel_lines(shell_of(page)):
        try:
            parse(arguments)
        except Exception as error:
            pytest.fail(f"runkeel {shlex.join(arguments)}: {error!r}")
    # In a sentence a command may leave out its arguments.
    for span in code_spans(page):
        if named := re.match(r"runkeel ([a-z][a-z-]+)( |$)", span):
            command = command_line.ROOT.commands[named[1]]
            flags = {flag for each in command.params for flag in each.opts + each.secondary_opts}
            assert set(re.findall(r"(?<= )--[a-z-]+", span)) <= flags | {"--help"}, span


def test_a_wrong_command_is_found_wherever_it_stands():
    shell = 'A=1 runkeel runs --json | jq .\ncat x | runkeel submit a "b c" --wrong > y  # Note\n'
    right, wrong = runkeel_lines(shell)
    assert (right, wrong) == (["runs", "--json"], ["submit", "a", "b c", "--wrong"])
    with pytest.raises(Exception, match="--wrong"):
        parse(wrong)


@each_page
def test_the_links_of_a_page_lead_somewhere(page):
    broken = []
    for link in map(urlsplit, links(page)):
        target = (page.parent / unquote(link.path)).resolve() if link.path else page
        if not link.scheme and not (
            target.exists() and (not link.fragment or link.fragment in anchors(target))
        ):
            broken.append(link.geturl())
    assert broken == []


def test_every_page_can_be_reached_from_the_readme():
    reached, pending = set(), [ROOT / "README.md"]
    while pending:
        if (page := pending.pop()) not in reached and page in PAGES:
            reached.add(page)
            pending += [(page.parent / urlsplit(link).path).resolve() for link in links(page)]
    assert [name_of(page) for page in PAGES if page not in reached] == []


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    listed = {(index.parent / urlsplit(link).path).resolve() for link in links(index)}
    assert set(ROOT.glob("docs/**/*.md")) - listed == {index}


@each_page
def test_the_settings_metrics_and_make_targets_of_a_page_exist(page):
    text = page.read_text(encoding="utf-8")
    settings = {item.name for item in command_line.settings()} | reference.OTHER_VARIABLES.keys()
    streams = {"RUNKEEL_COMMANDS", "RUNKEEL_EVENTS", "RUNKEEL_REPLIES"}
    assert set(re.findall(r"\bRUNKEEL_[A-Z_]*[A-Z]\b", text)) - settings - streams == set()
    metrics = {item.name for item in served.metrics()}
    assert set(re.findall(r"\brunkeel_\w+_(?:total|seconds)\b", text)) - metrics == set()
    targets = re.findall(r"^([a-z-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    commands = "\n".join([shell_of(page), *code_spans(page)])
    assert set(re.findall(r"^make ([a-z-]+)", commands, re.MULTILINE)) - set(targets) == set()


def test_every_variable_that_the_source_names_is_in_the_reference():
    sources = [path for folder in ("shared", "services") for path in ROOT.glob(f"{folder}/**/*.py")]
    code = "".join(path.read_text(encoding="utf-8") for path in sources)
    listed = reference.pages()["settings.md"]
    named = set(re.findall(r'"((?:RUNKEEL|OPENAI)_[A-Z_]*[A-Z])"', code))
    assert {name for name in named if f"`{name}`" not in listed} == set()


def test_the_reference_is_what_the_code_says():
    texts = {path.name: path.read_text("utf-8") for path in reference.FOLDER.glob("*.md")}
    written = {name: text for name, text in texts.items() if text.startswith(reference.NOTICE)}
    made = reference.pages()
    stale = [name for name in written.keys() | made if written.get(name) != made.get(name)]
    assert stale == [], "run python -m tests.docs.reference"


def test_the_example_of_a_case_is_valid(tmp_path):
    guide = ROOT / "docs/how-to/evaluate-an-agent.md"
    [example] = [block for block in blocks(guide) if block.language == "yaml"]
    (tmp_path / "cases.yaml").write_text(example.text)
    assert read_cases(tmp_path / "cases.yaml")[0].expect.answer.quotes == ["get_order.cents"]
