"""How a framework's code, in any thread or loop, reaches the turn."""

import asyncio
import contextvars
import functools
import inspect
import threading
from collections.abc import Awaitable, Callable, Coroutine, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

_T = TypeVar("_T")


class Stopped(BaseException):
    """The step is over. No `except Exception` can make the framework go on after this."""

    def __str__(self) -> str:
        return "a call was held for a person, or the turn has ended"


@functools.cache
def framework_loop() -> asyncio.AbstractEventLoop:
    """Not the protocol's loop: an async node may call `model.invoke`, which waits for that one.

    It lasts, as the models' clients are bound to the loop that first used them.
    """
    loop = asyncio.new_event_loop()
    loop.set_default_executor(ThreadPoolExecutor(128))  # each waiting call takes a thread
    threading.Thread(target=loop.run_forever, name="framework", daemon=True).start()
    return loop


def in_framework_loop() -> bool:
    try:
        return asyncio.get_running_loop() is framework_loop()
    except RuntimeError:
        return False


class Pending(Generic[_T]):
    """Work in another loop. Await it, or `wait` for it."""

    def __init__(self, work: Coroutine[Any, Any, _T], loop: asyncio.AbstractEventLoop) -> None:
        self.future: Future[_T] = asyncio.run_coroutine_threadsafe(_contained(work), loop)

    def wait(self) -> _T:
        try:
            return self.future.result()
        except Exception:
            if self.future.cancelled():
                raise Stopped from None
            raise

    def __await__(self) -> Generator[Any, None, _T]:
        return asyncio.wrap_future(self.future).__await__()


async def _contained(work: Awaitable[_T]) -> _T:
    try:
        return await work
    except SystemExit as error:  # it would end the loop
        raise RuntimeError(f"it raised {error!r}") from error


def patch(owner: type, name: str, wrapper: Callable[..., Any]) -> None:
    """Replace a method with `wrapper(original, self, ...)`, once.

    The user's objects are built already, and hide their models and tools in closures. Only
    their classes can be reached, and in a process that does nothing else.
    """
    original = vars(owner)[name]
    if getattr(original, "_purser", None) is original:
        return

    @functools.wraps(original)
    def method(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return wrapper(original, self, *args, **kwargs)

    @functools.wraps(original)
    async def coroutine(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return await wrapper(original, self, *args, **kwargs)

    patched: Any = coroutine if inspect.iscoroutinefunction(original) else method
    patched._purser = patched
    setattr(owner, name, patched)


def patch_family(base: type, wrappers: dict[str, Callable[..., Any]]) -> None:
    """`patch` a class and each that overrides it, now or later."""

    def patch_all(owner: Any) -> None:
        for name in wrappers.keys() & vars(owner).keys():
            patch(owner, name, wrappers[name])
        for child in owner.__subclasses__():
            patch_all(child)

    inherited = vars(base).get("__init_subclass__")

    def born(child: Any, /, **options: Any) -> None:
        if inherited:
            inherited.__func__(child, **options)
        else:
            super(base, child).__init_subclass__(**options)  # type: ignore[arg-type]
        patch_all(child)

    patch_all(base)
    type.__setattr__(base, "__init_subclass__", classmethod(born))


@contextmanager
def setting(variable: contextvars.ContextVar[_T], value: _T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)
