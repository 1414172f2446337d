"""Finding harnesses among the installed packages."""

import importlib
import inspect
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from importlib.metadata import entry_points
from typing import Any, cast

from purser._errors import PurserError
from purser._json import describe
from purser.harness._session import HarnessAdapter

GROUP = "purser.adapters"


def import_object(source: str) -> Any:
    """Import `module:name` or `folder/file.py:name`."""
    module, _, name = source.rpartition(":")
    if not module or not name.strip():
        raise PurserError(f"{source!r} is not of the form MODULE:NAME, as in app:graph")
    if module.endswith(".py"):
        folder, module = os.path.split(os.path.abspath(module.removesuffix(".py")))
        if folder not in sys.path:
            sys.path.insert(0, folder)
    return reduce(getattr, name.strip().split("."), importlib.import_module(module))


def load(source: str) -> HarnessAdapter:
    """`source` names a harness, or something that returns one when it is called."""
    found = import_object(source)
    if inspect.isclass(found) or (callable(found) and not hasattr(found, "step")):
        found = found()
    lacks = [
        name
        for name in ("name", "version", "compatibility")
        if not isinstance(getattr(found, name, None), str)
    ]
    if not callable(getattr(found, "step", None)):
        lacks.append("step")
    if lacks:
        raise PurserError(f"{source} is no harness: it has no {', '.join(lacks)}")
    return cast(HarnessAdapter, found)


def sources() -> list[tuple[str, str]]:
    """The entry points' names and values."""
    return sorted((p.name, f"{p.module}:{p.attr or ''}") for p in entry_points(group=GROUP))


@dataclass
class Found:
    name: str
    source: str
    adapter: HarnessAdapter | None = None
    error: str = ""


def find_all() -> Iterator[Found]:
    for name, source in sources():
        try:
            yield Found(name, source, load(source))
        except (Exception, SystemExit) as error:
            yield Found(name, source, error=reason(error))


def reason(error: BaseException) -> str:
    return str(error) if isinstance(error, PurserError) else describe(error)


def taken_twice(name: str, found: list[str]) -> str:
    return f"the name {name} is taken by {' and '.join(found)}; uninstall one, or name its source"


class AdapterRegistry:
    """Harnesses by name. `errors` says why each that was found and is missing did not load."""

    def __init__(self) -> None:
        self._adapters: dict[str, HarnessAdapter] = {}
        self.errors: dict[str, str] = {}

    def discover(self) -> None:
        """Load the entry points of the group `purser.adapters`."""
        everything = list(find_all())
        for found in everything:
            rivals = [other.source for other in everything if other.name == found.name]
            if len(rivals) > 1:
                self.errors[found.name] = taken_twice(found.name, rivals)
            elif found.adapter is None:
                self.errors[found.name] = found.error
            else:
                self._adapters.setdefault(found.name, found.adapter)

    def register(self, adapter: HarnessAdapter) -> None:
        if self._adapters.setdefault(adapter.name, adapter) is not adapter:
            raise ValueError(f"the name {adapter.name} is taken")

    def get(self, name: str) -> HarnessAdapter:
        if name not in self._adapters:
            raise KeyError(self.errors.get(name, f"there is no harness named {name!r}"))
        return self._adapters[name]

    def names(self) -> list[str]:
        return sorted(self._adapters)

    def list(self) -> list[HarnessAdapter]:
        return [self._adapters[name] for name in self.names()]
