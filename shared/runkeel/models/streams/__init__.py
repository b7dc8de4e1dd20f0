"""Model calls whose reply comes as a stream of server-sent events.

Start at `reader.py`. It has the chunks put together (`chat.py` and `responses.py`) into the body
that an unstreamed call would have got, which is then read like any other. On the way, the text that
may be shown (`text_filter.py`) goes to a listener. Nothing that is stored depends on that text.
"""
