"""What the APIs share in reading, checking and writing a conversation."""

import json
from typing import Any, Literal

from scripted.script import Json


def text_of(content: Any) -> str:
    """Flatten a string, a content block or a list of either."""
    if isinstance(content, list):
        return "\n".join(text_of(part) for part in content)
    if isinstance(content, dict):
        return text_of(content.get("text") or content.get("encrypted_content"))
    return content or ""


def speaker(role: str) -> Literal["user", "assistant"]:
    return "assistant" if role in ("assistant", "model") else "user"


def halves(text: str) -> list[str]:
    """Stream everything in two pieces, so that clients have to join deltas."""
    return [text[: len(text) // 2], text[len(text) // 2 :]]


def dumps(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def arguments(call: Json) -> str:
    return call.get("raw") or dumps(call["input"])


def require(condition: object, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


class Pairing:
    """Holds a conversation to the rule that each call is answered once, and at once."""

    def __init__(self) -> None:
        self.seen: set[str] = set()
        self.open: set[str] = set()

    def call(self, call_id: str, given: Any) -> None:
        require(call_id and call_id not in self.seen, f"call ids must be unique: {call_id}")
        require(isinstance(given, dict), f"the input of {call_id} must be an object")
        self.seen.add(call_id)
        self.open.add(call_id)

    def result(self, call_id: str) -> None:
        require(call_id in self.open, f"a result without a call: {call_id}")
        self.open.remove(call_id)

    def settled(self) -> None:
        require(not self.open, f"calls without results: {sorted(self.open)}")
