"""Join the rig's loopback to a test outside it, through two sockets in a shared folder."""

from __future__ import annotations

import contextlib
import socket
import threading
from pathlib import Path

VOICE = ("127.0.0.1", 8400)
PAGE = ("127.0.0.1", 7878)


def bridge(folder: Path) -> None:
    """Lead the voice's port out to live.sock, and page.sock in to the port of `purser talk`."""
    page = socket.create_server(str(folder / "page.sock"), family=socket.AF_UNIX)
    for route in ((socket.create_server(VOICE), str(folder / "live.sock")), (page, PAGE)):
        threading.Thread(target=forward, args=route, daemon=True).start()


def forward(server: socket.socket, target: str | tuple[str, int]) -> None:
    while True:
        near, _ = server.accept()
        far = socket.socket(socket.AF_UNIX if isinstance(target, str) else socket.AF_INET)
        try:
            far.connect(target)
        except OSError:
            near.close()
            continue
        for ends in ((near, far), (far, near)):
            threading.Thread(target=pump, args=ends, daemon=True).start()


def pump(source: socket.socket, sink: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_WR)
