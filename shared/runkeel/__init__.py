"""Durable LLM agents."""
