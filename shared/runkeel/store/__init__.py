"""The record of every run, in PostgreSQL or SQLite."""
