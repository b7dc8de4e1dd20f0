"""The brokers that carry commands to workers and events away from them.

`base` says what a broker must do, `adapter` has what the four real ones share, and `registry`
chooses one by its URL. docs/explanation/architecture.md lists each place where FastStream is
bypassed, and why.
"""
