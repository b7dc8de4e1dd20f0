"""Only `runkeel.store.dialects` knows which database it is talking to."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
STORE = ROOT / "shared" / "runkeel" / "store"
EXAMPLES = ROOT / "services" / "examples"  # Their tools have databases of their own.

# The drivers, SQLAlchemy's own dialects, and the two databases' halves of our package.
MODULES = (
    "asyncpg",
    "sqlite3",
    "aiosqlite",
    "sqlalchemy.dialects",
    "runkeel.store.dialects.postgres",
    "runkeel.store.dialects.sqlite",
)
# The ways to ask SQLAlchemy which database it has, and to send it SQL as a driver spells it.
ATTRIBUTES = {"dialect", "drivername", "get_backend_name", "get_dialect", "exec_driver_sql"}


def signs_of_a_dialect(source, attributes=ATTRIBUTES):
    """Return the imports and attributes in some code that tie it to one database."""
    imported, used = set(), set()
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Import():
                imported |= {alias.name for alias in node.names}
            case ast.ImportFrom():
                imported |= {f"{node.module}.{alias.name}" for alias in node.names}
            case ast.Attribute():
                used.add(node.attr)
    return {name for name in imported if name.startswith(MODULES)} | (used & attributes)


def files_with_signs(paths, attributes):
    found = {
        str(path.relative_to(ROOT)): signs_of_a_dialect(path.read_text(), attributes)
        for path in paths
    }
    assert found
    return {path: signs for path, signs in found.items() if signs}


@pytest.mark.parametrize(
    "source",
    [
        "import sqlite3",
        "from sqlalchemy.dialects import postgresql",
        "from runkeel.store.dialects import sqlite",
        "connection.dialect.name == 'sqlite'",
    ],
)
def test_code_that_is_tied_to_one_database_is_recognised(source):
    assert signs_of_a_dialect(source)


def test_no_code_outside_the_dialects_names_a_driver_or_asks_for_the_dialect():
    exempt = {STORE / "dialects", EXAMPLES}
    product = [*ROOT.glob("shared/**/*.py"), *ROOT.glob("services/**/*.py")]
    outside = [path for path in product if exempt.isdisjoint(path.parents)]
    assert files_with_signs(outside, ATTRIBUTES) == {}


def test_the_store_does_not_choose_its_statements_by_whether_the_database_is_a_file():
    # `Database` passes the fact on, for embedded mode and the like.
    modules = [path for path in STORE.glob("*.py") if path.name != "database.py"]
    assert files_with_signs(modules, {"is_local_file"}) == {}
