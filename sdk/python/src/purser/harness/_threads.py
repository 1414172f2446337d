"""Blocking code, away from the event loop."""

import asyncio
import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

_T = TypeVar("_T")


def in_thread(func: Callable[[], _T]) -> "asyncio.Future[_T]":
    """Like `asyncio.to_thread`, but with no pool to fill and nothing to wait for at exit."""
    outcome: Future[_T] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(func())
        except (SystemExit, StopIteration) as error:  # asyncio cannot carry these
            failure = RuntimeError(f"it raised {error!r}")
            failure.__cause__ = error
            outcome.set_exception(failure)
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=[run], daemon=True).start()
    return asyncio.wrap_future(outcome)
