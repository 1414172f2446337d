"""Print a Quill session as specs for `purser seal`."""

import json
import sys
from typing import Any


def spec(row: dict[str, Any]) -> dict[str, Any] | None:
    base = {"key": row["id"], "timestamp": row["at"]}
    match row["event"]:
        case "ask":
            return base | {"kind": "prompt", "prompt": row["text"]}
        case "say":
            return base | {"kind": "reply", "response": row["text"], "usage": row["tokens"]}
        case "run":
            return base | {"kind": "call", "tool": "shell", "arguments": {"command": row["text"]}}
        case "ran":
            return base | {"kind": "result", "result": row["text"], "success": row["exit"] == 0}
    return None


for line in sys.stdin.buffer:
    # A line with no end is still being written.
    if line.endswith(b"\n") and (found := spec(json.loads(line))):
        print(json.dumps(found))
