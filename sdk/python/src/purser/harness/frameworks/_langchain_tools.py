"""Passes every LangChain tool through the runtime.

A result is text, and all that the graph gets from a tool must come back from that text.
"""

import json
from contextlib import suppress
from typing import Any

from langchain_core.messages import BaseMessage, ToolMessage, messages_from_dict
from langchain_core.tools import BaseTool, ToolException
from langgraph.errors import GraphInterrupt
from langgraph.types import Command, Send, interrupt

from purser._json import Json, encode, plain
from purser.harness._types import ToolDescriptor, ToolResult, text_result
from purser.harness.frameworks._bridge import patch
from purser.harness.frameworks._turn import Outcome, current, running

_MARK = '{"langgraph.'


class _Ours(BaseTool):
    def _run(self, *args: Any, **kwargs: Any) -> Any:
        raise ToolException("purser's tools work only during a turn")


def native_tool(tool: ToolDescriptor) -> BaseTool:
    schema = {"properties": Json()} | tool.schema
    return _Ours(name=tool.name, description=tool.description, args_schema=schema)


def _dumps(value: Any) -> str:
    return encode(value).decode()


def _freeze(value: Any) -> Any:
    if isinstance(value, Command):
        parts = {"graph": value.graph, "update": value.update, "goto": value.goto}
        return {"langgraph.Command": _freeze(parts)}
    if isinstance(value, Send):
        return {"langgraph.Send": [value.node, _freeze(value.arg)]}
    if isinstance(value, BaseMessage):
        data = {name: member for name, member in value if member or name == "content"}
        return {"langgraph.Message": {"type": value.type, "data": plain(data)}}
    if isinstance(value, dict):  # as pairs, if it could be taken for one of the above
        members = {str(key): _freeze(member) for key, member in value.items()}
        marked = any(key.startswith("langgraph.") for key in members)
        return {"langgraph.dict": list(members.items())} if marked else members
    if isinstance(value, list | tuple):
        return [_freeze(member) for member in value]
    return plain(value)


def _thaw(members: Json) -> Any:
    match list(members.items()):
        case [("langgraph.Command", parts)]:
            return Command(**parts)
        case [("langgraph.Send", parts)]:
            return Send(*parts)
        case [("langgraph.Message", message)]:
            return messages_from_dict([message])[0]
        case [("langgraph.dict", pairs)]:
            return dict(pairs)
        case [("langgraph.value", value)]:
            return value
    return members


def _read(text: str) -> Any:
    try:
        return json.loads(text, object_hook=_thaw)
    except ValueError:
        return text


def _pack(value: Any, for_message: bool) -> ToolResult:
    if not for_message:  # the caller wants the value itself
        as_is = isinstance(value, str) and _read_as_text(value)
        return text_result(value if as_is else _dumps(_freeze(value)))
    if not isinstance(value, ToolMessage):
        return text_result(_dumps({"langgraph.value": _freeze(value)}))
    text = value.content
    if not isinstance(text, str):
        text = "\n".join(_block(block) for block in text)
    if value.status == "error":
        return text_result(text, "unknown")
    return text_result(_dumps({"langgraph.value": text}) if text.startswith(_MARK) else text)


def _read_as_text(text: str) -> bool:
    with suppress(ValueError):
        json.loads(text)
        return False
    return True


def _block(block: str | Json) -> str:
    if isinstance(block, str):
        return block
    return block.get("text") or f"[a block of type {block.get('type')} was left out]"


def shown(result: ToolResult) -> str:
    """What the model was shown of a result of an earlier turn."""
    with suppress(Exception):
        if result.text.startswith(_MARK):
            value = _read(result.text)
            return value if isinstance(value, str) else str(value.update["messages"][-1].text)
    return result.text or "(no output)"


class _Use:
    """One call of `tool.run` or `tool.arun`."""

    def __init__(self, tool: BaseTool, given: Any, options: Json) -> None:
        self.tool, self.id = tool, options.get("tool_call_id")
        self.ours = isinstance(tool, _Ours)
        if isinstance(given, dict):
            self.input = tool._filter_injected_args(given)
        else:
            self.input = {next(iter(tool.args), "input"): given}
        self._value: Any = None
        self._packed: ToolResult | None = None
        self._interrupt: GraphInterrupt | None = None

    def returned(self, value: Any) -> ToolResult:
        self._value, self._packed = value, _pack(value, self.id is not None)
        return self._packed

    def interrupted(self, error: GraphInterrupt) -> ToolResult:
        self._interrupt = error
        return text_result(_dumps(_freeze(error.args[0][0].value)), "interrupt")

    def value(self, outcome: Outcome) -> Any:
        result, text = outcome.result, outcome.result.text
        if result.error_code == "interrupt":
            if self._interrupt:
                raise self._interrupt
            while True:  # it returns for each question that has been answered
                interrupt(_read(text))
        if result.is_error and self.id is None and not outcome.for_model:
            raise ToolException(text)
        unchanged = self._packed is not None and self._packed.text == text
        if self.ours or result.is_error:
            value: Any = text
        elif self.id is None or text.startswith(_MARK):
            value = (
                self._value
                if unchanged and not isinstance(self._value, ToolMessage)
                else _read(text)
            )
        else:
            value = text
        if self.id is None or not isinstance(value, str):
            return value
        return ToolMessage(
            value or "(no output)",
            tool_call_id=self.id,
            name=self.tool.name,
            status="error" if result.is_error else "success",
            artifact=getattr(self._value, "artifact", None),
        )


def _run(original: Any, tool: BaseTool, /, tool_input: Any, *args: Any, **options: Any) -> Any:
    if not current():
        return original(tool, tool_input, *args, **options)
    use = _Use(tool, tool_input, options)

    def func() -> ToolResult:
        try:
            return use.returned(original(tool, tool_input, *args, **options))
        except GraphInterrupt as error:
            return use.interrupted(error)

    return use.value(
        running().call(tool.name, use.input, use.id, None if use.ours else func).wait()
    )


async def _arun(
    original: Any, tool: BaseTool, /, tool_input: Any, *args: Any, **options: Any
) -> Any:
    if not current():
        return await original(tool, tool_input, *args, **options)
    use = _Use(tool, tool_input, options)

    async def func() -> ToolResult:
        try:
            return use.returned(await original(tool, tool_input, *args, **options))
        except GraphInterrupt as error:
            return use.interrupted(error)

    return use.value(await running().call(tool.name, use.input, use.id, None if use.ours else func))


def install() -> None:
    patch(BaseTool, "run", _run)
    patch(BaseTool, "arun", _arun)
