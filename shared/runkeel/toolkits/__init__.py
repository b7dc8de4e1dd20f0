"""Ready-made tools: MCP servers, HTTP endpoints, a Python sandbox and a run's files."""

from runkeel.toolkits.http import HTTP
from runkeel.toolkits.mcp import MCP
from runkeel.toolkits.sandbox import Sandbox
from runkeel.toolkits.workspace import Workspace

__all__ = ["HTTP", "MCP", "Sandbox", "Workspace"]
