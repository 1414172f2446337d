"""What the package raises."""

from collections.abc import Sequence
from typing import Any


class PurserError(RuntimeError):
    """purser is not set up, or the server turned a request down."""


class Unavailable(PurserError):
    """The server gave no answer. It may later."""


class Problem(PurserError):
    """The server's refusal of a request, which sending it again will not change."""

    def __init__(self, message: str, body: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.body = body or {}


class Refused(PermissionError):
    """A call did not run. The text is written for the model to read.

    `rules` and `reason` are the policy's, and empty if it was never asked. `hold` is the id to
    approve, if the call still waits for a person.
    """

    def __init__(
        self, message: str, *, rules: Sequence[str] = (), reason: str = "", hold: str | None = None
    ) -> None:
        super().__init__(message)
        self.rules = tuple(rules)
        self.reason = reason
        self.hold = hold
