"""Puts a turn's events in an order that a reader of the log can follow."""

import asyncio
import time
from dataclasses import replace

from purser.harness._types import Event

_PULSE = 15  # seconds


class Voice:
    """Deltas belong to the message that follows them, so of replies that come at once only one
    streams, and the others are sealed after it.

    The runtime takes `end_turn` for the last word, and whether a reply was that shows only in
    what the framework does next. Until then it is kept back.
    """

    def __init__(self) -> None:
        self.queue: asyncio.Queue[Event | asyncio.Future[None] | None] = asyncio.Queue()
        self.kept: list[Event] = []
        self._speaker: object = None
        self._free = asyncio.Event()
        self._unsaid: dict[object, str] = {}
        self._heard = time.monotonic()

    def release(self) -> None:
        for event in self.kept:
            self.queue.put_nowait(event)
        self.kept = []

    async def sealed(self) -> None:
        """Return once all that has been said is on disk."""
        self.release()
        done: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.queue.put_nowait(done)
        await done

    def delta(self, speaker: object, text: str) -> None:
        if not text and time.monotonic() - self._heard < _PULSE:
            return
        text = self._unsaid.pop(speaker, "") + text
        if self._speaker not in (None, speaker):
            self._unsaid[speaker] = text
            return
        self.release()
        self._speaker, self._heard = speaker, time.monotonic()
        payload = {"index": 0, "delta": {"type": "text_delta", "text": text}}
        self.queue.put_nowait(Event(type="assistant.delta", payload=payload))

    async def say(self, speaker: object, events: list[Event]) -> None:
        while self._speaker not in (None, speaker):
            self._free.clear()
            await self._free.wait()
        self.release()
        self.kept = events
        self._unsaid.pop(speaker, None)
        self._give_way()

    def break_off(self, speaker: object) -> None:
        self._unsaid.pop(speaker, None)
        if self._speaker is speaker:
            problem = {"error_type": "model_error", "message": "the reply broke off"}
            self.kept = [Event(type="error", payload=problem)]
            self._give_way()

    def _give_way(self) -> None:
        self._speaker = None
        self._free.set()

    def last_word(self, answer: str, asks: bool) -> None:
        message = self.kept[-1] if self.kept else None
        if (
            message
            and not asks
            and "content" in message.payload
            and message.text.strip() == answer.strip()
        ):
            self.kept[-1] = replace(message, payload=message.payload | {"stop_reason": "end_turn"})
            return
        payload = {"content": [{"type": "text", "text": answer}], "stop_reason": "end_turn"}
        metadata = {"asks": True} if asks else None
        self.kept.append(Event(type="assistant.message", payload=payload, metadata=metadata))
