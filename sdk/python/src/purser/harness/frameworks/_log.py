"""What a framework needs of a session's log."""

import hashlib
from dataclasses import dataclass, field
from typing import Any

from purser._json import Json, encode, plain
from purser.harness._types import Event, ToolResult, read_result

# The stop_reason of a reply after which the framework went on, though it has no call.
CONTINUE = "continue"


def digest(*values: Any) -> str:
    return hashlib.sha256(encode(plain(values))).hexdigest()[:24]


@dataclass
class Call:
    id: str
    name: str
    input: Json
    result: ToolResult = field(default_factory=ToolResult)


@dataclass
class Reply:
    """A model's reply. `native` is the framework's own form of it, as JSON."""

    text: str
    calls: list[Call]
    native: Any
    model: str = ""
    thinking: str = ""
    cut: bool = False  # by the limit on its tokens
    usage: Json = field(default_factory=dict)


def usage(prompt: int, output: int, cache_read: int, cache_write: int) -> Json:
    """All three frameworks count cached tokens as input, and purser does not."""
    return {
        "input_tokens": max(prompt - cache_read - cache_write, 0),
        "output_tokens": output,
        "cache_read_input_tokens": cache_read,
        "cache_creation_input_tokens": cache_write,
    }


@dataclass
class Said:
    """A message of an earlier turn. Each of its calls has a result."""

    role: str
    text: str
    calls: list[Call] = field(default_factory=list)


def note(event: Event) -> Json:
    """What a framework's harness has put in an event's metadata."""
    return event.metadata or {}


def calls_of(message: Event) -> list[Call]:
    blocks = message.payload.get("content") or ()
    return [
        Call(b["id"], b["name"], b.get("input") or {}) for b in blocks if b["type"] == "tool_use"
    ]


@dataclass
class Log:
    """A run of the framework begins with a prompt, and may span turns if it asks the user."""

    history: list[Said]
    start: int  # the seq of the prompt
    prompt: str
    answers: list[str]
    replies: list[Event]
    ids: set[str]  # of all calls in the session
    finished: bool


def read(events: list[Event]) -> Log:
    log = Log([], 0, "", [], [], set(), finished=True)
    results = {e.payload["tool_use_id"]: e.payload for e in events if e.type == "tool_result"}
    run: list[Said] = []
    asked = False
    for event in events:
        if event.type == "user.message" and asked:
            run.append(Said("user", event.text))
            log.answers.append(event.text)
            log.finished = asked = False
        elif event.type == "user.message" or (
            event.type == "pause_turn" and "prompt" in note(event)
        ):
            log.history += run
            log.start, log.prompt = event.seq, event.text or note(event)["prompt"]
            log.answers, log.replies, log.finished = [], [], False
            run = [Said("user", log.prompt)]
        elif event.type == "assistant.message":
            calls, stop = calls_of(event), event.payload.get("stop_reason")
            log.ids.update(call.id for call in calls)
            log.finished, asked = stop == "end_turn", bool(note(event).get("asks"))
            if "reply" in note(event):
                log.replies.append(event)
            calls = [call for call in calls if call.id in results]
            for call in calls:
                call.result = read_result(results[call.id])
            spoke = event.text.strip() and stop in ("end_turn", "max_tokens")
            if (calls or spoke) and not note(event).get("within"):
                run.append(Said("assistant", event.text, calls))
    return log
