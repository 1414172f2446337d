"""Harnesses that need no framework."""

import asyncio
import ctypes
import os
import sys
from pathlib import Path

import effects

from purser.harness import Event, Retry, TextBlock, ToolResult

print("a module's greeting", end="")


def answer(text):
    payload = {"content": [TextBlock(text=text)], "stop_reason": "end_turn"}
    return Event(type="assistant.message", payload=payload)


class Loop:
    """The prompt names the method that takes the turn."""

    name, version, compatibility = "loop", "1.2.3", "purser-harness@^0.1"

    async def step(self, ctx, events, tools):
        return getattr(self, (await events.latest("user.message")).text)(ctx, events, tools)

    def on_lifecycle(self, ctx, event):
        effects.note(event)

    async def noisy(self, ctx, events, tools):
        sys.__stdout__.write("}{\n")
        os.write(1, b"\xff\n")
        ctypes.CDLL(None).puts(b"from C")
        ctypes.CDLL(None).fflush(None)
        yield answer(f"stdin had {sys.stdin.read()!r}, and \ud800")

    async def reading(self, ctx, events, tools):
        before = await events.count()
        yield Event(type="assistant.thinking", payload={"content": "hm"}, metadata={"n": 1})
        [own] = await events.since(before)
        assert own is await events.latest() is (await events.all())[own.seq]
        assert (own.text, own.metadata, own.session_id) == ("hm", {"n": 1}, ctx.session_id)
        assert own.created_at.utcoffset().total_seconds() == 0
        assert await events.latest(type="artifact") is None
        assert tools.get("file_read").schema["required"] == ["path"]
        yield Event(type="artifact", payload={"name": "bytes", "data": b"\0\1"})
        yield answer((await tools.execute("absent", {}, "a")).error_code)

    async def own(self, ctx, events, tools):
        async def later():
            return {"n": 1}

        funcs = {
            "plain": lambda: effects.note("plain"),
            "async": later,
            "awaitable": lambda: later(),
            "failed": lambda: ToolResult(content=[TextBlock(text="no")], is_error=True),
            "exit": lambda: sys.exit(3),
            "huge": lambda: "\0" * 20_000_000,
            "forbidden": lambda: effects.note("forbidden"),
            "risky": lambda: effects.note("risky"),
        }
        for _ in range(2):
            await asyncio.gather(
                *(tools.execute("f", {"x": k}, k, func=f) for k, f in funcs.items())
            )
        yield answer("done")

    async def endless(self, ctx, events, tools):
        try:
            while True:
                yield Event(type="assistant.thinking", payload={"content": "hm"})
        except asyncio.CancelledError:
            effects.note("cancelled")
            raise

    async def flaky(self, ctx, events, tools):
        if not Path("tried").exists():
            Path("tried").touch()
            raise Retry("busy")
        yield answer("at last")

    async def raising(self, ctx, events, tools):
        yield {}["key"]

    async def untyped(self, ctx, events, tools):
        yield {"type": "assistant.message"}

    async def oversized(self, ctx, events, tools):
        yield answer("x" * 17_000_000)


loop = Loop()
