"""LangChain and LangGraph: a callback handler, and a wrapper for a graph's tools."""

import functools
import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, TypeVar
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langchain_core.outputs import LLMResult
from langchain_core.runnables.config import ensure_config, var_child_runnable_config
from langchain_core.tools import BaseTool

from purser._call import ToolCall
from purser._errors import Refused
from purser._json import Json
from purser._tracer import Tracer
from purser.adapters._exchange import Exchange, text_of

__all__ = ["PurserCallbackHandler", "gated_tool"]

T = TypeVar("T", bound=BaseTool)

_GATED = "purser_gated"  # in the metadata of a tool that gates itself


def _for_thread(tracer: Tracer, *sources: Mapping[str, Any] | None) -> Tracer:
    for source in (*sources, ensure_config().get("configurable")):
        thread = (source or {}).get("thread_id")
        if thread not in (None, ""):
            return tracer if str(thread) == tracer.session_id else tracer._derive(str(thread))
    return tracer


def _arguments(given: Any) -> Any:
    if isinstance(given, str):
        with suppress(ValueError, RecursionError):
            if isinstance(parsed := json.loads(given), dict):
                return parsed
        return {"input": given}
    return given


def _set_result(call: ToolCall, output: Any) -> None:
    if isinstance(output, ToolMessage):
        (call.fail if output.status == "error" else call.result)(output.content)
    else:
        call.result(output)


class PurserCallbackHandler(BaseCallbackHandler):
    """Gates each tool and records each model call, in one session for each `thread_id`.

    A refused call raises `Refused` before the tool's body. Pass `models=False` where
    `purser.init` records the same model calls.
    """

    raise_error = True
    # In an async run LangChain then calls the handler on a thread, where it can wait for a person.
    # The methods must not be async: in a sync run, what a coroutine raises is only logged.
    run_inline = False

    def __init__(self, tracer: Tracer, *, models: bool = True) -> None:
        self._tracer, self._models = tracer, models
        self._calls: dict[UUID, ToolCall] = {}
        self._exchanges: dict[UUID, Exchange] = {}

    def on_tool_start(
        self,
        serialized: Json,
        input_str: str,
        *,
        run_id: UUID,
        metadata: Json | None = None,
        inputs: Json | None = None,
        **kwargs: Any,
    ) -> None:
        name = (serialized or {}).get("name") or kwargs.get("name") or "tool"
        if metadata and metadata.get(_GATED) == name:
            return
        args = _arguments(input_str if inputs is None else inputs)
        self._calls[run_id] = _for_thread(self._tracer, metadata).tool(name, args).__enter__()

    def on_tool_end(self, output: Any, *, run_id: UUID, **kwargs: Any) -> None:
        if call := self._calls.pop(run_id, None):
            _set_result(call, output)
            call.__exit__(None, None, None)

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        if call := self._calls.pop(run_id, None):
            call.__exit__(type(error), error, None)

    def on_chat_model_start(
        self, serialized: Json, messages: list[list[BaseMessage]], *, run_id: UUID, **kwargs: Any
    ) -> None:
        last = messages[0][-1] if messages and messages[0] else None
        prompt = text_of(last.content) if isinstance(last, HumanMessage) else ""
        self.on_llm_start(serialized, [prompt], run_id=run_id, **kwargs)

    def on_llm_start(
        self,
        serialized: Json,
        prompts: list[str],
        *,
        run_id: UUID,
        metadata: Json | None = None,
        **kwargs: Any,
    ) -> None:
        if self._models and not self._tracer._over():
            model = (metadata or {}).get("ls_model_name") or (serialized or {}).get("name") or ""
            exchange = Exchange(_for_thread(self._tracer, metadata), str(model), "\n".join(prompts))
            self._exchanges[run_id] = exchange
            exchange.begin()

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **kwargs: Any) -> None:
        if not (exchange := self._exchanges.pop(run_id, None)):
            return
        for generation in response.generations[0][:1] if response.generations else ():
            exchange.said.append(generation.text)
            if isinstance(message := getattr(generation, "message", None), AIMessage):
                exchange.model = message.response_metadata.get("model_name") or exchange.model
                exchange.tools = [call["name"] for call in message.tool_calls]
                if usage := message.usage_metadata:
                    cache = usage.get("input_token_details") or {}
                    read, written = cache.get("cache_read") or 0, cache.get("cache_creation") or 0
                    exchange.count(usage["input_tokens"], usage["output_tokens"], read, written)
        exchange.complete = True
        exchange.end()

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        if exchange := self._exchanges.pop(run_id, None):
            exchange.end(error)


def gated_tool(tool: T, tracer: Tracer) -> T:
    """Return a copy of `tool` that gates and records itself, and never waits.

    A refusal becomes an error message for the model. A hold becomes LangGraph's `interrupt()`,
    with `hold`, `tool`, `args`, `rules` and `reason`: answer it in purser, then resume the graph.
    The value with which it is resumed approves nothing.
    """
    if not isinstance(tool, BaseTool):
        raise TypeError(f"{tool!r} is no LangChain tool: decorate it with @tool first")
    gated = tool.model_copy(update={"metadata": {**(tool.metadata or {}), _GATED: tool.name}})
    # A subclass keeps the tool's schema, injected arguments and all that else a ToolNode looks at.
    object.__setattr__(gated, "__class__", _gating(type(tool), tracer))
    return gated


@functools.lru_cache(64)
def _gating(base: Any, tracer: Tracer) -> type:
    def begin(tool: BaseTool, given: Any, kwargs: Json) -> ToolCall:
        args = tool._filter_injected_args(given) if isinstance(given, dict) else _arguments(given)
        config = kwargs.get("config") or {}
        return _for_thread(tracer, config.get("configurable"))._tool(tool.name, args, None, 0)

    def run(self: BaseTool, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
        call, began = begin(self, tool_input, kwargs), False
        try:
            with call:
                began = True
                _set_result(call, output := base.run(self, tool_input, *args, **kwargs))
        except Refused as refusal:
            if began:  # it is another call's, which the tool made
                raise
            return _refuse(call, refusal, kwargs)
        return output

    async def arun(self: BaseTool, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
        call, began = begin(self, tool_input, kwargs), False
        try:
            async with call:
                began = True
                _set_result(call, output := await base.arun(self, tool_input, *args, **kwargs))
        except Refused as refusal:
            if began:
                raise
            return _refuse(call, refusal, kwargs)
        return output

    return type(base.__name__, (base,), {"run": run, "arun": arun, "__module__": __name__})


def _refuse(call: ToolCall, refusal: Refused, kwargs: Json) -> ToolMessage:
    name, config = call._body["tool"], ensure_config(kwargs.get("config"))
    if refusal.hold and config.get("configurable", {}).get("__pregel_checkpointer"):
        from langgraph.types import interrupt

        asked = {"hold": refusal.hold, "tool": name, "args": call._body["arguments"]}
        # Before Python 3.11, an async node's config does not reach interrupt() by itself.
        earlier = var_child_runnable_config.set(config)
        try:
            while True:  # it returns for each time that the graph was resumed without an answer
                interrupt({**asked, "rules": list(refusal.rules), "reason": refusal.reason})
        finally:
            var_child_runnable_config.reset(earlier)
    if kwargs.get("tool_call_id") is None:  # no model is there to tell
        raise refusal
    return ToolMessage(str(refusal), name=name, tool_call_id=kwargs["tool_call_id"], status="error")
