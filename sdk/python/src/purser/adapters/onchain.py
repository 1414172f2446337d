"""Puts an onchain transaction to the policy and to the caller's guard before it is sent."""

import hashlib
import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Protocol, TypeVar

from purser._actions import seal
from purser._errors import PurserError, Refused, Unavailable
from purser._json import Json, describe, plain
from purser._link import log, new_id
from purser._tracer import Tracer

__all__ = ["Guard", "guarded_tx"]

R = TypeVar("R")

_ACTION = "onchain_tx"
_NOT_ASYNC = "guarded_tx awaits nothing: give it a plain guard and send, and call it in a thread"


class Guard(Protocol):
    def check(self, calls: list[Any], /) -> Any:
        """Return `allow`, and optionally `reasons` and `post`, as a mapping or as attributes."""


def guarded_tx(
    tracer: Tracer,
    guard: Guard,
    calls: Iterable[Any],
    send: Callable[[list[Any], Any], R],
    chain_id: int | None = None,
    guard_name: str = "tx-guard",
) -> R:
    """Return `send(calls, post)`, if the policy and then the guard allow the tool `OnchainTx`.

    A call is a mapping of `to` (or `target`), `value` and `data`, or a tuple of these. A refusal,
    or a crash of the guard, raises `Refused` with nothing sent. An action capsule is sealed before
    sending, and the receipt that `send` returns confirms it. A revert raises `RuntimeError`.
    """
    if any(map(inspect.iscoroutinefunction, (send, getattr(guard, "check", None)))):
        raise TypeError(_NOT_ASYNC)
    calls = [calls] if isinstance(calls, Mapping) else list(calls)
    request = {"chain_id": chain_id, "calls": [_describe(call) for call in calls]}
    with tracer.tool("OnchainTx", request) as running:
        try:
            post = _review(tracer, guard, guard_name, calls, request)
            attempt = _attempt(tracer, request)
        except Refused as refusal:
            running._result, running._status = str(refusal), "blocked"
            _state(tracer, action=_ACTION, verdict="denied", payload=request)
            raise
        # If this raises, the transaction may be on its way, so the statement stays open.
        receipt = send(calls, post)
        if inspect.iscoroutine(receipt):  # it would be sent after the call was sealed as done
            receipt.close()
            raise TypeError(_NOT_ASYNC)
        seen = _observe(receipt)
        running.result(seen)
        reverted = seen.get("status") == 0
        if attempt and "status" in seen:
            outcome = {"verdict": "errored", "effect": "reverted"} if reverted else {}
            ref = seen.get("transaction", "")
            _state(tracer, confirms=attempt, output=seen, external_ref=ref, **outcome)
        if reverted:
            raise RuntimeError(f"the transaction {seen.get('transaction', '')} was reverted")
    return receipt


def _get(source: Any, *names: str) -> Any:
    for name in names:
        value = source.get(name) if isinstance(source, Mapping) else getattr(source, name, None)
        if value is not None:
            return value
    return None


def _hex(value: Any) -> str:
    return "0x" + bytes(value).hex() if isinstance(value, bytes | bytearray) else str(value)


def _number(value: Any) -> int:
    if isinstance(value, str):
        return int(value, 16 if value[:2].lower() == "0x" else 10)
    return int(value or 0)


def _describe(call: Any) -> Json:
    if isinstance(call, tuple | list):
        call = dict(zip(("to", "value", "data"), call, strict=False))
    if not isinstance(call, Mapping):
        raise TypeError(f"a call is a mapping or a tuple, not {type(call).__name__}")
    target, data = _get(call, "to", "target"), _get(call, "data", "input") or b""
    try:
        data = bytes.fromhex(data.removeprefix("0x")) if isinstance(data, str) else bytes(data)
        value = _number(call.get("value"))
    except (TypeError, ValueError) as error:
        raise ValueError(f"a call's value is a number, and its data is hex: {error}") from None
    return {
        "target": None if target is None else _hex(target).lower(),
        "value": value,
        "selector": _hex(data[:4]) if len(data) >= 4 else None,
        "data_sha256": hashlib.sha256(data).hexdigest(),
        "data_length": len(data),
    }


def _review(tracer: Tracer, guard: Guard, name: str, calls: list[Any], request: Json) -> Any:
    """Seal the guard's verdict, and return its `post` if that is a yes."""
    crash, post = None, None
    try:
        verdict = guard.check(calls)
        allow, post = _get(verdict, "allow") is True, _get(verdict, "post")
        given = _get(verdict, "reasons") or []
        reasons = [given] if isinstance(given, str) else [str(reason) for reason in given]
        if [_describe(call) for call in calls] != request["calls"]:
            allow, reasons = False, ["it changed the calls that the policy had judged"]
    except Exception as error:
        crash, allow, reasons = error, False, [f"it failed with {describe(error)}"]
    reason = "; ".join(reasons)
    said = f"{name} {'allowed' if allow else 'refused'} the transaction"
    said += f": {reason}" if reason else ""
    review = plain({"guard": name, "allow": allow, "reasons": reasons, "post": post})
    tracer._seal(kind="note", response=plain(said), structured=review)
    if not allow:
        raise Refused(f"{said}. Nothing was sent.", reason=reason) from crash
    return post


def _attempt(tracer: Tracer, request: Json) -> str | None:
    try:
        return seal(request, action=_ACTION, effect="dispatched", tracer=tracer).capsule_id
    except PurserError as error:
        if isinstance(error, Unavailable) and tracer.fail_mode == "open":
            log.warning("purser: the transaction has no action capsule, as %s", error)
            return None
        raise Refused(f"purser refused this transaction, and nothing was sent: {error}") from error


def _observe(receipt: Any) -> Json:
    """What a receipt shows. Of a bare hash, the status is unknown."""
    if isinstance(receipt, bytes | str):
        return {"transaction": _hex(receipt)}
    seen: Json = {}
    if sent := _get(receipt, "transactionHash", "transaction_hash", "tx_hash", "hash"):
        seen["transaction"] = _hex(sent)
    for name, *others in (("status",), ("block", "blockNumber"), ("gas_used", "gasUsed")):
        value = _get(receipt, name, *others)
        try:
            if value is not None:
                seen[name] = _number(value)
        except (TypeError, ValueError):  # which must not hide the receipt of what was sent
            pass
    return seen


def _state(tracer: Tracer, **action: Any) -> None:
    chain = {"agent": tracer.agent, "session": tracer.session_id}
    tracer._link.record("/v1/actions", {**chain, "actions": [{"key": new_id(), **action}]})
