"""Lets `python -m runkeel_cli` stand for the `runkeel` command."""

from runkeel_cli.app import main

main()
