"""The way to the ledger, which tracers share, and what waits while the server is lost."""

import asyncio
import atexit
import logging
import os
import threading
import time
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime, timezone
from typing import TypeVar

from purser._child import Child
from purser._errors import Problem, PurserError, Unavailable
from purser._http import Down, Endpoint, Silent
from purser._json import Json, encode

T = TypeVar("T")

log = logging.getLogger("purser")

MAX_BACKLOG = 64 << 20  # bytes


def new_id() -> str:
    return os.urandom(16).hex()


def now() -> str:
    return datetime.now(timezone.utc).isoformat()


class _Gap:
    """What one session's record lacks."""

    def __init__(self) -> None:
        self.since = now()
        self.calls: Counter[str] = Counter()
        self.dropped = 0

    def summary(self) -> str:
        parts = []
        if count := self.calls.total():
            parts.append(f"{count} tool call{'s' * (count > 1)} ran ungated and unrecorded")
        if self.dropped:
            parts.append(f"{self.dropped} record{'s' * (self.dropped > 1)} could not be kept")
        return " and ".join(parts)

    def spec(self) -> Json:
        counts = {"calls": self.calls.total(), "tools": self.calls, "dropped": self.dropped}
        return {
            "key": f"gap:{new_id()}",
            "kind": "gap",
            "timestamp": self.since,
            "summary": self.summary(),
            "structured": {**counts, "since": self.since, "until": now()},
        }


class Link:
    def __init__(self, server: str, token: str) -> None:
        self._child = None
        if server and (token or server != os.environ.get("PURSER_SERVER", "").strip()):
            self._endpoint = Endpoint(server, token)
        else:  # the settings may have the token, and only the binary reads those
            try:
                child = Child()
            except PurserError:
                if server:
                    Endpoint(server, token)  # raises what is wrong with these
                raise
            self._endpoint = child.start()
            self._child = None if child.remote else child
        self.reset()

    @property
    def private(self) -> bool:
        return self._child is not None

    def reset(self) -> None:
        # Reentrant, since the collector may close a model's stream at any point.
        self._lock, self._flushing = threading.RLock(), threading.RLock()
        self._backlog: deque[tuple[tuple[str, str], str, bytes]] = deque()
        self._size = 0
        self._gaps: dict[tuple[str, str], _Gap] = {}
        self._retrying = False
        self._silent = False  # the server let a request time out, so only the retries wait for it

    def request(self, path: str, body: bytes | None = None) -> Json:
        """Ask the server, after what has been waiting for it."""
        if self._silent:
            raise Unavailable(f"the server at {self._endpoint.url} does not answer")
        if self._backlog or self._gaps:
            self._flush()
        return self._request(path, body)

    def _request(self, path: str, body: bytes | None) -> Json:
        endpoint = self._endpoint
        try:
            return endpoint.request(path, body)
        except Down:
            if not self._child:
                raise
        except Silent as error:
            with self._lock:
                self._keep_trying(error)
                self._silent = self._retrying
            raise
        with self._lock:
            if self._endpoint is endpoint:  # or another thread has started a new one
                try:
                    self._endpoint = self._child.start()
                except PurserError as error:
                    raise Unavailable(str(error)) from None
        return self._endpoint.request(path, body)

    def record(self, path: str, body: Json) -> None:
        """Send a write that must not fail the caller. It waits in memory for a lost server."""
        chain, text = (body["agent"], body["session"]), encode(body)
        try:
            self.request(path, text)
        except Unavailable as error:
            with self._lock:
                if self._size + len(text) > MAX_BACKLOG:
                    self._gaps.setdefault(chain, _Gap()).dropped += 1
                else:
                    self._backlog.append((chain, path, text))
                    self._size += len(text)
                self._keep_trying(error)
        except PurserError as error:
            self._drop(chain, text, error)

    def missed(self, agent: str, session: str, tool: str, cause: Unavailable) -> None:
        """Count a call that runs without the gate."""
        with self._lock:
            self._gaps.setdefault((agent, session), _Gap()).calls[tool] += 1
            self._keep_trying(cause)

    def _drop(self, chain: tuple[str, str], text: bytes, error: PurserError) -> None:
        log.warning("purser: a record of session %s is lost: %s", chain[1], error)
        if b'"key":"gap:' not in text[:4096]:
            with self._lock:
                self._gaps.setdefault(chain, _Gap()).dropped += 1

    def _flush(self) -> None:
        with self._flushing:
            while self._backlog or self._gaps:
                if not self._backlog:
                    self._probe()  # so that one outage makes one gap
                    with self._lock:
                        gaps, self._gaps = self._gaps, {}
                        for (agent, session), gap in gaps.items():
                            text = encode(
                                {"agent": agent, "session": session, "specs": [gap.spec()]}
                            )
                            self._backlog.append(((agent, session), "/v1/specs", text))
                            self._size += len(text)
                    continue
                chain, path, text = self._backlog[0]
                try:
                    self._request(path, text)
                except Unavailable:
                    raise
                except PurserError as error:
                    self._drop(chain, text, error)
                with self._lock:
                    if self._backlog and self._backlog[0][2] is text:
                        self._backlog.popleft()
                        self._size -= len(text)

    def _probe(self) -> None:
        with suppress(Problem):  # which is an answer too
            self._request("/v1/me", None)

    def _keep_trying(self, cause: Unavailable) -> None:
        if not self._retrying:
            log.warning("purser: %s; the record waits in memory", cause)
            with suppress(RuntimeError):  # the interpreter is ending
                threading.Thread(target=self._retry, name="purser-retry", daemon=True).start()
                self._retrying = True

    def _retry(self) -> None:
        while True:
            time.sleep(0.5)
            with suppress(PurserError):
                self._probe()
                self._silent = False
                self._flush()
            with self._lock:
                if not (self._backlog or self._gaps or self._silent):
                    self._retrying = False
                    return

    def close(self) -> None:
        try:
            self._flush()
        except PurserError as error:
            lacks = [gap.summary() for gap in self._gaps.values()]
            if count := len(self._backlog):
                lacks.append(f"{count} record{'s' * (count > 1)} never reached the ledger")
            log.error("purser: %s, as %s", "; ".join(lacks), error)
            self.reset()
        self._endpoint.close()
        if self._child:
            self._child.stop()


_links: dict[tuple[str | None, ...], Link] = {}
_lock = threading.Lock()
_pool = ThreadPoolExecutor(32, "purser")  # its threads start when there is work


def connect(server: str | None = None, token: str | None = None) -> Link:
    """Return the link that the arguments, or else the environment, lead to."""
    server = (server or os.environ.get("PURSER_SERVER", "")).strip()
    token = (token or os.environ.get("PURSER_TOKEN", "")).strip()
    key = (server, token, *map(os.environ.get, ("PURSER_HOME", "PURSER_DB", "HOME")))
    with _lock:
        if key not in _links:
            _links[key] = Link(server, token)
        return _links[key]


def start(work: Callable[[], T]) -> "asyncio.Future[T]":
    """Run blocking work off the event loop. It is finished even if the task is cancelled."""
    return asyncio.shield(asyncio.get_running_loop().run_in_executor(_pool, work))


def later(work: Callable[[], object]) -> None:
    """Run blocking work that nobody waits for, but for the program's exit."""
    try:
        _pool.submit(work)
    except RuntimeError:  # the interpreter is ending
        work()


@atexit.register
def close_all() -> None:
    for link in list(_links.values()):
        link.close()


def _after_fork() -> None:
    global _lock, _pool
    _lock, _pool = threading.Lock(), ThreadPoolExecutor(32, "purser")
    for link in _links.values():
        link.reset()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
