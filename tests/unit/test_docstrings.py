"""Every module and class in the source says what it is."""

import ast

from tests.support.workers import ROOT

SOURCE_FILES = sorted(
    path
    for folder in ("shared", "services", "migrations")
    for path in ROOT.glob(f"{folder}/**/*.py")
)


def lacking_a_docstring(source: str) -> list[str]:
    """Return `module` and the names of the classes, nested ones too, that have no docstring."""
    module = ast.parse(source)
    lacking = [] if ast.get_docstring(module) else ["module"]
    for node in ast.walk(module):
        if isinstance(node, ast.ClassDef) and not ast.get_docstring(node):
            lacking.append(node.name)
    return lacking


def test_every_module_and_class_has_a_docstring():
    assert SOURCE_FILES
    lacking = [
        f"{path.relative_to(ROOT)}: {name}"
        for path in SOURCE_FILES
        for name in lacking_a_docstring(path.read_text(encoding="utf-8"))
    ]
    assert not lacking, "\n".join(lacking)


def test_a_missing_docstring_is_found_wherever_it_is_missing():
    source = (
        'class Outer:\n    """Has one."""\n\n    def method(self):\n        class _Inner: ...\n'
    )
    assert lacking_a_docstring(source) == ["module", "_Inner"]
