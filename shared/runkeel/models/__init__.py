"""Model calls through the openai client."""
