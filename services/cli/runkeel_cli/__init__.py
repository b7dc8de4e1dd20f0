"""The runkeel command."""
