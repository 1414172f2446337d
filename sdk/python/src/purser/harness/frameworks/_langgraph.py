"""Runs a LangGraph graph."""

import json
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.tools import BaseTool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel
from langgraph.types import Command

from purser._errors import PurserError
from purser._json import Json, encode, plain
from purser.harness._threads import in_thread
from purser.harness._types import AgentConfig
from purser.harness.frameworks import _langchain_models, _langchain_tools
from purser.harness.frameworks._bridge import setting
from purser.harness.frameworks._langchain_models import Run
from purser.harness.frameworks._langchain_tools import native_tool, shown
from purser.harness.frameworks._turn import Answer, Job, Turn, provider_of

__all__ = ["default", "model", "native_tool", "prepare"]

_langchain_models.install()
_langchain_tools.install()

_blocking: "weakref.WeakSet[Any]" = weakref.WeakSet()  # graphs that cannot run async


def model(agent: AgentConfig) -> BaseChatModel:
    from langchain.chat_models import init_chat_model

    given = agent.model
    options: Json = {"base_url": given.base_url, "max_tokens": given.max_tokens}
    options = {name: value for name, value in options.items() if value}
    made: BaseChatModel = init_chat_model(given.id, model_provider=provider_of(given), **options)
    return made


def default(agent: AgentConfig, tools: list[BaseTool]) -> Any:
    from langchain.agents import create_agent

    return create_agent(model(agent), tools)


def prepare(graph: Any, options: Json, tools: list[BaseTool]) -> Job:
    if isinstance(graph, StateGraph):
        graph = graph.compile()
    if not isinstance(graph, Pregel):
        raise PurserError(f"the entry is a {type(graph).__name__}, and no LangGraph graph")
    return partial(_run, graph, options, tools)


async def _run(graph: Any, options: Json, tools: list[BaseTool], turn: Turn) -> Answer:
    run = Run(tools)
    with ExitStack() as undo, setting(_langchain_models.run, run):
        for node in _tool_nodes(graph):
            run.served.update(node.tools_by_name)
            for tool in tools:
                if node.tools_by_name.setdefault(tool.name, tool) is tool:
                    undo.callback(node.tools_by_name.pop, tool.name, None)
                else:
                    run.tools = [other for other in run.tools if other is not tool]
        try:
            return await _invoke(graph, options, run, turn)
        except NotImplementedError as error:  # middleware that has only the plain hooks
            if graph in _blocking or "Asynchronous implementation" not in str(error):
                raise
        _blocking.add(graph)
        await turn.rewind()
        return await _invoke(graph, options, run, turn)


def _tool_nodes(graph: Any) -> Iterator[ToolNode]:
    for each in [graph, *(inner for _, inner in graph.get_subgraphs(recurse=True))]:
        for node in getattr(each, "nodes", {}).values():
            bound = getattr(node.bound, "runnable", node.bound)  # as with_fallbacks wraps it
            if isinstance(bound, ToolNode):
                yield bound


async def _invoke(graph: Any, options: Json, run: Run, turn: Turn) -> Answer:
    options = dict(options)
    config = dict(options.pop("config", None) or {})
    config["callbacks"] = [*(config.get("callbacks") or ()), run]
    config["configurable"] = {"thread_id": turn.ctx.session_id, **config.get("configurable", {})}
    given: Any = _input(graph, options.pop("input", {}), turn)
    # The user's own checkpointer would add to a state that the log has given already.
    pauses = graph.interrupt_before_nodes or graph.interrupt_after_nodes
    saves = bool(graph.checkpointer or turn.log.answers or pauses)
    copy = graph.copy({"checkpointer": InMemorySaver() if saves else None})
    answers = list(turn.log.answers)
    while True:
        if graph in _blocking:
            output = await in_thread(partial(copy.invoke, given, config, **options))
        else:
            output = await copy.ainvoke(given, config, **options)
        asked = output.get("__interrupt__") if isinstance(output, dict) else None
        waiting = (await copy.aget_state(config)).next if pauses else ()
        if not asked and not waiting:
            return Answer(_answer(output), can_continue="messages" in graph.channels)
        if not answers:
            pause = f"The graph has paused before {', '.join(waiting)}. Any message lets it go on."
            return Answer(_text(asked[0].value) if asked else pause, asks=True)
        said = _value(answers.pop(0))
        given = Command(resume={asked[0].id: said}) if asked else None


def _value(message: str) -> Any:
    if message.startswith(("{", "[")) or message in ("true", "false"):
        with suppress(ValueError):
            return json.loads(message)
    return message


def _text(value: Any) -> str:
    return value if isinstance(value, str) else encode(plain(value)).decode()


def _input(graph: Any, more: Json, turn: Turn) -> Any:
    if "messages" in graph.channels:
        return more | {"messages": list(_messages(turn))}
    value = _value(turn.log.prompt)
    if isinstance(value, dict):
        return more | value
    if not hasattr(graph, "builder"):  # an @entrypoint takes anything
        return value
    keys = [key for key in graph.builder.schemas[graph.builder.input_schema] if key not in more]
    if len(keys) != 1:
        raise PurserError(
            "the graph's state has no `messages`, so the message must be a JSON object "
            f"with its input, of {', '.join(keys)}"
        )
    return more | {keys[0]: value}


def _messages(turn: Turn) -> Iterator[BaseMessage]:
    if system := turn.ctx.agent_config.system:
        yield SystemMessage(system)
    for said in turn.log.history:
        if said.role == "user":
            yield HumanMessage(said.text)
            continue
        calls = [{"id": c.id, "name": c.name, "args": c.input} for c in said.calls]
        yield AIMessage(said.text, tool_calls=calls)
        for call in said.calls:
            status = "error" if call.result.is_error else "success"
            yield ToolMessage(
                shown(call.result), tool_call_id=call.id, name=call.name, status=status
            )
    yield HumanMessage(turn.log.prompt)


def _answer(output: Any) -> str:
    if not isinstance(output, dict):
        return _text(output)
    if output.get("structured_response") is not None:
        return _text(output["structured_response"])
    last = (output.get("messages") or [None])[-1]
    if isinstance(last, BaseMessage) and not isinstance(last, HumanMessage):
        return str(last.text)
    if isinstance(last, dict) and last.get("role") == "assistant":
        return _text(last.get("content"))
    return _text({key: value for key, value in output.items() if key != "messages"})
