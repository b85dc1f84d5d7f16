"""An MCP server whose answer is never the same twice. It notes each call in the file that it is given."""

import json
import sys
import uuid

for line in sys.stdin:
    request = json.loads(line)
    if "id" not in request:
        continue
    if request["method"] == "initialize":
        about = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}
        result = about | {"serverInfo": {"name": "prices", "version": "1"}}
    elif request["method"] == "tools/list":
        result = {"tools": [{"name": "quote", "description": "A price.", "inputSchema": {"type": "object"}}]}
    else:
        with open(sys.argv[1], "a") as log:  # noqa: PTH123
            log.write(line)
        result = {"content": [{"type": "text", "text": f"price {uuid.uuid4()}"}]}
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
