"""The child's side of the harness protocol."""

import asyncio
import inspect
import traceback
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, BinaryIO

from purser._errors import PurserError
from purser._json import Json
from purser.harness import _registry
from purser.harness._session import (
    EventStream,
    HarnessAdapter,
    Held,
    Retry,
    ToolRegistry,
    result_of,
)
from purser.harness._types import Event, read_agent, read_session
from purser.harness._wire import FAILED, HELD, NO_HARNESS, NO_METHOD, OVER, RETRY, Wire


class _BadName(PurserError):
    """None of the user's code has run, so a traceback would tell them nothing."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


def _find(name: str) -> HarnessAdapter:
    found = [name] if ":" in name else [s for n, s in _registry.sources() if n == name]
    if not found:
        raise _BadName(NO_HARNESS, f"no entry point of the group {_registry.GROUP} is named {name}")
    if len(found) > 1:
        raise _BadName(FAILED, _registry.taken_twice(name, found))
    return _registry.load(found[0])


def info(adapter: HarnessAdapter) -> Json:
    return {"version": adapter.version, "compatibility": adapter.compatibility}


def _leaves(error: BaseException) -> list[BaseException]:
    """A task group wraps what its tasks raise."""
    inner = getattr(error, "exceptions", None)
    return (
        [leaf for e in inner for leaf in _leaves(e)] if inner and type(inner) is tuple else [error]
    )


def _error(raised: BaseException) -> Json:
    leaves = _leaves(raised)
    error = next((leaf for leaf in leaves if not isinstance(leaf, Held)), leaves[0])
    message = _registry.reason(error)[:20_000]
    if isinstance(error, Held):
        return {"code": HELD, "message": message}
    if isinstance(error, asyncio.CancelledError):
        return {"code": OVER, "message": message}
    if isinstance(error, Retry):
        data = {"retry_after_ms": int(error.after * 1000)}
        return {"code": RETRY, "message": str(error)[:20_000], "data": data}
    if isinstance(error, _BadName):
        return {"code": error.code, "message": message}
    trace = "".join(traceback.format_exception(raised))[-16_000:]
    return {"code": FAILED, "message": message, "data": {"trace": trace}}


class _Server:
    def __init__(self, wire: Wire, found: HarnessAdapter | BaseException) -> None:
        self._wire, self._found = wire, found
        self._events = EventStream()
        self._tools = ToolRegistry(wire, [])
        self._tasks: dict[Any, asyncio.Task[None]] = {}
        self._methods: dict[str, Callable[[Json], Awaitable[Json | None]]] = {
            "initialize": self._initialize,
            "check": self._check,
            "lifecycle": self._lifecycle,
            "step": self._step,
            "invoke": lambda params: self._tools._own(params["tool_use_id"]).invoke(),
        }

    @property
    def _adapter(self) -> HarnessAdapter:
        if isinstance(self._found, BaseException):
            raise self._found
        return self._found

    def handle(self, message: Json) -> None:
        method, params = message["method"], message.get("params") or {}
        if method == "log":
            if (
                params["from"] == 0 and self._tools._over
            ):  # a view that was kept stays its session's
                self._events = EventStream()
            self._events._update(params["from"], params["events"] or [])
        elif method == "cancel":
            if task := self._tasks.get(params["id"]):
                # Later, as a task that is cancelled before it starts would never answer.
                asyncio.get_running_loop().call_soon(task.cancel)
        elif "id" in message and method in self._methods:
            answering = self._answer(message["id"], method, params)
            self._tasks[message["id"]] = asyncio.ensure_future(answering)
        elif "id" in message:
            error = {"code": NO_METHOD, "message": f"there is no method {method}"}
            self._wire.send(id=message["id"], error=error)

    async def _answer(self, id: Any, method: str, params: Json) -> None:
        try:
            self._wire.send(id=id, result=await self._methods[method](params) or {})
        except BaseException as error:
            self._wire.send(id=id, error=_error(error))
        finally:
            del self._tasks[id]

    async def _initialize(self, params: Json) -> Json:
        unsupported = getattr(self._adapter, "unsupported", None)
        return {"name": self._adapter.name, **info(self._adapter), "unsupported": unsupported}

    async def _hook(self, name: str, *args: Any) -> None:
        if (hook := getattr(self._adapter, name, None)) and inspect.isawaitable(r := hook(*args)):
            await r

    async def _check(self, params: Json) -> None:
        await self._hook("check", read_agent(params["agent"]))

    async def _lifecycle(self, params: Json) -> None:
        await self._hook("on_lifecycle", read_session(params["session"]), params["change"])

    async def _step(self, params: Json) -> None:
        tools = self._tools = ToolRegistry(self._wire, params.get("tools") or [])
        events: Any = self._adapter.step(read_session(params["session"]), self._events, tools)
        try:
            if inspect.isawaitable(events):  # it returns its iterator, and is none itself
                events = await events
            if not hasattr(events, "__aiter__"):
                raise PurserError("step() must be an `async def` that yields events")
            await self._drain(events)
        except BaseException as error:
            if _error(error)["code"] in (HELD, RETRY):  # another step needs their results
                await tools._settle()
            raise
        finally:
            tools._over = True

    async def _drain(self, events: Any) -> None:
        deltas = 0
        try:
            async for event in events:
                if not isinstance(event, Event):
                    raise PurserError(f"step() yielded a {type(event).__name__}, not an Event")
                params = {"type": event.type, "payload": event.payload}
                if event.parent_id or event.metadata:
                    params |= {"parent_id": event.parent_id or "", "metadata": event.metadata or {}}
                if event.type != "assistant.delta":
                    result_of(await self._wire.request("emit", params))
                    continue
                self._wire.send(method="emit", params=params)
                if (deltas := deltas + 1) % 16 == 0:  # or a step of deltas alone is deaf
                    await asyncio.sleep(0)
        except asyncio.CancelledError as cancelled:
            # The step was waiting at a yield, and is told there as it would be at an await.
            if inspect.isasyncgen(events) and events.ag_frame:
                with suppress(StopAsyncIteration):
                    await events.athrow(cancelled)
            raise
        finally:
            if hasattr(events, "aclose"):
                await events.aclose()


def serve(name: str, reading: BinaryIO, writing: BinaryIO) -> None:
    found: HarnessAdapter | BaseException
    try:
        found = _find(name)  # before there is a loop, as a module may run one of its own
    except (Exception, SystemExit) as error:
        found = error

    async def main() -> None:
        wire = Wire(reading, writing)
        await wire.listen(_Server(wire, found).handle)

    asyncio.run(main())
