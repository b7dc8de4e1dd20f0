"""The partner vendor: an MCP server on stdio, which the `gifts` agent's worker starts."""

from mcp.server import MCPServer
from pydantic import TypeAdapter

from runkeel_examples.gifts_catalogue import PARTNER, Gift, search

server = MCPServer("partner", log_level="WARNING")


@server.tool(structured_output=False)
def search_catalogue(interests: list[str], budget_usd: float) -> str:
    """The gifts within a budget that match any of the interests, as a JSON list."""
    return TypeAdapter(list[Gift]).dump_json(search(PARTNER, interests, budget_usd)).decode()


if __name__ == "__main__":
    server.run()
