"""A page's Python runs as it stands: in order, in one namespace, with no server."""

import ast
import asyncio
import inspect
import os
import sys
from types import ModuleType
from unittest.mock import patch

import pytest

from tests.docs.pages import PAGES, TUTORIAL, blocks, name_of


def python_of(page):
    return [block for block in blocks(page) if block.language in ("python", "py")]


@pytest.mark.parametrize("page", [p for p in PAGES if python_of(p) and p != TUTORIAL], ids=name_of)
def test_the_python_of_a_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    module = ModuleType("page")  # Type hints are resolved in the module of their class.
    monkeypatch.setitem(sys.modules, module.__name__, module)
    with asyncio.Runner() as runner, patch.dict(os.environ):

        def finish(result):
            if inspect.iscoroutine(result):
                runner.run(result)

        for block in python_of(page):
            source = "\n" * block.line + block.text  # A traceback then has the page's line numbers.
            if block.title == "fragment":
                ast.parse(source, str(page))
            else:
                code = compile(source, str(page), "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
                finish(eval(code, vars(module)))
        for name, test in vars(module).copy().items():
            if name.startswith("test_"):
                finish(test())
