"""`init`: records the calls of the OpenAI, Anthropic and Google Gen AI clients.

Each client is patched where it sends a request, which all of its methods and helpers share.
"""

import atexit
import functools
import importlib
import os
import re
import threading
from collections.abc import Callable, Iterable
from typing import Any

from purser._json import Json, plain
from purser._link import log, start
from purser._tracer import Tracer, program_name
from purser.adapters._exchange import Exchange, text_of
from purser.adapters._tap import Tap, unfinished

Method = Callable[..., Any]
Opener = Callable[[tuple[Any, ...], Json], Tap | None]

_lock = threading.Lock()
_tracer: Tracer | None = None
_originals: dict[tuple[type, str], Method] = {}


def init(
    agent: str | None = None,
    session_id: str | None = None,
    providers: Iterable[str] | None = None,
    cwd: str | os.PathLike[str] | None = None,
    *,
    tracer: Tracer | None = None,
) -> Tracer:
    """Record each model call from now on, and return the tracer. It gates nothing.

    `providers` are of "openai", "anthropic" and "google"; by default, those that are installed.
    `agent` defaults to PURSER_AGENT or the script's name. Calling it again returns the same tracer.
    """
    global _tracer
    chosen = [providers] if isinstance(providers, str) else providers
    with _lock:
        names = list(_PROVIDERS if chosen is None else chosen)
        if unknown := [name for name in names if name not in _PROVIDERS]:
            raise ValueError(f"the provider {unknown[0]!r} is not one of {', '.join(_PROVIDERS)}")
        if tracer or _tracer is None or _tracer._over():
            _tracer = tracer or Tracer(agent or program_name(), session_id, cwd=cwd)
        for name in names:
            try:
                _patch(name)
            except ImportError:
                if chosen is not None:
                    raise
        atexit.unregister(shutdown)
        atexit.register(shutdown)
        return _tracer


def shutdown() -> None:
    """Undo `init`, and end its tracer. A stream that is still open is sealed as far as it came."""
    global _tracer
    with _lock:
        for (owner, name), original in _originals.items():
            setattr(owner, name, original)
        _originals.clear()
        tracer, _tracer = _tracer, None
    for tap in list(unfinished):
        tap.end()
    if tracer:
        tracer.end()


def _patch(provider: str) -> None:
    module_name, opener, methods = _PROVIDERS[provider]
    module = importlib.import_module(module_name)
    for class_name, name, wrap in methods:
        owner = getattr(module, class_name, None)
        if owner is None or not hasattr(owner, name):
            log.warning("purser: this version of %s is not known, and is not recorded", provider)
        elif (owner, name) not in _originals:
            original = _originals[owner, name] = getattr(owner, name)
            setattr(owner, name, functools.wraps(original)(wrap(original, _safely(opener))))


def _safely(opener: Opener) -> Opener:
    def opened(args: tuple[Any, ...], kwargs: Json) -> Tap | None:
        try:
            return opener(args, kwargs)
        except Exception:
            log.warning("purser: a model call is not recorded", exc_info=True)
            return None

    return opened


def _open(model: Any, messages: Any, read: Callable[[Exchange, Json], None]) -> Tap | None:
    tracer = _tracer
    if tracer is None or tracer._over():
        return None
    prompt = messages if isinstance(messages, str) else ""
    if isinstance(messages, list) and messages:
        last = plain(messages[-1])
        if last.get("role", "user") == "user":
            prompt = text_of(last.get("content") or last.get("parts"))
    return Tap(Exchange(tracer, str(model or ""), prompt), read)


def _opener(routes: dict[str, Callable[[Exchange, Json], None]]) -> Opener:
    def opener(args: tuple[Any, ...], kwargs: Json) -> Tap | None:
        options = kwargs["options"] if "options" in kwargs else args[2]
        read = routes.get(options.url.partition("?")[0])
        if not read or options.method.lower() != "post":
            return None
        body = options.json_data or {}
        return _open(body.get("model"), body.get("messages") or body.get("input"), read)

    return opener


def _open_google(args: tuple[Any, ...], kwargs: Json) -> Tap | None:
    given = dict(zip(("self", "http_method", "path", "request_dict"), args, strict=False)) | kwargs
    route = re.search(r"([^/]+):(?:streamG|g)enerateContent", given["path"])
    return route and _open(route[1], given["request_dict"].get("contents"), Exchange.read_gemini)


def _whole(tap: Tap, result: Any) -> tuple[Any, bool]:
    return result, tap.follow(result)


def _google_whole(tap: Tap, result: Any) -> tuple[Any, bool]:
    tap.event(result.body)
    return result, True


def _google_stream(tap: Tap, result: Any) -> tuple[Any, bool]:
    through = tap.athrough if hasattr(result, "__aiter__") else tap.through
    return through(result, lambda chunk: tap.event(chunk.body)), False


# Given a method's result, each of these returns what the caller gets, and whether it is whole.
Take = Callable[[Tap, Any], tuple[Any, bool]]


def _sync(take: Take) -> Callable[[Method, Opener], Method]:
    def wrap(original: Method, opener: Opener) -> Method:
        def method(*args: Any, **kwargs: Any) -> Any:
            if not (tap := opener(args, kwargs)):
                return original(*args, **kwargs)
            try:
                tap.exchange.begin()
                result, whole = take(tap, original(*args, **kwargs))
            except BaseException as error:
                tap.end(error)
                raise
            if whole:
                tap.end()
            return result

        return method

    return wrap


def _async(take: Take) -> Callable[[Method, Opener], Method]:
    def wrap(original: Method, opener: Opener) -> Method:
        async def method(*args: Any, **kwargs: Any) -> Any:
            if not (tap := opener(args, kwargs)):
                return await original(*args, **kwargs)
            try:
                await start(tap.exchange.begin)
                result, whole = take(tap, await original(*args, **kwargs))
            except BaseException as error:
                await tap.aend(error)
                raise
            if whole:
                await tap.aend()
            return result

        return method

    return wrap


_BASE_CLIENTS = [
    ("SyncAPIClient", "request", _sync(_whole)),
    ("AsyncAPIClient", "request", _async(_whole)),
]
_PROVIDERS = {
    "openai": (
        "openai._base_client",
        _opener({"/chat/completions": Exchange.read_chat, "/responses": Exchange.read_responses}),
        _BASE_CLIENTS,
    ),
    "anthropic": (
        "anthropic._base_client",
        _opener({"/v1/messages": Exchange.read_messages}),
        _BASE_CLIENTS,
    ),
    "google": (
        "google.genai._api_client",
        _open_google,
        [
            ("BaseApiClient", "request", _sync(_google_whole)),
            ("BaseApiClient", "request_streamed", _sync(_google_stream)),
            ("BaseApiClient", "async_request", _async(_google_whole)),
            ("BaseApiClient", "async_request_streamed", _async(_google_stream)),
        ],
    ),
}
