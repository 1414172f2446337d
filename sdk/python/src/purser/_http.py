"""Requests to one server, over connections that are kept open."""

import http.client
import io
import ipaddress
import json
import os
import re
import socket
import ssl
import time
from collections import deque
from contextlib import suppress
from typing import Any
from urllib.parse import quote, urlsplit

from purser._errors import Problem, PurserError, Unavailable
from purser._json import Json

TIMEOUT = 10.0
_MAX_IDLE = 32

_decode = json.JSONDecoder().decode  # json.loads would first look for the encoding


class Down(Unavailable):
    """Nothing listens at the address."""


class Silent(Unavailable):
    """The request timed out."""


class _Begun(io.RawIOBase):
    """A socket as http.client reads it, with the bytes that were already taken put back."""

    def __init__(self, sock: socket.socket, taken: bytes) -> None:
        self._socket, self._taken = sock, io.BytesIO(taken)

    def readable(self) -> bool:
        return True

    def readinto(self, into: Any) -> int:
        return self._taken.readinto(into) or self._socket.recv_into(into)

    def makefile(self, mode: str) -> io.BufferedReader:
        return io.BufferedReader(self)


def _ask(sock: socket.socket, request: bytes) -> tuple[int, bytes, bool]:
    """Return the status, the body, and whether the socket can be used again.

    The usual short answer is read here, as http.client's parsing of headers is a large part of
    what a call would cost in Python. That reads all others.
    """
    # A server that refuses a request may hang up before all of it is sent.
    with suppress(BrokenPipeError):
        sock.sendall(request)
    start = sock.recv(8192)
    head, _, body = start.partition(b"\r\n\r\n")
    length = b"\r\nContent-Length: %d\r" % len(body)
    if body and head.startswith(b"HTTP/1.1 200 ") and length in head + b"\r":
        return 200, body, True
    with http.client.HTTPResponse(_Begun(sock, start)) as response:  # type: ignore[arg-type]
        response.begin()
        return response.status, response.read(), not response.will_close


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
        self._socket, self._prefix, self._tls = "", quote(parts.path.rstrip("/"), "/%"), None
        if parts.scheme == "unix" and parts.path.startswith("/") and not parts.netloc:
            self._socket, self._prefix = url.removeprefix("unix:").removeprefix("//"), ""
        elif parts.scheme not in ("http", "https") or not self._host or re.search(r"[@?#\s]", url):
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
        self._headers = (
            f"Host: {parts.netloc or 'localhost'}\r\nAuthorization: Bearer {token}\r\n"
            "Content-Type: application/json\r\n"
        )
        self._idle: deque[socket.socket] = deque()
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
            answer = _decode(text.decode())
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
        request = (
            f"{'GET' if body is None else 'POST'} {self._prefix}{path} HTTP/1.1\r\n"
            f"{self._headers}Content-Length: {len(body or b'')}\r\n\r\n"
        ).encode() + (body or b"")
        while True:
            try:
                connection: socket.socket | None = self._idle.pop()
            except IndexError:
                connection = None
            reused = connection is not None
            try:
                connection = connection or self._connect()
                status, text, reusable = _ask(connection, request)
            except BaseException as error:
                if connection:
                    connection.close()
                if not isinstance(error, OSError | http.client.HTTPException):
                    raise
                if reused and not isinstance(error, TimeoutError):  # closed while it was idle
                    continue
                message = f"the server at {self.url} does not answer: {error}"
                if isinstance(error, ssl.SSLCertVerificationError):
                    raise Problem(message) from None
                if isinstance(error, TimeoutError):
                    raise Silent(message) from None
                down = isinstance(error, ConnectionRefusedError | FileNotFoundError)
                raise (Down if down else Unavailable)(message) from None
            if reusable and len(self._idle) < _MAX_IDLE:
                self._idle.append(connection)
            else:
                connection.close()
            return status, text

    def _connect(self) -> socket.socket:
        if self._socket:
            sock = socket.socket(socket.AF_UNIX)
        else:
            address = self._host, self._port or (443 if self._tls else 80)
            sock = socket.create_connection(address, TIMEOUT)
        try:
            sock.settimeout(TIMEOUT)
            if self._socket:
                sock.connect(self._socket)
                return sock
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return self._tls.wrap_socket(sock, server_hostname=self._host) if self._tls else sock
        except BaseException:
            sock.close()
            raise

    def close(self) -> None:
        idle, self._idle = self._idle, deque()
        for connection in list(idle):
            connection.close()
