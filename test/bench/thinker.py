"""The harness that turns.go has in Go: it yields as many thoughts as its agent asks for."""

from collections.abc import AsyncIterator

from purser.harness import COMPATIBILITY, Event, EventStream, SessionContext, ToolRegistry


class Thinker:
    name, version, compatibility = "thinker", "1", COMPATIBILITY

    async def step(
        self, ctx: SessionContext, events: EventStream, tools: ToolRegistry
    ) -> AsyncIterator[Event]:
        for i in range(int(ctx.agent_config.metadata["events"])):
            thought = {"content": f"{i:08}" + "let me see, " * 16}
            yield Event(type="assistant.thinking", payload=thought)
