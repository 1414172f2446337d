"""A whole harness. It takes each decision from the log, so a crash is no special case."""

import asyncio
import json
from collections.abc import AsyncIterator
from typing import Any

from openai import AsyncOpenAI
from purser.harness import Event, EventStream, LifecycleEvent, SessionContext, ToolRegistry


class Tiny:
    name = "tiny"
    version = "0.1.0"
    compatibility = "purser-harness@^0.1"

    async def step(
        self, ctx: SessionContext, events: EventStream, tools: ToolRegistry
    ) -> AsyncIterator[Event]:
        while True:
            log = await events.all()
            last = [
                e for e in log if e.type in ("user.message", "assistant.message", "pause_turn")
            ][-1]
            if last.payload.get("stop_reason") == "end_turn":
                return
            if last.payload.get("stop_reason") == "max_tokens":
                yield Event(
                    type="pause_turn", payload={"reason": "max_tokens", "can_continue": True}
                )
                return
            # A call that has run already only gets its result again.
            await asyncio.gather(
                *(tools.execute(c["name"], c["input"], c["id"]) for c in calls(last))
            )
            async for event in ask(ctx, await events.all(), tools):
                yield event

    async def on_lifecycle(self, ctx: SessionContext, event: LifecycleEvent) -> None:
        pass


def calls(event: Event) -> list[dict[str, Any]]:
    return [block for block in event.payload.get("content", []) if block["type"] == "tool_use"]


def conversation(system: str, log: list[Event]) -> list[Any]:
    results = {e.payload["tool_use_id"]: e.text for e in log if e.type == "tool_result"}
    messages: list[Any] = [{"role": "system", "content": system}] if system else []
    for event in log:
        if event.type == "user.message":
            messages.append({"role": "user", "content": event.text})
        elif event.type == "pause_turn":
            messages.append({"role": "user", "content": "You were cut off. Go on."})
        elif event.type == "assistant.message":
            messages.append(reply := dict[str, Any](role="assistant", content=event.text))
            for call in calls(event):
                function = {"name": call["name"], "arguments": json.dumps(call["input"])}
                made = {"id": call["id"], "type": "function", "function": function}
                reply.setdefault("tool_calls", []).append(made)
                messages.append(
                    {"role": "tool", "tool_call_id": call["id"], "content": results[call["id"]]}
                )
    return messages


async def ask(ctx: SessionContext, log: list[Event], tools: ToolRegistry) -> AsyncIterator[Event]:
    agent = ctx.agent_config
    request: dict[str, Any] = {"model": agent.model.id, "messages": conversation(agent.system, log)}
    for tool in tools.list():
        function = {"name": tool.name, "description": tool.description, "parameters": tool.schema}
        request.setdefault("tools", []).append({"type": "function", "function": function})

    async with (
        AsyncOpenAI(base_url=agent.model.base_url) as client,
        client.chat.completions.stream(**request) as stream,
    ):
        async for piece in stream:
            if piece.type == "content.delta":
                delta = {"type": "text_delta", "text": piece.delta}
                yield Event(type="assistant.delta", payload={"index": 0, "delta": delta})
        [choice] = stream.current_completion_snapshot.choices

    content: list[dict[str, Any]] = [{"type": "text", "text": choice.message.content or ""}]
    for call in choice.message.tool_calls or []:
        input = json.loads(call.function.arguments or "{}")
        content.append(
            {"type": "tool_use", "id": call.id, "name": call.function.name, "input": input}
        )
    stop = "max_tokens" if choice.finish_reason == "length" else "end_turn"
    payload = {"content": content, "stop_reason": "tool_use" if len(content) > 1 else stop}
    yield Event(type="assistant.message", payload=payload)
