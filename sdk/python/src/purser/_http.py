"""Requests to one server, over connections that are kept open."""

import http.client
import ipaddress
import json
import os
import socket
import ssl
import time
from collections import deque
from urllib.parse import urlsplit

from purser._errors import Problem, PurserError, Unavailable
from purser._json import Json

TIMEOUT = 10.0
_MAX_IDLE = 32


class Down(Unavailable):
    """Nothing listens at the address."""


class _UnixConnection(http.client.HTTPConnection):
    def __init__(self, path: str) -> None:
        super().__init__("localhost")
        self._path = path

    def connect(self) -> None:
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(TIMEOUT)
        self.sock.connect(self._path)


def _on_this_machine(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class Endpoint:
    """Safe across threads and after a fork: each request has a connection to itself."""

    def __init__(self, url: str, token: str, ca: str | None = None) -> None:
        # No message repeats a bad address, in whose place the user may have pasted a token.
        malformed = PurserError(
            "the server's address is not valid: write https://HOST[:PORT], "
            "http://127.0.0.1:PORT or unix:/PATH, and give the token apart from it"
        )
        try:
            parts = urlsplit(url)
            self._host, self._port = parts.hostname or "", parts.port
        except ValueError:
            raise malformed from None
        self._socket, self._prefix, self._tls = "", parts.path.rstrip("/"), None
        if parts.scheme == "unix" and parts.path.startswith("/") and not parts.netloc:
            self._socket, self._prefix = url.removeprefix("unix:").removeprefix("//"), ""
        elif parts.scheme not in ("http", "https") or not self._host or set(url) & set("@?# "):
            raise malformed
        elif parts.scheme == "https":
            try:
                self._tls = ssl.create_default_context(cafile=ca)
            except OSError as error:
                raise PurserError(f"the certificates in {ca} cannot be used: {error}") from None
        elif not _on_this_machine(self._host):
            raise PurserError("http:// would send the token off this machine in the clear")
        if not (token and token.isascii() and token.isprintable()):
            raise PurserError("PURSER_TOKEN holds no token: `purser token create` makes one")
        self.url = url
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        self._idle: deque[http.client.HTTPConnection] = deque()
        self._pid = os.getpid()

    def request(self, path: str, body: bytes | None = None) -> Json:
        """POST the body, or else GET. It may be sent twice, which the routes allow."""
        deadline = time.monotonic() + TIMEOUT
        while True:
            status, text = self._exchange(path, body)
            if status != 429 or time.monotonic() > deadline:
                break
            time.sleep(0.05)
        try:
            answer = json.loads(text)
        except ValueError:
            answer = None
        if not isinstance(answer, dict):
            answer = {"detail": "what answers there is not purser"}
        elif status == 200:
            return answer
        said = "; ".join(str(answer[part]) for part in ("detail", "hint") if answer.get(part))
        message = f"the server at {self.url} answered {status}: {said}"
        if status >= 500 or status == 408:
            raise Unavailable(message)
        raise Problem(message, answer)

    def _exchange(self, path: str, body: bytes | None) -> tuple[int, bytes]:
        if self._pid != os.getpid():  # these are the parent's
            self._pid, self._idle = os.getpid(), deque()
        while True:
            try:
                connection, reused = self._idle.pop(), True
            except IndexError:
                connection, reused = self._open(), False
            try:
                method = "GET" if body is None else "POST"
                connection.request(method, self._prefix + path, body, self._headers)
                response = connection.getresponse()
                text = response.read()
            except BaseException as error:
                connection.close()
                if not isinstance(error, OSError | http.client.HTTPException):
                    raise
                if reused and not isinstance(error, TimeoutError):  # closed while it was idle
                    continue
                message = f"the server at {self.url} does not answer: {error}"
                if isinstance(error, ssl.SSLCertVerificationError):
                    raise Problem(message) from None
                down = isinstance(error, ConnectionRefusedError | FileNotFoundError)
                raise (Down if down else Unavailable)(message) from None
            if len(self._idle) < _MAX_IDLE:
                self._idle.append(connection)
            else:
                connection.close()
            return response.status, text

    def _open(self) -> http.client.HTTPConnection:
        if self._socket:
            return _UnixConnection(self._socket)
        if self._tls:
            return http.client.HTTPSConnection(
                self._host, self._port, timeout=TIMEOUT, context=self._tls
            )
        return http.client.HTTPConnection(self._host, self._port, timeout=TIMEOUT)

    def close(self) -> None:
        idle, self._idle = self._idle, deque()
        for connection in list(idle):
            connection.close()
