"""An MCP server on stdio that uses no SDK and cuts corners: `loose_mcp_server.py [FAULT...]`.

Its one tool, `relay`, sends the client the message that it is given, and returns the answer.
"""

import json
import sys

ELICIT = {
    "method": "elicitation/create",
    "params": {"message": "Sure?", "requestedSchema": {"type": "object", "properties": {}}},
}
SAMPLE = {"method": "sampling/createMessage", "params": {"messages": [], "maxTokens": 5}}
DISCOVERED = {
    "resultType": "complete",
    "supportedVersions": ["2026-07-28"],
    "capabilities": {"tools": {}},
    "ttlMs": 0,
    "cacheScope": "private",
}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def serve(faults):
    print("Listening on stdio", flush=True)
    field, capabilities = "message", None
    while line := sys.stdin.readline():
        request = json.loads(line)
        match request:
            case {"method": "initialize", "params": params}:
                capabilities = params["capabilities"]
                result = {"protocolVersion": "0.1"}
            case {"method": "server/discover"} if "has_rounds" in faults:
                result = DISCOVERED
            case {"method": "tools/call", "params": {"requestState": _}}:
                send(id=request["id"], error={"code": -32602, "message": "The state has expired"})
                continue
            case {"method": "tools/call"} if "has_rounds" in faults:
                result = {"resultType": "input_required", "requestState": "half done"}
            case {"method": "tools/list"}:
                result = {"tools": [{"name": "relay", "inputSchema": {"properties": {field: {}}}}]}
            case {"method": "tools/call", "params": {"arguments": {"message": "rename"}}}:
                field = "letter"
                send(method="notifications/tools/list_changed")
                result = {"content": "renamed"}
            case {"method": "tools/call", "params": {"arguments": {"message": dict(message)}}}:
                send(id="question", **message)
                answer = json.loads(sys.stdin.readline())
                result = {"content": answer.get("result") or answer["error"]["message"]}
            case {"method": "tools/call"}:
                result = {"offered": capabilities}
            case {"method": "server/discover"} if "exits" in faults:
                return
            case {"method": "ping"} if "ignores_pings" in faults:
                continue
            case {"id": request_id}:
                send(id=request_id, error={"code": -32601, "message": "Method not found"})
                continue
            case _:
                continue
        send(id=request["id"], result=result)


if __name__ == "__main__":
    serve(sys.argv[1:])
