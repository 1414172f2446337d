"""Records the replies of every LangChain chat model, and plays them back."""

from collections.abc import AsyncIterator, Iterator
from contextvars import ContextVar
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import (
    AIMessage,
    AIMessageChunk,
    BaseMessage,
    message_to_dict,
    messages_from_dict,
)
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import ensure_config
from langchain_core.tools import BaseTool

from purser._json import Json, plain
from purser.harness.frameworks._bridge import Pending, patch, setting
from purser.harness.frameworks._log import Call, Reply, usage
from purser.harness.frameworks._turn import Asking, Turn, current

_CUT = ("max_tokens", "length", "MAX_TOKENS")


class Run(BaseCallbackHandler):
    """What the models need to know of the graph."""

    run_inline = True

    def __init__(self, tools: list[BaseTool]) -> None:
        self.tools = tools  # purser's
        self.served: set[str] = set()  # the user's, in nodes that can run purser's too
        self._tasks: dict[str, Any] = {}

    def on_chain_start(self, *_: Any, metadata: Json | None = None, **__: Any) -> None:
        if metadata and (space := metadata.get("langgraph_checkpoint_ns")):
            step = metadata.get("langgraph_step"), metadata.get("langgraph_path")
            self._tasks.setdefault(space, step)

    def place(self) -> list[Any]:
        """A namespace is `node:id|node:id`, and its ids are new in each run. Steps are not."""
        parts = ensure_config()["metadata"].get("langgraph_checkpoint_ns", "").split("|")
        return [
            (part.partition(":")[0], self._tasks.get("|".join(parts[: at + 1])))
            for at, part in enumerate(parts)
        ]


run: ContextVar[Run | None] = ContextVar("run", default=None)
_asking = ContextVar("asking", default=False)  # a model may wrap another


class _Tap(BaseCallbackHandler):
    """A model streams if one of its handlers has the two `tap_` methods."""

    run_inline = raise_error = True

    def __init__(self, asking: Asking) -> None:
        self._asking = asking

    def on_llm_new_token(self, token: Any, *, chunk: Any = None, **_: Any) -> None:
        self._asking.say(str(chunk.message.text) if chunk else "")

    def tap_output_iter(self, run_id: Any, output: Any) -> Any:
        return output

    tap_output_aiter = tap_output_iter


def _ask(turn: Turn, messages: list[BaseMessage]) -> Pending[Asking]:
    place = graph.place() if (graph := run.get()) else None
    return turn.ask(place, [str(message.text) for message in messages[-2:]])


def _names(value: Any) -> Iterator[str]:
    """Of the tools in a request, whose form is the provider's."""
    if isinstance(value, dict) and isinstance(value.get("name"), str):
        yield value["name"]
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _names(inner)


def _equip(model: Any, asking: Asking, manager: Any, options: Json) -> Any:
    if manager:
        manager.handlers = [*manager.handlers, _Tap(asking)]
    bound = set(_names(plain(options.get("tools"))))
    if (graph := run.get()) and bound & graph.served:
        more = [tool for tool in graph.tools if tool.name not in bound]
        if more:
            options["tools"] = [*options["tools"], *model.bind_tools(more).kwargs["tools"]]
    if getattr(model, "stream_usage", False) is None:  # ChatOpenAI, at another address
        return model.model_copy(update={"stream_usage": True})
    return model


def _reply(result: ChatResult) -> Reply:
    message = result.generations[0].message
    assert isinstance(message, AIMessage)
    about, used = message.response_metadata, Json(message.usage_metadata or {})
    cache = used.get("input_token_details") or {}
    return Reply(
        text=str(message.text),
        calls=[Call(call["id"] or "", call["name"], call["args"]) for call in message.tool_calls],
        native=[plain(message_to_dict(each.message)) for each in result.generations],
        model=about.get("model_name") or about.get("model") or "",
        thinking="".join(str(block.get("reasoning", "")) for block in message.content_blocks),
        cut=any(about.get(key) in _CUT for key in ("stop_reason", "finish_reason", "done_reason")),
        usage=usage(
            used.get("input_tokens", 0),
            used.get("output_tokens", 0),
            cache.get("cache_read") or 0,
            sum(
                n or 0
                for key, n in cache.items()
                if key.startswith(("cache_creation", "ephemeral"))
            ),
        ),
    )


def _recalled(asking: Asking) -> ChatResult:
    messages = messages_from_dict(asking.recalled)
    return ChatResult(generations=[ChatGeneration(message=message) for message in messages])


def _generate(
    original: Any,
    model: Any,
    messages: Any,
    stop: Any = None,
    run_manager: Any = None,
    **options: Any,
) -> Any:
    if not (turn := current()) or _asking.get():
        return original(model, messages, stop, run_manager, **options)
    with _ask(turn, messages).wait() as asking, setting(_asking, True):
        if asking.recalled:
            return _recalled(asking)
        model = _equip(model, asking, run_manager, options)
        result = original(model, messages, stop, run_manager, **options)
        asking.record(_reply(result)).wait()
        return result


async def _agenerate(
    original: Any,
    model: Any,
    messages: Any,
    stop: Any = None,
    run_manager: Any = None,
    **options: Any,
) -> Any:
    if not (turn := current()) or _asking.get():
        return await original(model, messages, stop, run_manager, **options)
    with await _ask(turn, messages) as asking, setting(_asking, True):
        if asking.recalled:
            return _recalled(asking)
        model = _equip(model, asking, run_manager, options)
        result = await original(model, messages, stop, run_manager, **options)
        await asking.record(_reply(result))
        return result


# The user's code may act on a piece only once the reply is in the log, so it gets one piece.


def _chunk(message: AIMessage) -> AIMessageChunk:
    return AIMessageChunk(**{k: v for k, v in message if k != "type"}, chunk_position="last")


def _stream(original: Any, model: Any, *args: Any, **options: Any) -> Iterator[Any]:
    if not current() or _asking.get():
        yield from original(model, *args, **options)
    else:
        yield _chunk(model.invoke(*args, **options))


async def _astream(original: Any, model: Any, *args: Any, **options: Any) -> AsyncIterator[Any]:
    if not current() or _asking.get():
        async for chunk in original(model, *args, **options):
            yield chunk
    else:
        yield _chunk(await model.ainvoke(*args, **options))


def install() -> None:
    patch(BaseChatModel, "_generate_with_cache", _generate)
    patch(BaseChatModel, "_agenerate_with_cache", _agenerate)
    patch(BaseChatModel, "stream", _stream)
    patch(BaseChatModel, "astream", _astream)
