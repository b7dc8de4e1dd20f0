"""One module for each group of commands. Each has an `app`, which `runkeel_cli.app` finds."""
