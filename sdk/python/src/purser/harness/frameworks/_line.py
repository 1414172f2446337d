"""Hangs up on a model, from any thread and whatever its client is doing.

Cancelling the client's task is not enough. Before Python 3.12 `asyncio.wait_for` drops a cancel
that comes together with a chunk. One that lands between two reads leaves the stream open until the
collector finds it. And a thread cannot be cancelled at all. So the socket is shut down, beneath
httpx, on which the clients of OpenAI, Anthropic and most others are built.
"""

import socket
import threading
from contextlib import suppress
from contextvars import ContextVar
from importlib import import_module
from importlib.util import find_spec
from typing import Any
from weakref import WeakKeyDictionary

from purser.harness.frameworks._bridge import Stopped, patch

_lock = threading.RLock()  # the collector may close a response at any point
_busy: "WeakKeyDictionary[Any, Line]" = WeakKeyDictionary()  # connections with a request open


class Line:
    """The connections of one request to a model, and of its client's retries."""

    def __init__(self) -> None:
        self.cut = False

    def hang_up(self) -> None:
        """End the open requests, and let no other begin."""
        with _lock:
            self.cut = True
            for connection, line in _busy.copy().items():
                if line is self:
                    _shut(connection._network_stream.get_extra_info("socket"))


in_use: ContextVar[Line | None] = ContextVar("line", default=None)


def _shut(sock: Any) -> None:
    """Its reader wakes, and closes it."""
    with suppress(OSError):  # it is closed already
        if isinstance(sock, socket.socket):  # SSLSocket's own would have a writer go on unencrypted
            socket.socket.shutdown(sock, socket.SHUT_RDWR)
        elif sock:
            sock.shutdown(socket.SHUT_RDWR)


def _begin(original: Any, connection: Any, /, *args: Any, **options: Any) -> Any:
    if line := in_use.get():
        with _lock:
            if line.cut:
                raise Stopped
            _busy[connection] = line
    return original(connection, *args, **options)


def _end(original: Any, connection: Any, /) -> Any:
    with _lock:  # before the pool can give it to another request
        _busy.pop(connection, None)
    return original(connection)


def install() -> None:
    wrappers: dict[str, Any] = {"_send_request_headers": _begin, "_response_closed": _end}
    for package in map(import_module, filter(find_spec, ["httpcore", "httpcore2"])):
        for kind in (package.HTTP11Connection, package.AsyncHTTP11Connection):
            if wrappers.keys() <= vars(kind).keys():  # or cancelling must do, for another version
                for name, wrapper in wrappers.items():
                    patch(kind, name, wrapper)
