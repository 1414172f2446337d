"""Turns any value into JSON, in the forms that docs/python.md states."""

import dataclasses
import datetime
import decimal
import enum
import hashlib
import json
import math
import os
import uuid
from collections import deque
from collections.abc import Iterable, Mapping, Set
from typing import Any

Json = dict[str, Any]

# In characters. At six bytes each, a call's arguments fit in the server's 64 MiB.
ROOM = 8_000_000
MAX_DEPTH = 100
_SHORT = 4096  # a text that is never cut
_NODE = 16  # what a value costs besides its text

_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False).encode


def encode(value: Any) -> bytes:
    """Encode what is JSON already. Half of a surrogate pair becomes a question mark."""
    return _encode(value).encode(errors="replace")


def plain(value: Any) -> Any:
    """Return a copy of `value` that is JSON. It never raises, and consumes no iterator."""
    if value is None or _is_short(value):
        return value
    if type(value) is dict and len(value) <= 100:  # the usual arguments, which need no walk
        flat = value.copy()
        if all(map(_is_short, (*flat, *flat.values()))):
            return flat
    walk = _Walk(ROOM)
    copy = walk.value(value, 0)
    if walk.room >= 0 or not isinstance(value, dict) or not value:
        return copy
    # One huge argument must not hide the others from the policy.
    share, members = max(ROOM // len(value), _SHORT), Json()
    for key, member in list(value.items()):
        members[_name(key, members)] = _Walk(share).value(member, 1)
    return members


def _is_short(value: Any) -> bool:
    return type(value) is str and len(value) <= _SHORT and value.isascii()


def exact(value: Any, what: str) -> Any:
    """Like `plain`, for a value whose digest others must be able to compute again."""
    walk = _Walk(8 * ROOM)
    copy = walk.value(value, 0)
    if walk.lost:
        raise TypeError(f"the {what} cannot be digested, as it has {walk.lost}")
    return copy


def describe(error: BaseException) -> str:
    try:
        text = str(error)
    except Exception:
        text = ""
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def _repr(value: Any) -> str:
    try:
        return repr(value)
    except Exception:
        return f"<{type(value).__name__}>"


def _text(text: str) -> str:
    text = str.__str__(text)  # of a subclass, such as an enum, the plain string
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def _name(key: Any, taken: Json) -> str:
    """Keys such as 1 and "1" stay apart, as the gate denies a call that repeats one."""
    name = _text(key if isinstance(key, str) else _repr(key))
    while name in taken:
        name += "'"
    return name


class _Walk:
    def __init__(self, room: int) -> None:
        self.room = room
        self.lost = ""  # what the copy does not show
        self._above: set[int] = set()

    def value(self, value: Any, depth: int) -> Any:
        self.room -= _NODE
        if value is None or value is True or value is False:
            return value
        if type(value) is str:
            return self._string(value)
        if id(value) in self._above:
            return self._lose("a cycle", "[cycle]")
        if depth > MAX_DEPTH:
            return self._lose(f"over {MAX_DEPTH} levels", "[too deep]")
        self._above.add(id(value))
        try:
            return self._other(value, depth + 1)
        except Exception:  # the object's own code failed, or another thread changed it
            return self._opaque(value)
        finally:
            self._above.discard(id(value))

    def _other(self, value: Any, depth: int) -> Any:
        if isinstance(value, dict | Mapping):
            return self._members(list(value.items()), depth)
        if isinstance(value, enum.Enum):
            return self.value(value.value, depth)
        if isinstance(value, int):  # the gate reads numbers as doubles
            return int(value) if value.bit_length() < 1000 else self._string(hex(value))
        if isinstance(value, float):
            return float(value) if math.isfinite(value) else json.dumps(float(value))
        if isinstance(value, list | tuple | deque):
            return self._items(value, depth)
        if isinstance(value, str):
            return self._string(value)
        if isinstance(value, bytes | bytearray | memoryview):
            return self._bytes(bytes(value))
        if isinstance(value, Set):
            return sorted(self._items(value, depth), key=repr)
        if isinstance(value, datetime.date | datetime.time):
            return value.isoformat()
        if isinstance(value, os.PathLike):
            return self._string(os.fsdecode(value))
        if isinstance(value, decimal.Decimal | uuid.UUID | datetime.timedelta):
            return self._string(str(value))
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            shown = [field.name for field in dataclasses.fields(value) if field.repr]
            return self._members([(name, getattr(value, name)) for name in shown], depth)
        if hasattr(type(value), "__pydantic_fields__"):
            return self.value(value.model_dump(warnings=False), depth)
        return self._opaque(value)

    def _members(self, members: Iterable[tuple[Any, Any]], depth: int) -> Json:
        copy = Json()
        for key, member in members:
            name = _name(key, copy)
            self.room -= len(name)
            if self.room < 0:
                copy["[cut]"] = self._lose("too much in it", "[cut]")
                break
            copy[name] = self.value(member, depth)
        return copy

    def _items(self, items: Iterable[Any], depth: int) -> list[Any]:
        copy = []
        for item in items:
            if self.room < 0:
                copy.append(self._lose("too much in it", "[cut]"))
                break
            copy.append(self.value(item, depth))
        return copy

    def _string(self, text: str) -> str:
        text, keep = _text(text), max(self.room, _SHORT)
        self.room -= len(text)
        if len(text) <= keep:
            return text
        note = f"[cut: {len(text)} characters, sha256 {hashlib.sha256(text.encode()).hexdigest()}]"
        return self._lose("too much in it", f"{text[:keep]}\n{note}")

    def _bytes(self, data: bytes) -> Any:
        """Text stays text, so that the policy can read a command and a secret is redacted."""
        try:
            if b"\0" not in data:
                return self._string(data.decode())
        except UnicodeDecodeError:
            pass
        self.room -= 100
        return {"bytes": len(data), "sha256": hashlib.sha256(data).hexdigest()}

    def _opaque(self, value: Any) -> str:
        return self._lose(f"an object of type {type(value).__name__}", self._string(_repr(value)))

    def _lose(self, what: str, instead: str) -> str:
        self.lost = what
        return instead
