"""Case files as people save them, and as they get them wrong."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runkeel import RunkeelError
from runkeel.core.jsontext import digest
from runkeel.evaluation.case_files import read_cases
from runkeel.evaluation.documents import MAX_BYTES, as_yaml, read_document

CASES = [
    {"name": "café", "input": "one\ntwo\n", "expect": {"calls": ["get"]}},
    {"name": "second", "input": {"n": 1}, "expect": {}},
]
TEXTS = {
    "yaml": "- name: café\n  input: |\n    one\n    two\n  expect:\n    calls: get\n\n"
    "# A comment\n- name: second\n  input: {n: 1}\n  expect: {}\n",
    "json": json.dumps({"cases": CASES}, indent="\t", ensure_ascii=False),
    "jsonl": "\n\n".join(json.dumps(case, ensure_ascii=False) for case in CASES) + "\n",
}


def read_saved(tmp_path, content, name="cases.yaml"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_cases(tmp_path / name)


@pytest.mark.parametrize("form", TEXTS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, form, encoding, newline):
    saved = TEXTS[form].replace("\n", newline).encode(encoding)
    first, second = read_saved(tmp_path, saved, f"cases.{form.upper()}")
    assert (first.name, first.input, first.expect.calls[0].tool) == ("café", "one\ntwo\n", "get")
    assert second.input == {"n": 1}


def test_what_looks_like_text_stays_text(tmp_path):
    text = "- {name: 1, input: x, expect: {}, answers: [no, 007, 2030-01-31, 12:30, 3, 1.5, true]}"
    [case] = read_saved(tmp_path, text)
    assert (case.name, case.answers) == ("1", ["no", "007", "2030-01-31", "12:30", 3, 1.5, True])


def test_cases_may_share_parts_and_an_agent(tmp_path):
    text = "agent: shop\ncases:\n- &a {name: a, input: x, expect: {}}\n- {<<: *a, name: b}"
    assert [(c.name, c.agent, c.input) for c in read_saved(tmp_path, text)] == [
        ("a", "shop", "x"),
        ("b", "shop", "x"),
    ]


EXPLODING_ALIASES = "a0: &a0 [x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 99}x]\n" for n in range(4)
)


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ("- {name: a, input: x, expect: {cals: []}}", r"case 1 \('a'\): expect.cals: unknown"),
        ("- {name: a, expect: {}}", r"case 1 \('a'\): input: required"),
        ("- {name: a, input: , expect: {}}", r"case 1 \('a'\): input: required"),
        ("- {name: a, input: x, expect: {answer: {matches: (}}}", "matches.0: is not a regular"),
        ("- {name: a, input: x, expect: {error: refused}}", "error needs status: failed"),
        ("- {name: a, input: x, expect: {}, approvals: {t: yes}}", "approvals.t.0.verdict"),
        ("- &a {name: a, input: x, expect: {}}\n- *a", "case 'a': name: 2 cases have it"),
        ("- just text", "case 1: must have a name"),
        ("- name: a\n  input: x\n  input: y", "line 3: the key 'input' appears twice"),
        ("- name: a\n\tinput: x", "line 2: found character"),
        ("- input: !!python/name:os.getcwd", "line 1: the tag .* is not allowed"),
        ("agnet: a\ncases: []", "agnet: unknown field"),
        ("# Nothing yet", "has no cases"),
        ("- name: a\n  input: café".encode("cp1252"), "line 2: not UTF-8"),
        ("[" * 70 + "]" * 70, "nested more than 64"),
        ("- " * 5000, "nested more than 64"),
        ("&a [*a]", "nested more than 64"),
        (EXPLODING_ALIASES, "more than 1,000,000 values"),
        (b" " * (MAX_BYTES + 1), "is over 32 MiB"),
    ],
    ids=lambda value: ascii(value[:24]),
)
def test_a_mistake_is_named_by_its_place(tmp_path, content, problem):
    with pytest.raises(RunkeelError, match=f"cases.yaml.*{problem}"):
        read_saved(tmp_path, content)


def test_a_broken_line_of_json_lines_is_named(tmp_path):
    with pytest.raises(RunkeelError, match=r"cases\.jsonl: line 4: "):
        read_saved(tmp_path, TEXTS["jsonl"] + "{oops\n", "cases.jsonl")


VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text()
    | st.sampled_from(["no", "007", "1e3", "1.0", "~", "<<", "2030-01-31", "\x1b[2J", "\ud800"]),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(), inner, max_size=4),
)


@settings(derandomize=True, database=None, deadline=None, max_examples=100)
@given(value=VALUES)
def test_an_exported_value_reads_back_as_it_was(tmp_path_factory, value):
    path = tmp_path_factory.getbasetemp() / "exported.yaml"
    path.write_text(as_yaml([value]), encoding="utf-8")
    assert digest(read_document(path)) == digest([value])
