"""JSON-RPC on descriptors that no other code in the process can reach."""

import asyncio
import base64
import io
import json
import os
import select
import stat
import sys
import threading
from collections.abc import Callable
from typing import Any, BinaryIO

from purser._json import Json, plain
from purser.harness._types import TextBlock

MAX_MESSAGE = 16 << 20

FAILED, OVER, HELD, RETRY, NO_HARNESS, NO_METHOD = -32000, -32001, -32002, -32003, -32004, -32601


def take_stdio() -> tuple[BinaryIO, BinaryIO]:
    """Move the protocol away from 0 and 1, which `print`, C code and subprocesses all use."""
    sys.stdout.flush()
    reading, writing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    if isinstance(sys.stdout, io.TextIOWrapper):  # so that a crash's last words are not lost
        sys.stdout.reconfigure(line_buffering=True, errors="backslashreplace")
    return reading, writing


def _unusual(value: Any) -> Any:
    if isinstance(value, bytes | bytearray):  # an artifact's data
        return base64.b64encode(value).decode()
    return vars(value) if isinstance(value, TextBlock) else plain(value)


_encode = json.JSONEncoder(
    ensure_ascii=False, separators=(",", ":"), allow_nan=False, default=_unusual
).encode


def _exit_soon() -> None:
    last_resort = threading.Timer(1, os._exit, [0])
    last_resort.daemon = True
    last_resort.start()


class Wire:
    """All but one thread of `listen` runs in the event loop."""

    def __init__(self, reading: BinaryIO, writing: BinaryIO) -> None:
        self._reading, self._writing = reading, writing
        self._loop = asyncio.get_running_loop()
        self._waiting: dict[int, asyncio.Future[Json]] = {}
        self._last_id = 0

    async def listen(self, handle: Callable[[Json], None]) -> None:
        """Pass on the runtime's requests and notifications until it has gone."""
        closed = asyncio.Event()

        def take(lines: list[bytearray]) -> None:
            for message in (json.loads(line.decode()) for line in lines if line):
                if "method" in message:
                    handle(message)
                elif (answer := self._waiting.pop(message["id"], None)) and not answer.done():
                    answer.set_result(message)

        source, unread = self._reading.fileno(), bytearray()

        def read(deliver: Callable[[list[bytearray]], object]) -> bool:
            nonlocal unread
            unread += (chunk := os.read(source, 1 << 16))
            if b"\n" in chunk:  # an answer and its log come together, and wake the loop once
                *lines, unread = unread.split(b"\n")
                deliver(lines)
            return bool(chunk)

        def read_in_loop() -> None:
            if not read(take):
                self._loop.remove_reader(source)
                closed.set()

        def watch() -> None:
            hangup = select.poll()
            hangup.register(source, 0)
            hangup.poll()
            _exit_soon()

        def read_aside() -> None:
            try:
                while read(lambda lines: self._loop.call_soon_threadsafe(take, lines)):
                    pass
            finally:
                _exit_soon()
                self._loop.call_soon_threadsafe(closed.set)

        # A thread must see the runtime go, since a harness may block the loop. Where it can
        # without reading, each answer is spared a handover.
        aside = read_aside
        if sys.platform == "linux" and stat.S_ISFIFO(os.fstat(source).st_mode):
            self._loop.add_reader(source, read_in_loop)
            aside = watch
        threading.Thread(target=aside, name="purser", daemon=True).start()
        await closed.wait()

    def send(self, **message: Any) -> None:
        line = _encode({"jsonrpc": "2.0", **message}).encode(errors="replace") + b"\n"
        if len(line) > MAX_MESSAGE:
            raise ValueError(f"a message to purser has {len(line):,} bytes; the limit is 16 MiB")
        try:
            self._writing.write(line)
            self._writing.flush()
        except BrokenPipeError:
            os._exit(0)  # nothing that followed could be gated or recorded

    def request(self, method: str, params: Json) -> "asyncio.Future[Json]":
        """The future gets the whole answer, with its `result` or `error`."""
        self._last_id += 1
        self.send(id=self._last_id, method=method, params=params)
        answer = self._waiting[self._last_id] = self._loop.create_future()
        return answer
