import asyncio

import pytest
from mcp import Client
from mcp.server import MCPServer

from purser import traced_session


@pytest.mark.parametrize("part", ["client", "session"])
def test_a_denied_call_never_reaches_the_server(part, books, tracer):
    server, reached = MCPServer("notes"), []

    @server.tool(name="add.note")
    def add(text: str) -> str:
        reached.append(text)
        if not text:
            raise ValueError("empty")
        return "added"

    async def main():
        async with Client(server) as client:
            inner = client if part == "client" else client.session
            session = traced_session(inner, tracer, server="@my__own notes")
            assert [tool.name for tool in (await session.list_tools()).tools] == ["add.note"]
            assert (await session.call_tool("add.note", {"text": "a"})).content[0].text == "added"
            assert (await session.call_tool("add.note", arguments={"text": ""})).is_error
            with pytest.raises(PermissionError, match="no-secret"):
                await session.call_tool("add.note", {"text": "forbidden"})

    asyncio.run(main())
    assert reached == ["a", ""]
    assert books.statuses() == ["success", "failure", "blocked"]
    tool, _, _, result = books.calls()[0]
    assert (tool, result["content"][0]["text"]) == ("mcp__my_own_notes__add_note", "added")
