"""Action capsules: statements that hold digests, and link to a parent by its id."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypedDict

from purser._json import Json, encode, exact
from purser._link import connect, log, new_id
from purser._tracer import Tracer, program_name

if TYPE_CHECKING:
    from typing_extensions import Unpack


@dataclass(frozen=True)
class Statement:
    """A sealed action capsule. `warning` says where it claims less than was asked."""

    capsule_id: str
    capsule: Json
    warning: str | None = None


class Options(TypedDict, total=False):
    """What docs/actions.md describes as flags."""

    action: str | None
    operator: str | None
    developer: str | None
    verdict: str | None
    effect: Mapping[str, str] | str | None
    agent_output: Any
    confirms: str | Statement | None
    relation: str | None
    references: Sequence[str | Mapping[str, str]] | None
    decision: str | None
    approver: str | None
    human_disposed: bool
    action_id: str | None
    external_ref: str | None
    key: str | None
    tracer: Tracer | None


def seal(payload: Any = None, **options: Unpack[Options]) -> Statement:
    """Seal a statement about an action, whose request was `payload`.

    `confirms` names its parent, and `agent_output` is what was observed; without that nothing is
    sealed as confirmed. Only digests are kept. With `tracer` it goes in that tracer's session.
    """
    if isinstance(payload, bytes | bytearray | memoryview):
        raise TypeError("a payload is JSON: for someone else's bytes, use received()")
    action = {} if payload is None else {"payload": exact(payload, "payload")}
    return _send(action, options, "seal")


def received(
    artifact: bytes | bytearray | memoryview | str, *, type: str, **options: Unpack[Options]
) -> Statement:
    """Seal the SHA-256 of someone else's exact bytes, of the `type` that you declare."""
    if not isinstance(type, str) or not type:
        raise ValueError("type says what the bytes are, such as 'invoice'")
    digest = hashlib.sha256(artifact.encode() if isinstance(artifact, str) else artifact)
    return _send({"received": {"type": type, "digest": digest.hexdigest()}}, options, "carry")


def _send(action: Json, options: Options, name: str) -> Statement:
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(f"there is no option {min(unknown)!r}")
    given: Json = {option: value for option, value in options.items() if value is not None}
    tracer = given.pop("tracer", None)
    if "agent_output" in given:
        action["output"] = exact(given.pop("agent_output"), "agent_output")
    if isinstance(effect := given.get("effect"), Mapping):
        given["effect"] = effect.get("status", "dispatched")
        if effect.get("type"):
            given["action"] = effect["type"]
    if isinstance(parent := given.get("confirms"), Statement):
        given["confirms"] = parent.capsule_id
    if "references" in given:
        cited = given["references"]
        given["references"] = [{"digest": r} if isinstance(r, str) else dict(r) for r in cited]
    if parent is None:  # a child takes these from its parent
        action |= {"action": name, "developer": tracer.agent if tracer else program_name()}
    body: Json = {"actions": [{"key": new_id(), **action, **given}]}
    if tracer:
        tracer._use()
        body |= {"agent": tracer.agent, "session": tracer.session_id}
    link = tracer._link if tracer else connect()
    receipt = link.request("/v1/actions", encode(body))["receipts"][0]
    if warning := receipt.get("warning"):
        log.warning("purser: %s (pass agent_output=)", warning)
    return Statement(receipt["capsule_id"], receipt["capsule"], warning)
