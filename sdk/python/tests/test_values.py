import dataclasses
import datetime
import decimal
import enum
import hashlib
import json
import random
from pathlib import Path

import pytest

from purser import Refused
from purser._json import encode, plain


class Colour(str, enum.Enum):
    RED = "red"


@dataclasses.dataclass
class Login:
    user: str
    pin: str = dataclasses.field(repr=False)


class Hostile:
    def __repr__(self):
        raise ValueError

    def __getattr__(self, name):
        raise ValueError


cycle = [1]
cycle.append(cycle)
shared = [1]

FORMS = {
    "text": (b"caf\xc3\xa9", "café"),
    "binary": (b"\xff\0", {"bytes": 2, "sha256": hashlib.sha256(b"\xff\0").hexdigest()}),
    "date": (datetime.datetime(2026, 1, 2, 3, 4), "2026-01-02T03:04:00"),
    "floats": ([float("nan"), -float("inf"), 0.5], ["NaN", "-Infinity", 0.5]),
    "numbers": ((decimal.Decimal("1.10"), 10**20, 1 << 1024), ["1.10", 10**20, hex(1 << 1024)]),
    "cycle": (cycle, [1, "[cycle]"]),
    "shared": ([shared, shared], [[1], [1]]),
    "keys": ({1: "a", "1": "b", (2,): "c"}, {"1": "a", "1'": "b", "(2,)": "c"}),
    "set": ({"b", "a"}, ["a", "b"]),
    "surrogate": ("a\udc80", "a\\udc80"),
    "known": ([Path("a/b"), Colour.RED, Login("ada", "1")], ["a/b", "red", {"user": "ada"}]),
    "object": ([Hostile(), range(3)], ["<Hostile>", "range(0, 3)"]),
}


def test_values_that_are_not_json_have_their_stated_forms(books, tracer):
    given = {name: value for name, (value, _) in FORMS.items()}
    want = {name: form for name, (_, form) in FORMS.items()}
    with tracer.tool("odd", given) as call:
        call.result(given)
    assert books.calls() == [("odd", want, "success", want)]


def test_deep_wide_and_huge_values_break_no_call(books, tracer):
    deep = wide = []
    for _ in range(5000):
        deep = [deep]
    for _ in range(60):
        wide = [wide, wide]
    numbers = iter(range(3))
    for value in (deep, "x " * 4_100_000, numbers, "not an object"):
        with tracer.tool("odd", value if value == "not an object" else {"v": value}):
            pass
    assert list(numbers) == [0, 1, 2]
    assert len(encode(plain(wide))) < 8_000_000
    assert books.session()["no_result"] == 0


def test_a_huge_argument_hides_no_other(tracer, monkeypatch):
    monkeypatch.setattr("purser._json.ROOM", 20_000)
    with pytest.raises(Refused, match="no-secret"):
        tracer.tool("t", {"rows": [[0] * 100] * 100, "then": ["forbidden"]}).__enter__()


def test_any_nesting_of_values_becomes_json():
    rng = random.Random(1)
    leaves = [value for value, _ in FORMS.values()] + [None, "", "\0"]
    keys = [None, 1, "1", "1'", b"k", "\ud800", "\\ud800", Hostile(), Colour.RED, "red"]

    def make(depth):
        if depth == 0:
            return rng.choice(leaves)
        items = [make(rng.randrange(depth)) for _ in range(rng.randrange(5))]
        return rng.choice([items, tuple(items), {rng.choice(keys): item for item in items}])

    for _ in range(300):
        value = make(4)
        copy = plain(value)
        assert json.loads(encode(copy)) == copy == plain(copy)
        assert not isinstance(value, dict) or len(copy) == len(value)
