"""Defaults that the worker, the client and the command line must agree on."""

DATABASE_URL = "sqlite:///runkeel.db"
NAMESPACE = "runkeel"
VERSION_GRACE_SECONDS = 60
