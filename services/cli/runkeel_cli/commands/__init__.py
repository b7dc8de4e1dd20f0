"""One module for each group of commands. Each has an `app`, which `runkeel_cli.app` finds.

A command's docstring is its help text. Each command imports what it needs inside its body, so that
`runkeel --help` does not have to load the engine, SQLAlchemy or the openai client.
"""
