"""Gates the tool calls of an MCP client."""

import re
from typing import Any, TypeVar, cast

from purser._tracer import Tracer

__all__ = ["traced_session"]

S = TypeVar("S")


def traced_session(session: S, tracer: Tracer, server: str = "server") -> S:
    """Return `session` with its `call_tool` gated and recorded as `mcp__<server>__<tool>`.

    A refused call raises `Refused` and never reaches the server. A result that reports an error is
    returned as it is, and recorded as failed. It takes a `ClientSession` or a `Client`.
    """
    if not callable(getattr(session, "call_tool", None)):
        raise TypeError(f"{type(session).__name__} has no call_tool, so it is no MCP session")
    return cast(S, _Session(session, tracer, server))


def _clean(name: str) -> str:
    """As coding agents and `purser mcp` spell it, so that one rule serves for all."""
    return re.sub(r"[^\w-]+", "_", name)


def _clean_server(name: str) -> str:
    """With single underscores, since two end the server's part of a tool's name."""
    return re.sub("_+", "_", _clean(name)).strip("_") or "server"


class _Session:
    def __init__(self, session: Any, tracer: Tracer, server: str) -> None:
        self.__session, self.__tracer, self.__server = session, tracer, _clean_server(server)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_Session__session"), name)

    async def __aenter__(self) -> "_Session":
        await self.__session.__aenter__()
        return self

    async def __aexit__(self, *error: Any) -> Any:
        return await self.__session.__aexit__(*error)

    async def call_tool(self, name: str, arguments: Any = None, *args: Any, **kwargs: Any) -> Any:
        async with self.__tracer.tool(f"mcp__{self.__server}__{_clean(name)}", arguments) as call:
            result = await self.__session.call_tool(name, arguments, *args, **kwargs)
            sent = result
            if hasattr(result, "model_dump"):
                sent = result.model_dump(by_alias=True, exclude_none=True)
            failed = isinstance(sent, dict) and sent.get("isError")
            (call.fail if failed else call.result)(sent)
        return result
