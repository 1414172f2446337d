"""Print the public names of the modules given, in the form that surface_test.go compares."""

import importlib
import inspect
import sys
from collections.abc import Callable, Iterator

# Users are handed these, and do not make them.
HANDED = ("ToolCall", "ToolRegistry", "EventStream")


def parameters(name: str, function: Callable[..., object]) -> Iterator[str]:
    for place, p in enumerate(inspect.signature(function).parameters.values()):
        if p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD):
            yield f"{name} takes {'*' if p.kind is p.VAR_POSITIONAL else '**'}"
        elif p.name not in ("self", "cls") and not p.name.startswith("_"):
            if p.kind is not p.POSITIONAL_ONLY:
                yield f"{name} takes {p.name}="
            if p.kind is not p.KEYWORD_ONLY:
                yield f"{name} takes {p.name} at {place}"
            if p.default is p.empty:
                yield f"{name} needs {p.name}"


def members(name: str, cls: type) -> Iterator[str]:
    package = cls.__module__.partition(".")[0]
    for base in cls.__mro__:
        if base not in (cls, object) and not base.__name__.startswith("_"):
            yield f"{name} is a {base.__name__}"
        if base.__module__.partition(".")[0] != package:
            continue  # a framework's own members come and go with its versions
        for key in [*vars(base), *inspect.get_annotations(base)]:
            if not key.startswith("_") or key in (
                "__enter__",
                "__aenter__",
                "__iter__",
                "__aiter__",
                "__call__",
            ):
                yield from describe(f"{name}.{key}", getattr(cls, key, None))
    for key in getattr(cls, "__abstractmethods__", ()):
        yield f"{name} needs its own {key}"
    init = inspect.getattr_static(cls, "__init__")
    if inspect.isfunction(init) and init.__module__ != "typing" and cls.__name__ not in HANDED:
        yield from parameters(name, init)


def describe(name: str, value: object) -> Iterator[str]:
    yield name
    if inspect.isclass(value):
        yield from members(name, value)
    elif inspect.isfunction(value) or inspect.ismethod(value):
        yield f"{name} is {'awaited' if inspect.iscoroutinefunction(value) else 'called'}"
        yield from parameters(name, value)


def main() -> None:
    for path in sys.argv[1:]:
        module = importlib.import_module(path)
        own = [
            key
            for key, value in vars(module).items()
            if getattr(value, "__module__", "") == path and key[0] != "_"
        ]
        for key in getattr(module, "__all__", own):
            print(*describe(f"py {path}.{key}", getattr(module, key)), sep="\n")


if __name__ == "__main__":
    main()
