"""Gate and record what an agent does.

    with Tracer(agent="my-agent") as tracer:

        @traced(tracer, name="Bash")
        def shell(command: str) -> str: ...

The policy, redaction and signing are the `purser` binary's. This package talks to the server
that PURSER_SERVER names, or starts one that ends with the program.
"""

from purser._actions import Statement, received, seal
from purser._call import Hold, ToolCall
from purser._errors import PurserError, Refused, Unavailable
from purser._tracer import Tracer
from purser.adapters import traced
from purser.adapters._clients import init, shutdown
from purser.adapters.mcp import traced_session
from purser.adapters.onchain import guarded_tx

__all__ = [
    "Hold",
    "PurserError",
    "Refused",
    "Statement",
    "ToolCall",
    "Tracer",
    "Unavailable",
    "guarded_tx",
    "init",
    "received",
    "seal",
    "shutdown",
    "traced",
    "traced_session",
]
