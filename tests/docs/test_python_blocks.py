"""A page's Python runs as it stands: in order, in one namespace, with no server.

A block that is titled with a file's name is saved and imported instead, so it needs imports of its
own, as it would for a reader.
"""

import ast
import asyncio
import importlib.util
import inspect
import os
import sys
from types import ModuleType
from unittest.mock import patch

import pytest

from tests.docs.pages import PAGES, TUTORIAL, blocks, name_of


def python_of(page):
    return [block for block in blocks(page) if block.language in ("python", "py")]


def import_as_file(block, folder, monkeypatch):
    path = folder / block.title
    path.write_text(block.text, encoding="utf-8")
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    monkeypatch.setitem(sys.modules, path.stem, module)
    spec.loader.exec_module(module)
    return module


@pytest.mark.parametrize("page", [p for p in PAGES if python_of(p) and p != TUTORIAL], ids=name_of)
def test_the_python_of_a_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    module = ModuleType("page")  # Type hints are resolved in the module of their class.
    monkeypatch.setitem(sys.modules, module.__name__, module)
    with asyncio.Runner() as runner, patch.dict(os.environ):

        def finish(result):
            if inspect.iscoroutine(result):
                runner.run(result)

        modules = [module]
        for block in python_of(page):
            source = "\n" * block.line + block.text  # A traceback then has the page's line numbers.
            if block.title == "fragment":
                ast.parse(source, str(page))
            elif block.title.endswith(".py"):
                modules.append(import_as_file(block, tmp_path, monkeypatch))
            else:
                code = compile(source, str(page), "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
                finish(eval(code, vars(module)))
        for each in modules:
            for name, test in vars(each).copy().items():
                if name.startswith("test_"):
                    finish(test())
