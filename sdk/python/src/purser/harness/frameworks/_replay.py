"""Tells which reply, and which call, of the log a framework has come to again."""

from collections import Counter
from dataclasses import dataclass

from purser._json import Json
from purser.harness._types import Event
from purser.harness.frameworks._log import Call, Log, calls_of, digest, note


@dataclass
class _Named:
    """A call in a reply, under its id in the log, and under the model's own."""

    call: Call
    given_id: str
    within: str
    taken: bool = False


class Replay:
    def __init__(self, log: Log) -> None:
        self._start, self._ids = log.start, log.ids
        self._replies = list(log.replies)
        self._named: list[_Named] = []
        self._counts: Counter[str] = Counter()
        self.succeeded: dict[str, str] = {}  # the digest of each such call, by its id

    def recall(self, place: str, request: str) -> Event | None:
        """The next reply at this place in the user's code.

        A request may differ from run to run, as by the time in its prompt. So it decides only
        between replies that were asked for at one place at once.
        """
        here = [event for event in self._replies if note(event)["place"] == place]
        same = [event for event in here if note(event)["request"] == request]
        found = same or [event for event in here[:1] if not note(event).get("crowded")]
        if not found:
            return None
        self._replies.remove(found[0])
        self.know(found[0])
        return found[0]

    def fresh_id(self, given: str) -> str:
        """Some servers give every call one id, or none."""
        if not given or given in self._ids or len(given) > 200:
            given = f"call_{digest(given, len(self._ids))}"
        self._ids.add(given)
        return given

    def know(self, message: Event) -> None:
        calls = calls_of(message)
        given = note(message).get("ids") or [call.id for call in calls]
        within = note(message).get("within", "")
        self._named[:0] = [_Named(c, id, within) for c, id in zip(calls, given, strict=True)]

    def id_for(self, name: str, input: Json, given_id: str | None, within: str) -> tuple[str, bool]:
        """Return an id that a call has in each run, and whether a model has asked for the call."""
        likeness = digest(name, input)
        here = [n for n in self._named if n.within == within and n.call.name == name]
        if named := [n for n in here if n.given_id == given_id]:
            # A node that is tried again makes all its calls again, and some have had their effect.
            done = named[0].taken and self.succeeded.get(named[0].call.id) == likeness
            if done and all(n.taken for n in named):
                return named[0].call.id, True
        else:
            named = [n for n in here if n.call.input == input]
        for n in named:
            if not n.taken:
                n.taken = True
                return n.call.id, True
        self._counts[key := digest(self._start, within, likeness)] += 1
        return f"call_{digest(key, self._counts[key])}", bool(named)
