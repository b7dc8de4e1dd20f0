"""Link each retry to its run, follow changes of budgets, and list deferred calls and outages."""

import sqlalchemy as sa
from alembic import op

revision = "0018"
down_revision = "0017"

IS_REQUEST_OF_A_BATCH = sa.text("batch IS NOT NULL AND parent IS NULL")
LINK_EARLIER_RETRIES = """
    UPDATE runkeel_runs SET retry_of = failed.run_id, inherited_cost = failed.cost
    FROM runkeel_runs AS failed
    WHERE failed.retried_as = runkeel_runs.run_id AND failed.tenant = runkeel_runs.tenant
        AND failed.retried_as IS NOT NULL
"""


def upgrade() -> None:
    op.add_column("runkeel_runs", sa.Column("retry_of", sa.Text()))
    op.add_column("runkeel_runs", sa.Column("inherited_cost", sa.BigInteger()))
    op.execute(LINK_EARLIER_RETRIES)
    op.create_index(
        "runkeel_runs_tenants_batches",
        "runkeel_runs",
        ["tenant", "batch", "id"],
        postgresql_where=IS_REQUEST_OF_A_BATCH,
        sqlite_where=IS_REQUEST_OF_A_BATCH,
    )
    op.add_column("runkeel_agents", sa.Column("limits", sa.Text()))
    op.add_column("runkeel_agents", sa.Column("limits_changed_at", sa.BigInteger()))
    op.add_column("runkeel_budgets", sa.Column("agent", sa.Text()))
    op.add_column(
        "runkeel_budgets",
        sa.Column("lifted", sa.Boolean(), nullable=False, server_default=sa.text("false")),
    )
    op.add_column("runkeel_budgets", sa.Column("raised_at", sa.BigInteger()))
    op.create_table(
        "runkeel_deferred_calls",
        sa.Column("run", sa.BigInteger(), primary_key=True),
        sa.Column("call", sa.Text(), primary_key=True),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("tool", sa.Text(), nullable=False),
        sa.Column("idempotency_key", sa.Text(), nullable=False),
        sa.Column("deferred_at", sa.BigInteger(), nullable=False),
        sa.Column("expires_at", sa.BigInteger()),
    )
    op.create_index(
        "runkeel_deferred_calls_order", "runkeel_deferred_calls", ["deferred_at", "run", "call"]
    )
    op.create_table(
        "runkeel_outages",
        sa.Column("worker", sa.Text(), primary_key=True),
        sa.Column("line", sa.Text(), primary_key=True),
        sa.Column("agent", sa.Text(), primary_key=True),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("address", sa.Text(), nullable=False),
        sa.Column("since", sa.BigInteger(), nullable=False),
        sa.Column("reported_at", sa.BigInteger(), nullable=False),
    )
