"""What a step is given: the log to read, and the one way to an effect."""

import asyncio
import builtins
import contextvars
import inspect
from collections.abc import AsyncIterator, Callable, Mapping
from typing import Any, Protocol, runtime_checkable

from purser._errors import PurserError
from purser._json import Json, describe, encode, plain
from purser.harness._threads import in_thread
from purser.harness._types import (
    Event,
    LifecycleEvent,
    SessionContext,
    ToolDescriptor,
    ToolResult,
    read_event,
    read_result,
    text_result,
)
from purser.harness._wire import HELD, OVER, Wire

# In characters. At six bytes each they fit in a message, and the runtime keeps a tenth.
_MAX_RESULT = 2_000_000


class Held(BaseException):
    """A call waits for a person. Let this end the step: another follows once there is an answer.

    Like a cancellation it is no `Exception`, so that it is not taken for the tool's failure.
    """


class Retry(Exception):
    """A failure that may pass. The runtime waits, for at least `after` seconds, and steps again."""

    def __init__(self, message: str, after: float = 0) -> None:
        super().__init__(message)
        self.after = after


def result_of(answer: Json) -> Json:
    if not (error := answer.get("error")):
        result: Json = answer["result"]
        return result
    if error["code"] == HELD:
        raise Held(error["message"])
    if error["code"] == OVER:
        raise asyncio.CancelledError(error["message"])
    raise PurserError(error["message"])


class EventStream:
    """The session's log as it is now, with all that the step has yielded but the newest deltas."""

    def __init__(self) -> None:
        self._log: list[Json | Event] = []  # most are never read, and stay as they came

    def _update(self, start: int, events: list[Json]) -> None:
        self._log[start:] = events

    def _at(self, seq: int) -> Event:
        event = self._log[seq]
        if not isinstance(event, Event):
            event = self._log[seq] = read_event(event)
        return event

    async def all(self) -> list[Event]:
        return await self.since(0)

    async def since(self, seq: int) -> list[Event]:
        """The events from `seq` on, that one included."""
        return [self._at(at) for at in range(max(seq, 0), len(self._log))]

    async def latest(self, type: str | None = None) -> Event | None:
        for seq in reversed(range(len(self._log))):
            if type in (None, (event := self._at(seq)).type):
                return event
        return None

    async def count(self) -> int:
        return len(self._log)


class ToolRegistry:
    """The tools that the agent may use, for one step."""

    def __init__(self, wire: Wire, tools: list[Json]) -> None:
        self._wire = wire
        self._tools = {tool["name"]: ToolDescriptor._read(tool) for tool in tools}
        self._open: dict[asyncio.Future[Json], _Own | None] = {}
        self._over = False

    def list(self) -> builtins.list[ToolDescriptor]:
        return [*self._tools.values()]

    def get(self, name: str) -> ToolDescriptor:
        if name not in self._tools:
            raise KeyError(f"there is no tool named {name!r}")
        return self._tools[name]

    async def execute(
        self,
        name: str,
        input: Mapping[str, Any],
        tool_use_id: str,
        *,
        func: Callable[[], Any] | None = None,
    ) -> ToolResult:
        """Gate, seal and run a call, and return its result as it was sealed: redacted and cut.

        An id that has a result gets that result, and nothing runs. `func` is a tool of the
        harness's own, plain or async, and runs outside the sandbox. It returns text, a
        `ToolResult` or a value to be written as JSON; an exception is a failed call.
        """
        if self._over:
            raise asyncio.CancelledError("the step is over")
        call = {"tool_use_id": tool_use_id, "name": name, "input": input, "own": func is not None}
        answer = self._wire.request("execute", call)
        self._open[answer] = None if func is None else _Own(tool_use_id, func)
        answer.add_done_callback(self._open.pop)
        # Only the runtime may stop a call halfway.
        return read_result(result_of(await asyncio.shield(answer)))

    def _own(self, tool_use_id: str) -> "_Own":
        for own in self._open.values():
            if own and own.id == tool_use_id:
                return own
        raise PurserError(f"no function waits under the id {tool_use_id!r}")

    async def _settle(self) -> None:
        if self._open:
            await asyncio.wait(self._open)


class _Own:
    """A harness's function, which waits for the gate."""

    def __init__(self, id: str, func: Callable[[], Any]) -> None:
        self.id, self._func = id, func
        self._context = contextvars.copy_context()  # frameworks keep their run in it

    async def invoke(self) -> Json:
        try:
            value = await self._context.run(asyncio.ensure_future, self._call())
        except Held:
            value = text_result("It stopped at a call that was held for a person.", "unknown")
        except asyncio.CancelledError:
            value = text_result("The call was cancelled while it ran.", "cancelled")
        except BaseException as error:
            value = text_result(describe(error), "unknown")
        if not isinstance(value, ToolResult):
            value = text_result(value if isinstance(value, str) else encode(plain(value)).decode())
        text = "\n".join(block.text for block in value.content)
        if len(text) > _MAX_RESULT:
            text = f"{text[:_MAX_RESULT]}\n[cut from {len(text):,} characters]"
        content = [{"type": "text", "text": text}]
        return {"content": content, "is_error": value.is_error, "error_code": value.error_code}

    async def _call(self) -> Any:
        if inspect.iscoroutinefunction(self._func):
            return await self._func()
        running = in_thread(self._func)
        try:
            value = await asyncio.shield(running)
        except asyncio.CancelledError:  # a thread cannot be stopped: it ends, or the process does
            value = await running
        return await value if inspect.isawaitable(value) else value


@runtime_checkable
class HarnessAdapter(Protocol):
    """An agent's loop. One object serves many sessions, one step at a time.

    It may also have `async def check(self, agent: AgentConfig)`, which raises if a session of
    that agent could not run, and `unsupported`, the reasons for which it skips scenarios of the
    conformance suite, by their names.
    """

    name: str
    version: str
    compatibility: str

    def step(
        self, ctx: SessionContext, events: EventStream, tools: ToolRegistry
    ) -> AsyncIterator[Event]:
        """Carry the turn on from where the log ends. An interrupt raises `CancelledError`."""

    async def on_lifecycle(self, ctx: SessionContext, event: LifecycleEvent) -> None: ...
