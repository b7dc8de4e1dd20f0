"""The background tasks of a worker."""
