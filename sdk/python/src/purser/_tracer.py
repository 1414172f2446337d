"""The tracer: one agent's side of one session."""

from __future__ import annotations

import copy
import os
import sys
import uuid
from collections.abc import Callable
from pathlib import Path
from types import TracebackType
from typing import Any, Literal

from purser import _place
from purser._call import Hold, ToolCall, announce
from purser._errors import Unavailable
from purser._json import Json, describe, encode, plain
from purser._link import connect, log, new_id, now, start


def program_name() -> str:
    name = Path(sys.argv[0]).stem if sys.argv else ""
    fallback = "python" if name in ("", "-", "-c", "__main__", "purser") else name
    return os.environ.get("PURSER_AGENT") or fallback


def _text(value: Any) -> str:
    value = plain(value)
    return value if isinstance(value, str) else encode(value).decode()


class Tracer:
    """Gates and records one session. Threads and tasks may share it.

    Give the `session_id` of an earlier run to go on in it. `cwd` decides the project and its
    policy. While the server is lost, calls are refused unless `fail_mode` is "open". A held call
    is passed to `on_hold`, which by default logs it, and waits `approval_timeout` seconds.
    `server` and `token` take the place of PURSER_SERVER and PURSER_TOKEN.
    """

    def __init__(
        self,
        agent: str = "custom-agent",
        session_id: str | None = None,
        agent_id: str | None = None,
        agent_type: str | None = None,
        cwd: str | os.PathLike[str] | None = None,
        *,
        fail_mode: Literal["closed", "open"] = "closed",
        approval_timeout: float = 300,
        on_hold: Callable[[Hold], object] = announce,
        server: str | None = None,
        token: str | None = None,
    ) -> None:
        if fail_mode not in ("closed", "open"):
            raise ValueError(f'fail_mode is {fail_mode!r}, not "closed" or "open"')
        if not approval_timeout >= 0:
            raise ValueError(f"approval_timeout is {approval_timeout!r}, not a number of seconds")
        self.agent, self.session_id = agent, str(session_id or uuid.uuid4())
        self.agent_id, self.agent_type = agent_id, agent_type
        self.cwd = os.path.abspath(cwd or ".")
        self.fail_mode, self.approval_timeout = fail_mode, approval_timeout
        self._on_hold = on_hold
        self._project = _place.project_of(self.cwd)
        self._parent: Tracer | None = None
        self._spawn: ToolCall | None = None  # the call that started this sub-agent
        self._ended = self._used = False
        # Shared with the tracers that this one makes.
        self._prompts: dict[tuple[str, str | None], str] = {}
        self._link = connect(server, token)
        try:  # which seals nothing, and shows a bad name or token now
            self._link.request("/v1/specs", encode({**self._chain, "specs": []}))
        except Unavailable as error:
            log.warning("purser: %s", error)

    def tool(self, name: str, args: Any = None, tool_use_id: str | None = None) -> ToolCall:
        """Return a call, whose body goes in a `with` or `async with` block.

        The policy knows a tool by its name, and reads `args` by their names.
        """
        return self._tool(name, args, tool_use_id, self.approval_timeout)

    def prompt(self, text: str) -> None:
        """Record what the agent was asked."""
        self._prompt(_text(text))

    def say(self, text: str) -> None:
        """Record what the agent said."""
        self._seal(kind="reply", response=_text(text))

    def think(self, text: str) -> None:
        """Record the agent's reasoning."""
        self._seal(kind="thinking", thinking=_text(text))

    def subagent(self, agent_type: str, description: str) -> Tracer:
        """Return a tracer for a sub-agent, in this session. End it with `done`, or use `with`.

        Starting it is a call of the tool `Agent`, which the policy may refuse.
        """
        spawn = self.tool("Agent", {"subagent_type": agent_type, "description": description})
        spawn.__enter__()
        child = self._derive(self.session_id)
        child.agent_id, child.agent_type = f"{agent_type}-{new_id()[:8]}", agent_type
        child._spawn = spawn
        child._seal(kind="prompt", prompt=_text(description), parent_key=spawn.id)
        return child

    def done(self, final_message: str = "") -> None:
        """Record the last thing that the agent said, and end."""
        if final_message:
            self.say(final_message)
            if self._spawn:
                self._spawn.result(final_message)
        self.end()

    def end(self, reason: str = "done") -> None:
        """End the tracer. Running calls are still sealed, and waiting ones are refused."""
        self._end(reason, None)

    def __enter__(self) -> Tracer:
        return self

    async def __aenter__(self) -> Tracer:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if isinstance(error, SystemExit) and not error.code:
            error = None
        self._end("done" if error is None else describe(error), error)

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        await start(lambda: self.__exit__(kind, error, traceback))

    @property
    def _chain(self) -> Json:
        return {"agent": self.agent, "session": self.session_id, "cwd": self.cwd}

    def _derive(self, session_id: str) -> Tracer:
        """Return a tracer with these settings, which ends when this one does."""
        other = copy.copy(self)
        other.session_id, other._parent, other._spawn = session_id, self, None
        return other

    def _over(self) -> bool:
        return self._ended or (self._parent is not None and self._parent._over())

    def _use(self) -> None:
        if self._over():
            raise RuntimeError("the tracer has ended")
        self._used = True

    def _tool(self, name: str, args: Any, given: str | None, timeout: float) -> ToolCall:
        if not isinstance(name, str) or not name:
            raise ValueError(f"a tool's name is a string, not {name!r}")
        self._use()
        # The ledger passes over an id that it has. Some models repeat theirs, and only the ledger
        # knows those of an earlier run or another process.
        call_id = f"{str(given)[:180]}:{new_id()[:12]}" if given else new_id()
        return ToolCall(self, name[:200], {} if args is None else args, call_id, timeout)

    def _prompt(self, text: str, *, again: bool = True) -> None:
        """Without `again`, a prompt that repeats the last one is left out."""
        whose = (self.session_id, self.agent_id)
        if again or self._prompts.get(whose) != text:
            if len(self._prompts) > 100:
                self._prompts.clear()
            self._prompts[whose] = text
            self._seal(kind="prompt", prompt=text)

    def _seal(self, **spec: Any) -> None:
        self._use()
        self._record(spec)

    def _record(self, spec: Json) -> None:
        spec = {"key": new_id(), "timestamp": now(), "env": {"cwd": self.cwd}, **spec}
        if self.agent_id:
            spec["agent_id"] = self.agent_id
        self._link.record("/v1/specs", {**self._chain, "specs": [spec]})

    def _end(self, reason: str, error: BaseException | None) -> None:
        if self._ended:
            return
        self._ended = True
        if self._spawn:
            self._spawn.__exit__(None, error, None)
        elif self._used:
            said = _text(f"the run ended: {reason}")
            self._record({"kind": "note", "response": said, "success": error is None})
