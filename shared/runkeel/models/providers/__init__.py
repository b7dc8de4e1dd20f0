"""All that is particular to one provider, server or family of models, kept as data.

`needs.py` says what each wants in a request, `phrases.py` how each words a failure, and `markup.py`
how open models write reasoning and tool calls. No other module goes by a host or a model's name,
apart from the look-up of prices.
"""
