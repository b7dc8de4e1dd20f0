"""Each package that the product imports is one that it asks for."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parents[2]
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
PACKAGES = [
    ROOT / path for path in PYPROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
]


def distribution_name(requirement):
    return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")


def imported_modules():
    for package in PACKAGES:
        for path in package.rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, ast.Import):
                    yield from (alias.name.partition(".")[0] for alias in node.names)
                elif isinstance(node, ast.ImportFrom) and node.level == 0:
                    yield node.module.partition(".")[0]


def test_every_imported_package_is_declared():
    project = PYPROJECT["project"]
    declared = {
        distribution_name(requirement)
        for requirements in (project["dependencies"], *project["optional-dependencies"].values())
        for requirement in requirements
    }
    ours = {package.name for package in PACKAGES}
    standard = sys.stdlib_module_names | {"annotationlib"}  # That one came with Python 3.14.
    third_party = set(imported_modules()) - ours - standard
    providers = packages_distributions()
    # A module's own name counts too: pydantic-monty leaves its module to a package that it pins.
    undeclared = {
        module
        for module in third_party
        if declared.isdisjoint(map(distribution_name, [module, *providers.get(module, ())]))
    }
    assert "openai" in third_party
    assert undeclared == set()
