"""The seeded form of the state machine. `make promises` is the long one."""

from tests.promises.machine import Search, explore


def test_generated_histories_keep_the_promises_on_sqlite():
    explore(Search(histories=24, seed=1))


def test_generated_histories_keep_the_promises_on_postgres(postgres):
    explore(Search(histories=16, seed=2, postgres=postgres.url))
