"""One tool call: its decision, the wait for a person, and its result."""

from __future__ import annotations

import asyncio
import threading
import time
from dataclasses import dataclass
from functools import partial
from types import TracebackType
from typing import TYPE_CHECKING, Any

from purser import _place
from purser._errors import Problem, PurserError, Refused, Unavailable
from purser._json import Json, describe, encode, plain
from purser._link import later, log, start

if TYPE_CHECKING:
    from purser._tracer import Tracer

_POLL = 0.2  # seconds


@dataclass(frozen=True)
class Hold:
    """A call that waits for `purser approve ID`."""

    id: str
    tool: str
    rules: tuple[str, ...]
    reason: str
    message: str


def announce(hold: Hold) -> None:
    log.warning("%s", hold.message)


def _on_event_loop() -> bool:
    try:
        return asyncio.get_running_loop() is not None
    except RuntimeError:
        return False


class ToolCall:
    """What `Tracer.tool` returns, for one `with` or `async with`.

    Entering raises `Refused` unless the call may run. Leaving seals its outcome, and lets any
    exception through.
    """

    def __init__(self, tracer: Tracer, name: str, args: Any, call_id: str, timeout: float) -> None:
        self.id = call_id
        self._tracer, self._timeout = tracer, timeout
        self._body: Json = {**tracer._chain, "tool": name, "call_id": call_id}
        # A copy, so that a tool which changes its arguments is not taken to have run with others.
        self._body["arguments"] = plain(args)
        if tracer.agent_id:
            self._body["agent_id"] = tracer.agent_id
        self._lock = threading.Lock()
        self._decision: Json = {}
        self._announced = ""
        self._entered = self._closed = False
        self._began = 0.0
        self._result: Any = None
        self._status = "success"

    def result(self, value: Any) -> None:
        """Set what the tool returned."""
        self._result = value

    def fail(self, value: Any) -> None:
        """Set what the tool returned, where it reports a failure without raising."""
        self._result, self._status = value, "failure"

    def __enter__(self) -> ToolCall:
        deadline = self._enter()
        try:
            while not self._ask():
                if _on_event_loop():
                    raise self._unanswered("waiting would block the event loop (use `async with`)")
                self._announce(deadline)
                while not self._answered(deadline, wait=1):
                    time.sleep(0.02)
        except BaseException as error:
            self._abandon(error)
            raise
        self._began = time.perf_counter()
        return self

    async def __aenter__(self) -> ToolCall:
        deadline = self._enter()
        try:
            while not await start(self._ask):
                self._announce(deadline)
                # No thread waits, so any number of calls can.
                while not await start(lambda: self._answered(deadline, wait=0)):
                    await asyncio.sleep(_POLL)
        except Exception as error:
            await start(partial(self._abandon, error))
            raise
        except BaseException as error:
            later(partial(self._abandon, error))
            raise
        self._began = time.perf_counter()
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._close(self._outcome(error))

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        outcome = self._outcome(error)
        await start(lambda: self._close(outcome))

    def _enter(self) -> float:
        if self._entered:
            raise RuntimeError("a call is entered once: ask the tracer for another")
        self._entered = True
        return time.monotonic() + self._timeout

    def _ask(self) -> bool:
        """Return True if the call may run, and False if it is held."""
        with self._lock:
            if self._closed:  # its task was cancelled first
                return False
            try:
                self._decision = decision = self._decide()
            except PurserError as error:
                lost = error if isinstance(error, Unavailable) else None
                if lost and self._tracer.fail_mode == "open" and not self._decision:
                    tracer, self._closed = self._tracer, True
                    tracer._link.missed(tracer.agent, tracer.session_id, self._body["tool"], lost)
                    return True
                raise Refused(f"purser refused this call, and it did not run: {error}") from error
            if decision.get("run") is True or decision.get("pending"):
                return decision["run"] is True
            self._closed = not decision.get("unsealed")  # the server has sealed it as blocked
            raise self._refusal(decision.get("message") or "purser refused this call.")

    def _decide(self) -> Json:
        tracer, question = self._tracer, {**self._body, "wait": True, "seal": True}
        if tracer._link.private:
            return tracer._link.request("/v1/decisions", encode(question))
        try:
            question["place"] = _place.describe(tracer._project)
            return tracer._link.request("/v1/decisions", encode(question))
        except Problem as problem:
            if problem.body.get("code") != "other_project":
                raise
            tracer._project = problem.body.get("project", "")
        question["place"] = _place.describe(tracer._project)
        return tracer._link.request("/v1/decisions", encode(question))

    def _announce(self, deadline: float) -> None:
        decision = self._decision
        if decision["hold"] != self._announced and time.monotonic() < deadline:
            self._announced = decision["hold"]
            rules, reason = tuple(decision.get("rules") or ()), decision.get("reason", "")
            hold = Hold(decision["hold"], self._body["tool"], rules, reason, decision["message"])
            self._tracer._on_hold(hold)

    def _answered(self, deadline: float, wait: float) -> bool:
        left = deadline - time.monotonic()
        if left <= 0:
            waited = f"nobody answered within {self._timeout:g} s"
            raise self._unanswered(waited if self._timeout else "")
        if self._tracer._over():
            raise self._unanswered("the tracer has ended")
        try:
            path = f"/v1/holds/{self._decision['hold']}?wait={min(wait, left):.3f}"
            return bool(self._tracer._link.request(path)["state"] != "waiting")
        except Unavailable:  # the hold is in the ledger, and outlives the server
            return False
        except PurserError as error:
            raise self._unanswered(str(error)) from error

    def _unanswered(self, why: str) -> Refused:
        hold, rules = self._decision["hold"], self._decision.get("rules") or ["policy"]
        refusal = self._refusal(
            f"purser is holding this call for a person ({rules[0]}): "
            f"{self._decision.get('reason', '').removesuffix('.')}. "
            f"It did not run{', as ' if why else ''}{why}. "
            f"After `purser approve {hold}`, make exactly the same call again."
        )
        refusal.hold = hold
        return refusal

    def _refusal(self, message: str) -> Refused:
        rules, reason = self._decision.get("rules") or (), self._decision.get("reason", "")
        if rules and f"({rules[0]})" not in message:
            message += f" It was held by the policy ({rules[0]}): {reason}"
        return Refused(message, rules=rules, reason=reason)

    def _abandon(self, cause: BaseException) -> None:
        said = str(cause) if isinstance(cause, Refused) else f"it never ran: {describe(cause)}"
        self._close({"status": "blocked", "result": said})

    def _outcome(self, error: BaseException | None) -> Json:
        took = round((time.perf_counter() - self._began) * 1000, 3)
        if error is not None and self._status != "blocked":
            self._result, self._status = {"error": describe(error)}, "failure"
        return {"status": self._status, "result": plain(self._result), "duration_ms": took}

    def _close(self, outcome: Json) -> None:
        with self._lock:
            if not self._closed:
                self._closed = True
                self._tracer._link.record("/v1/completions", self._body | outcome)
