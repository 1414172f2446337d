"""One run of a framework, with its models and its tools answered from the log where they can be."""

import asyncio
import inspect
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine
from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

from purser._errors import PurserError
from purser._json import Json, plain
from purser.harness._session import EventStream, Held, Retry, ToolRegistry
from purser.harness._types import Event, ModelConfig, SessionContext, ToolResult, text_result
from purser.harness.frameworks import _line, _log
from purser.harness.frameworks._bridge import (
    Pending,
    Stopped,
    framework_loop,
    in_framework_loop,
    setting,
)
from purser.harness.frameworks._log import CONTINUE, Reply, digest
from purser.harness.frameworks._replay import Replay
from purser.harness.frameworks._voice import Voice

_T = TypeVar("_T")

_GO_ON = "Your reply was cut off. Go on from where it stopped, without repeating it."


@dataclass
class Answer:
    text: str
    asks: bool = False  # the run is not over, and the next message goes to it
    can_continue: bool = True  # if the reply was cut off, another run may finish it


Job = Callable[["Turn"], Coroutine[Any, Any, Answer]]

_turn: ContextVar["Turn | None"] = ContextVar("turn")
_within: ContextVar[tuple[str, ...]] = ContextVar("within", default=())  # calls that are running
_newest: "Turn | None" = None


def current() -> "Turn | None":
    """A thread that the user's code starts has no context, and must not get around the gate."""
    return _turn.get(_newest)


def outside() -> AbstractContextManager[None]:
    """For the user's code as it is loaded, which is no part of the turn before."""
    return setting(_turn, None)


def running() -> "Turn":
    if turn := current():
        return turn
    raise RuntimeError("purser's tools work only during a turn")


@dataclass
class Outcome:
    result: ToolResult
    for_model: bool  # a model has asked for the call, and is to be shown a failure


class Asking:
    """One request to a model. If `recalled` is set, the log has its reply, in `native` form."""

    def __init__(self, turn: "Turn", note: Json, recalled: Any) -> None:
        self._turn, self.note, self.recalled = turn, note, recalled
        self.line = _line.Line()

    def say(self, text: str) -> None:
        """Stream a piece of the reply. An empty one is a sign of life."""
        if self._turn.over:  # for a client that the line does not reach
            if not (self._task and in_framework_loop()):
                raise Stopped
            self._task.cancel()  # the first may have been lost, and raising would close nothing
        self._turn._loop.call_soon_threadsafe(self._turn._voice.delta, self, text)

    def record(self, reply: Reply) -> Pending[None]:
        return self._turn._submit(self._turn._record(self, reply))

    def __enter__(self) -> "Asking":
        self._task = asyncio.current_task() if in_framework_loop() else None
        self._outer = _line.in_use.set(self.line)
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        _line.in_use.reset(self._outer)
        if error and not isinstance(error, Exception):  # as when the user's own timeout cancels it
            self.line.hang_up()
        self._turn._loop.call_soon_threadsafe(self._turn._close, self)
        if isinstance(error, Exception):
            if self.line.cut:  # the model did not fail, so nothing may fall back on another
                raise Stopped from error
            if _may_pass(error):
                self._turn._passing.append(error)


class Turn:
    """What returns a `Pending` is for any thread. The rest runs in the protocol's loop."""

    def __init__(self, ctx: SessionContext, events: EventStream, tools: ToolRegistry) -> None:
        self.ctx, self._events, self._tools = ctx, events, tools
        self._loop = asyncio.get_running_loop()
        self._voice = Voice()
        self._asking: list[Asking] = []
        self._tasks: set[asyncio.Task[Any]] = set()
        self._calls: set[str] = set()
        self._changed = asyncio.Event()
        self._held: Held | None = None
        self._passing: list[Exception] = []  # failures of a model
        self._cut = False
        self.over = False

    async def begin(self) -> bool:
        """Report whether there is anything to do."""
        self.log = _log.read(await self._events.all())
        self._replay = Replay(self.log)
        return not self.log.finished

    async def run(self, job: Job) -> AsyncGenerator[Event, None]:
        global _newest
        _newest, queue = self, self._voice.queue
        with setting(_turn, self):
            body = asyncio.wrap_future(Pending(job(self), framework_loop()).future)
        body.add_done_callback(lambda _: queue.put_nowait(None))
        try:
            while item := await queue.get():
                if isinstance(item, Event):
                    yield item
                elif not item.done():
                    item.set_result(None)
        finally:
            self.over = True
            for asking in self._asking:
                asking.line.hang_up()
            if not body.cancel() and not body.cancelled():
                body.exception()  # or asyncio would report it
            for task in self._tasks:
                task.cancel()
        failure = self._held or (
            RuntimeError("the run was cancelled") if body.cancelled() else body.exception()
        )
        if failure:
            self._voice.kept = [event for event in self._voice.kept if event.type != "error"]
        else:
            self._finish(body.result())
        self._voice.release()
        while not queue.empty():
            if isinstance(item := queue.get_nowait(), Event):
                yield item
        if failure and any(cause in self._passing for cause in _causes(failure)):
            raise Retry(str(failure))
        if failure:
            raise failure

    def _finish(self, answer: Answer) -> None:
        if self._cut and answer.can_continue and not answer.asks:
            pause = {"reason": "max_tokens", "can_continue": True}
            event = Event(type="pause_turn", payload=pause, metadata={"prompt": _GO_ON})
            self._voice.kept.append(event)
        else:
            self._voice.last_word(answer.text, answer.asks)

    def _submit(self, work: Coroutine[Any, Any, _T]) -> Pending[_T]:
        async def guarded() -> _T:
            task = asyncio.current_task()
            assert task
            self._tasks.add(task)
            try:
                if self.over:
                    raise Stopped
                return await work
            finally:
                work.close()
                self._tasks.remove(task)

        return Pending(guarded(), self._loop)

    def rewind(self) -> Pending[None]:
        """Make ready for the framework to run from its start once more."""

        async def rewind() -> None:
            await self._voice.sealed()
            await self.begin()

        return self._submit(rewind())

    def ask(self, place: Any, request: Any) -> Pending[Asking]:
        """`place` says where in the user's code a model is asked, alike in each run."""
        within = "".join(_within.get()[-1:])
        note = {"place": digest(within, place), "request": digest(request)}
        return self._submit(self._ask(note | ({"within": within} if within else {})))

    async def _ask(self, note: Json) -> Asking:
        if event := self._replay.recall(note["place"], note["request"]):
            self._cut = event.payload["stop_reason"] == "max_tokens" and "within" not in note
            return Asking(self, note, _log.note(event)["reply"])
        self._voice.release()
        for other in self._asking:
            if other.note["place"] == note["place"]:
                other.note["crowded"] = note["crowded"] = True
        self._asking.append(asking := Asking(self, note, None))
        return asking

    def _close(self, asking: Asking) -> None:
        self._voice.break_off(asking)
        self._asking = [other for other in self._asking if other is not asking]

    async def _record(self, asking: Asking, reply: Reply) -> None:
        content: list[Json] = [{"type": "text", "text": reply.text}] if reply.text else []
        for call in reply.calls:
            id, input = self._replay.fresh_id(call.id), plain(call.input)
            content.append(
                {"type": "tool_use", "id": id, "name": call.name[:200] or "?", "input": input}
            )
        stop = "tool_use" if reply.calls else "max_tokens" if reply.cut else CONTINUE
        message = Event(
            type="assistant.message",
            payload={
                "content": content,
                "stop_reason": stop,
                "model": reply.model,
                "usage": reply.usage,
            },
            metadata=asking.note
            | {"ids": [call.id for call in reply.calls], "reply": reply.native},
        )
        thought = [Event(type="assistant.thinking", payload={"content": reply.thinking})]
        await self._voice.say(asking, [*(thought if reply.thinking else ()), message])
        self._replay.know(message)
        self._cut = stop == "max_tokens" and "within" not in asking.note
        if reply.calls or "within" in asking.note:
            await self._voice.sealed()

    def call(
        self,
        name: str,
        input: Json,
        given_id: str | None = None,
        func: Callable[[], ToolResult] | Callable[[], Awaitable[ToolResult]] | None = None,
        *,
        instead: tuple[str, Json] | None = None,
    ) -> Pending[Outcome]:
        """Pass a call through the runtime. Without `func` the tool is one of purser's.

        `name` and `input` are the model's. If the runtime needs others, they are in `instead`.
        """
        if inspect.iscoroutinefunction(func):
            func = _in_this_loop(func)
        return self._submit(self._call(name, plain(input), given_id, func, instead))

    async def _call(
        self,
        name: str,
        input: Json,
        given_id: str | None,
        func: Any,
        instead: tuple[str, Json] | None,
    ) -> Outcome:
        outer = _within.get()
        id, for_model = self._replay.id_for(name, input, given_id, "".join(outer[-1:]))
        self._calls.add(id)
        try:
            await self._voice.sealed()
            # CrewAI may call a tool from within a request, whose end is not the tool's.
            with setting(_within, (*outer, id)), setting(_line.in_use, None):
                result = await self._tools.execute(*instead or (name, input), id, func=func)
        except Held as held:
            self._held = held
            self._calls -= set(outer)
        else:
            if not result.is_error:
                self._replay.succeeded[id] = digest(name, input)
            return Outcome(result, for_model)
        finally:
            self._calls.discard(id)
            self._changed.set()
        while self._calls:  # they may need the run, which ends here
            self._changed.clear()
            await self._changed.wait()
        self._voice.queue.put_nowait(None)
        raise Stopped


def _in_this_loop(func: Callable[[], Any]) -> Callable[[], Awaitable[ToolResult]]:
    loop = asyncio.get_running_loop()

    async def there() -> ToolResult:
        try:
            result: ToolResult = await Pending(func(), loop)
        except asyncio.CancelledError:  # it may have been waiting for a thread, which goes on
            return text_result("Outcome unknown: the call was cancelled.", "outcome_unknown")
        return result

    return there


def _causes(error: BaseException | None) -> list[BaseException]:
    found: list[BaseException] = []
    while error and error not in found:
        found.append(error)
        error = error.__cause__ or error.__context__
    return found


def _may_pass(error: Exception) -> bool:
    """The models' clients share no class of error."""
    for cause in _causes(error):
        if isinstance(status := getattr(cause, "status_code", None), int):
            return status in (408, 429) or status >= 500
        if type(cause).__name__ in ("APIConnectionError", "APITimeoutError", "RemoteProtocolError"):
            return True
    return False


def provider_of(model: ModelConfig) -> str:
    if not model.id:
        raise PurserError("no model is named; pass --model ID")
    return model.provider or ("anthropic" if model.id.startswith("claude") else "openai")
