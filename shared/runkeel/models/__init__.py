"""Model calls through the openai client.

Start at `endpoint.py`. An `Endpoint` encodes a prompt with one of the two APIs (`chat.py` and
`responses.py`), posts it to its `Server`, and reads the answer as a `Reply` or a `ModelError`.
"""
