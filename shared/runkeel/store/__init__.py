"""The record of every run, in PostgreSQL or SQLite.

`tables` declares the schema, `rows` what is read from it and `writes` what is handed in. Each other
module holds the statements about one subject, as functions that take a connection, so that the
caller decides what shares a transaction. `database` hands out the connections, and `dialects` holds
all that differs between the two databases.

A run has two identifiers. `run_id` is the name that its caller chose, which is unique within a
tenant. An integer called `run` or `id` is the number of its row in `runkeel_runs`.
"""
