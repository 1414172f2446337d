"""Gate the calls of an MCP client. Its server runs in this process."""

import asyncio

from mcp import Client
from mcp.server import MCPServer
from purser import Tracer, traced_session

server = MCPServer("github", log_level="WARNING")


@server.tool()
def create_issue(title: str) -> str:
    return f"created: {title}"


@server.tool()
def delete_repository(name: str) -> str:
    return f"deleted: {name}"


async def main() -> None:
    async with Tracer(agent="triage", approval_timeout=0) as tracer, Client(server) as client:
        session = traced_session(client, tracer, server="github")
        result = await session.call_tool("create_issue", {"title": "Flaky test"})
        print(result.structured_content)
        try:
            await session.call_tool("delete_repository", {"name": "acme/shop"})
        except PermissionError as refusal:
            print(refusal)


asyncio.run(main())
