from tests.integration.runs.conftest import start, start_on_postgres, start_on_sqlite  # noqa: F401
