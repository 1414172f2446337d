"""Chooses the reply to a conversation, in no API's format."""

import uuid
from dataclasses import dataclass, field
from typing import Any, Literal

Json = dict[str, Any]
# What a conversation boils down to: who spoke ("result" is a tool's result), and what.
Entry = tuple[Literal["user", "assistant", "result"], str]


@dataclass
class Reply:
    """One model response. `input_tokens` leaves the cached tokens out."""

    turn: str | None = None  # None: a side request, not a step of the script
    step: int | None = None
    think: str = ""
    say: str = ""
    calls: list[Json] = field(default_factory=list)
    input_tokens: int = 10
    cached_tokens: int = 0
    output_tokens: int = 5
    pause: float = 0  # seconds between streamed events
    stop: str = ""  # in Anthropic's words, where it is not the usual reason
    fail: list[int | str] = field(default_factory=list)  # what the first tries get
    id: str = field(default_factory=lambda: uuid.uuid4().hex[:24])


def choose(scenario: Json, entries: list[Entry], has_tools: bool) -> Reply:
    """Find the newest scripted prompt, then skip the steps already played after it."""
    for at in reversed(range(len(entries))):
        role, text = entries[at]
        if role != "user":
            continue
        for side in scenario.get("side", []):
            if side["match"] in text and all(r == "user" for r, _ in entries[at:]):
                return Reply(say=side["say"])
        turns = [t for t in scenario["turns"] if t.get("steps") and t["prompt"] in text]
        if turns and has_tools:
            newest = max(turns, key=lambda turn: text.rfind(turn["prompt"]))
            return next_step(newest, entries[at + 1 :])
    return Reply(say="Side reply.")


def next_step(turn: Json, since: list[Entry]) -> Reply:
    said = "\n".join(text for role, text in since if role == "assistant")
    unmatched = sum(role == "result" for role, _ in since)
    for number, step in enumerate(turn["steps"]):
        calls = step.get("calls", [])
        played = unmatched > 0 if calls else step.get("say", "") in said
        unmatched -= len(calls)
        if not played:
            return Reply(
                turn=turn["prompt"],
                step=number,
                think=step.get("think", ""),
                say=step.get("say", ""),
                calls=calls,
                input_tokens=step.get("input_tokens", 100 + number),
                cached_tokens=1000,
                output_tokens=20 + number,
                pause=step.get("pause", 0),
                stop=step.get("stop", ""),
                fail=step.get("fail", []),
            )
    return Reply(turn=turn["prompt"], say="Nothing more to do.")
