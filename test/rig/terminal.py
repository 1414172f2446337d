"""Type one prompt into an agent's full-screen interface, on a pseudo-terminal."""

from __future__ import annotations

import os
import pty
import select
import signal
import sys
import termios
import time
from pathlib import Path

QUIET = 2.0  # seconds; a busy agent animates its screen


def converse(
    command: list[str], cwd: Path, env: dict[str, str], ready: str, prompt: str, timeout: float
) -> int:
    """Wait for `ready` on the screen, send the prompt, and end the agent once it is idle."""
    pid, terminal = pty.fork()
    if pid == 0:
        termios.tcsetwinsize(0, (40, 120))
        os.chdir(cwd)
        os.execvpe(command[0], command, {**env, "TERM": "xterm"})
    deadline = time.monotonic() + timeout

    def settle(mark: str) -> bool:
        screen = b""
        while time.monotonic() < deadline:
            if not select.select([terminal], [], [], QUIET)[0]:
                if mark.encode() in screen:
                    return True
                continue
            try:
                output = os.read(terminal, 65536)
            except OSError:  # the agent has exited
                return False
            screen += output
            sys.stdout.buffer.write(output)
        return False

    finished = settle(ready)
    for keys in (prompt, "\r"):  # sent together, they would count as pasted text
        if finished:
            os.write(terminal, keys.encode())
            finished = settle("")
    os.kill(pid, signal.SIGKILL)
    os.waitpid(pid, 0)
    if not finished:
        print("run-agent: the agent exited, or its screen never settled", file=sys.stderr)
    return 0 if finished else 124
