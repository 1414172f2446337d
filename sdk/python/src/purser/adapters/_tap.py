"""Watches a model's answer go by, without changing what its caller gets."""

import json
import re
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any

from purser._json import Json
from purser._link import log, start
from purser.adapters._exchange import Exchange

# Those that have not ended: a stream may be dropped, or outlive the tracer.
unfinished: set["Tap"] = set()


class Tap:
    def __init__(self, exchange: Exchange, read: Callable[[Exchange, Json], None]) -> None:
        self.exchange, self._read = exchange, read
        self._rest = bytearray()
        self._events = False  # the body is server-sent events, not one JSON text
        self._reading = False
        unfinished.add(self)

    def event(self, event: Any) -> None:
        """Take one event, or the whole answer. Nothing here may fail the caller."""
        try:
            if isinstance(event, str | bytes | bytearray):
                event = json.loads(event)
            elif not isinstance(event, dict):
                event = event.model_dump(warnings=False)
            if error := event.get("error"):
                self.exchange.error = str(
                    error.get("message") if isinstance(error, dict) else error
                )
            self._read(self.exchange, event)
        except Exception:
            log.debug("purser: a model's answer could not be read", exc_info=True)

    def end(self, error: BaseException | None = None) -> None:
        unfinished.discard(self)
        if self._events:
            self._feed(b"\n")
        elif self._rest:
            self.event(self._rest)
        self.exchange.end(None if isinstance(error, GeneratorExit) else error)

    def _feed(self, chunk: bytes) -> None:
        self._rest += chunk
        if self._events and b"\n" in chunk:
            *lines, rest = re.split(rb"\r?\n", self._rest)
            self._rest = bytearray(rest)
            for line in lines:
                if line.startswith(b"data:") and line[5:].strip() != b"[DONE]":
                    self.event(line[5:])

    def through(self, items: Iterator[Any], take: Callable[[Any], None]) -> Iterator[Any]:
        error = None
        try:
            self._reading = True
            for item in items:
                take(item)
                self._reading = False
                yield item
                self._reading = True
        except BaseException as caught:
            error = caught
            raise
        finally:
            self._reading = False
            if close := getattr(items, "close", None):
                close()
            self.end(error)

    async def athrough(
        self, items: AsyncIterator[Any], take: Callable[[Any], None]
    ) -> AsyncIterator[Any]:
        error = None
        try:
            self._reading = True
            async for item in items:
                take(item)
                self._reading = False
                yield item
                self._reading = True
        except BaseException as caught:
            error = caught
            raise
        finally:
            self._reading = False
            if close := getattr(items, "aclose", None):
                await close()
            await self.aend(error)

    async def aend(self, error: BaseException | None = None) -> None:
        if self in unfinished:
            unfinished.discard(self)
            await start(lambda: self.end(error))

    def follow(self, result: Any) -> bool:
        """Take what an OpenAI or Anthropic client returns. False means that more is to come.

        Streams, their helpers and raw responses all read from one httpx response.
        """
        response = getattr(result, "http_response", None) or getattr(result, "response", None)
        if not hasattr(response, "iter_bytes"):
            self.event(result)
            return True
        self._tap(response)
        if hasattr(response, "_content"):  # it has been read
            self._feed(getattr(response, "content", b""))
            return True
        return False

    def _tap(self, response: Any) -> None:
        self._events = "event-stream" in response.headers.get("content-type", "")
        if hasattr(response, "_content"):
            return
        read, aread = response.iter_bytes, response.aiter_bytes
        close, aclose = response.close, response.aclose

        # httpx closes a response itself before it hands over the last bytes.
        def closing() -> None:
            close()
            if not self._reading:
                self.end()

        async def aclosing() -> None:
            await aclose()
            if not self._reading:
                await self.aend()

        response.iter_bytes = lambda *a, **k: self.through(read(*a, **k), self._feed)
        response.aiter_bytes = lambda *a, **k: self.athrough(aread(*a, **k), self._feed)
        response.close, response.aclose = closing, aclosing
