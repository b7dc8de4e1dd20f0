"""The example agents and the demo."""
