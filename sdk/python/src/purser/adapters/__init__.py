"""Adapters put a framework's calls through a tracer. This one is for any function."""

import functools
import inspect
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from contextlib import AsyncExitStack, ExitStack
from typing import Any, TypeVar, cast

from purser._call import ToolCall
from purser._tracer import Tracer

__all__ = ["traced"]

F = TypeVar("F", bound=Callable[..., Any])

_MAX_ITEMS = 1000  # of a generator's, that its result keeps


def traced(tracer: Tracer, name: str | None = None) -> Callable[[F], F]:
    """Gate and record each call of a function, sync or async, as the tool `name`.

    A generator is gated when it is first advanced, and its result is what it yielded.
    """
    if not isinstance(tracer, Tracer):
        raise TypeError("traced needs a tracer: write @traced(tracer)")

    def decorate(function: F) -> F:
        if isinstance(function, staticmethod | classmethod):
            return cast(F, type(function)(decorate(cast(F, function.__func__))))
        inner = function.func if isinstance(function, functools.partial) else function
        tool = name or getattr(inner, "__name__", type(inner).__name__)
        named = _namer(function)

        def call(args: tuple[Any, ...], kwargs: dict[str, Any]) -> ToolCall:
            return tracer.tool(tool, named(args, kwargs))

        def is_a(test: Callable[[Any], bool]) -> bool:
            return test(function) or test(type(inner).__call__)

        def plain(*args: Any, **kwargs: Any) -> Any:
            with ExitStack() as ending:
                running = ending.enter_context(call(args, kwargs))
                running.result(result := function(*args, **kwargs))
                if inspect.iscoroutine(result):  # as of an async function under a plain decorator
                    ending.pop_all()
                    return _finish(running, result)
            return result

        async def awaited(*args: Any, **kwargs: Any) -> Any:
            async with call(args, kwargs) as running:
                running.result(result := await function(*args, **kwargs))
            return result

        wrapper: Callable[..., Any] = awaited if is_a(inspect.iscoroutinefunction) else plain
        if is_a(inspect.isgeneratorfunction):
            wrapper = _generator(function, call)
        elif is_a(inspect.isasyncgenfunction):
            wrapper = _async_generator(function, call)
        return cast(F, functools.wraps(function)(wrapper))

    return decorate


async def _finish(running: ToolCall, work: Awaitable[Any]) -> Any:
    async with AsyncExitStack() as ending:
        ending.push_async_exit(running)
        running.result(result := await work)
    return result


def _namer(function: Callable[..., Any]) -> Callable[[tuple[Any, ...], dict[str, Any]], Any]:
    """Return what keys a call's arguments by their parameters, as the policy reads them."""
    try:
        signature = inspect.signature(function)
    except ValueError:  # some built-ins have none
        return lambda args, kwargs: {"args": args, **kwargs}
    parameters = list(signature.parameters.values())
    receiver = parameters[0].name if parameters and parameters[0].name in ("self", "cls") else ""
    rest = next((p.name for p in parameters if p.kind is p.VAR_KEYWORD), "")
    preset = function.keywords if isinstance(function, functools.partial) else {}

    def named(args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        bound = signature.bind(*args, **kwargs).arguments
        bound.pop(receiver, None)
        extra = bound.pop(rest, {})
        return {**preset, **extra, **bound}

    return named


def _generator(function: Callable[..., Any], call: Callable[..., ToolCall]) -> Callable[..., Any]:
    def wrapper(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        with call(args, kwargs) as running:
            inner, items = function(*args, **kwargs), list[Any]()
            running.result(items)
            step, sent = inner.send, None
            while True:
                try:
                    item = step(sent)
                except StopIteration as stop:
                    return stop.value
                if len(items) < _MAX_ITEMS:
                    items.append(item)
                try:
                    step, sent = inner.send, (yield item)
                except GeneratorExit:  # the caller has had enough, which is no failure
                    return inner.close()
                except BaseException as error:
                    step, sent = inner.throw, error

    return wrapper


def _async_generator(
    function: Callable[..., Any], call: Callable[..., ToolCall]
) -> Callable[..., Any]:
    async def wrapper(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        async with call(args, kwargs) as running:
            inner, items = function(*args, **kwargs), list[Any]()
            running.result(items)
            step, sent = inner.asend, None
            while True:
                try:
                    item = await step(sent)
                except StopAsyncIteration:
                    return
                if len(items) < _MAX_ITEMS:
                    items.append(item)
                try:
                    step, sent = inner.asend, (yield item)
                except GeneratorExit:
                    await inner.aclose()
                    return
                except BaseException as error:
                    step, sent = inner.athrow, error

    return wrapper
