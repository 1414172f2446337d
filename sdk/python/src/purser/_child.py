"""`purser serve --private`, as a child that ends when this program does."""

import json
import os
import shutil
import subprocess
import tempfile
from contextlib import suppress

from purser._errors import PurserError
from purser._http import Endpoint


def _binary() -> str:
    named = os.environ.get("PURSER_BINARY")
    if found := shutil.which(named or "purser"):
        return found
    where = f"PURSER_BINARY names {named}, which is no program" if named else "it is not on PATH"
    raise PurserError(
        f"the purser binary is missing: {where}. Run `go install ./cmd/purser` in a clone of "
        "purser and put Go's bin folder on PATH, or set PURSER_SERVER and PURSER_TOKEN"
    )


class Child:
    """Starts the binary with the environment and folder that the program had at first."""

    def __init__(self) -> None:
        self._command = [os.path.abspath(_binary()), "serve", "--private"]
        self._env = dict(os.environ)
        for name in ("PURSER_HOME", "PURSER_DB"):
            if (path := self._env.get(name)) and not path.startswith("~") and "://" not in path:
                self._env[name] = os.path.abspath(path)
        self._process: subprocess.Popen[bytes] | None = None
        self._socket = ""
        self.remote = False  # the settings name a server, which the child only points to

    def start(self) -> Endpoint:
        self.stop(wait=False)
        if self._socket:  # a child that was killed has left these
            with suppress(OSError):
                os.unlink(self._socket)
                os.rmdir(os.path.dirname(self._socket))
        with tempfile.TemporaryFile() as errors:
            try:
                process = subprocess.Popen(
                    self._command,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=errors,
                    env=self._env,
                )
            except OSError as error:
                raise PurserError(f"{self._command[0]} cannot be started: {error}") from None
            self._process = process
            assert process.stdout
            with process.stdout:
                line = process.stdout.readline()
            try:
                greeting = json.loads(line)
                url, token = greeting["url"], greeting["token"]
            except (ValueError, LookupError, TypeError):
                self.stop()
                errors.seek(0)
                said = errors.read(4096).decode(errors="replace").strip() or "it gave no reason"
                raise PurserError(f"`{' '.join(self._command)}` did not start: {said}") from None
        self.remote = bool(greeting.get("remote"))
        if self.remote:
            self.stop()
        elif url.startswith("unix:"):
            self._socket = url.removeprefix("unix:")
        return Endpoint(url, token, greeting.get("ca"))

    def stop(self, wait: bool = True) -> None:
        """A fork of this program keeps the child alive for as long as it lives itself."""
        process, self._process = self._process, None
        if process and process.stdin:
            process.stdin.close()
            with suppress(subprocess.TimeoutExpired):
                process.wait(2 if wait else 0)
