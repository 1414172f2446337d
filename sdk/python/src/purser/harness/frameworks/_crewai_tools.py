"""Passes every CrewAI tool through the runtime."""

import copy
from contextvars import ContextVar
from typing import Any

from crewai.tools import BaseTool
from crewai.tools.agent_tools.base_agent_tools import BaseAgentTool
from crewai.tools.structured_tool import CrewStructuredTool
from crewai.tools.tool_failure import ToolFailure
from crewai.utilities.string_utils import sanitize_tool_name
from pydantic import BaseModel, ConfigDict

from purser._json import Json
from purser.harness._types import ToolDescriptor, ToolResult, text_result
from purser.harness.frameworks._bridge import Pending, patch_family, setting
from purser.harness.frameworks._turn import Outcome, current, running

_inside: ContextVar[object] = ContextVar("inside", default=None)  # the tool that is running


class _Ours(BaseTool):
    required: list[str]

    def _run(self, *args: Any, **kwargs: Any) -> Any:
        raise RuntimeError("purser's tools work only during a turn")


def native_tool(tool: ToolDescriptor) -> BaseTool:
    required = tool.schema.get("required") or []
    # CrewAI has the model give every member, so an optional one must take null.
    properties = {
        name: form if name in required else {"anyOf": [form, {"type": "null"}]}
        for name, form in tool.schema.get("properties", {}).items()
    }

    class Input(BaseModel):
        model_config = ConfigDict(extra="allow")

        @classmethod
        def model_json_schema(cls, *_: Any, **__: Any) -> Json:
            return copy.deepcopy(tool.schema | {"properties": properties})

    return _Ours(
        name=tool.name,
        description=tool.description,
        args_schema=Input,
        required=required,
        cache_function=lambda *_: False,
    )


def with_ours(own: list[BaseTool], ours: list[BaseTool]) -> list[BaseTool]:
    taken = {sanitize_tool_name(tool.name) for tool in own}
    return [*own, *(tool for tool in ours if sanitize_tool_name(tool.name) not in taken)]


class _Use:
    """One call of a tool, or of the structured tool that a model without native calls gets."""

    def __init__(self, called: Any, args: tuple[Any, ...], options: Json) -> None:
        self.tool = getattr(called, "_original_tool", None) or called
        # A coworker's work has no effect but its own calls, and one of those may be held.
        self.passes = (
            not current() or _inside.get() is self.tool or isinstance(self.tool, BaseAgentTool)
        )
        if isinstance(called, CrewStructuredTool):
            given = args[0] if args else options["input"]
            self.input = given if isinstance(given, dict) else {"input": given}
        else:
            self.input = options | ({"args": args} if args else {})
        self._value: Any = None
        self._text: str | None = None

    def call(self, func: Any) -> Pending[Outcome]:
        tool, input = self.tool, self.input
        if isinstance(tool, _Ours):
            func, input = (
                None,
                {k: v for k, v in input.items() if v is not None or k in tool.required},
            )
        name = sanitize_tool_name(tool.name)
        return running().call(
            name, self.input, None, func, instead=(name if func else tool.name, input)
        )

    def returned(self, value: Any) -> ToolResult:
        self._value, self._text = value, self.tool.format_output_for_agent(value)
        return text_result(self._text or "", "unknown" if isinstance(value, ToolFailure) else None)

    def value(self, outcome: Outcome) -> Any:
        result = outcome.result
        if result.text == self._text:
            return self._value
        if result.is_error:
            return ToolFailure(message=result.text)
        return result.text or "(no output)"


def _run(original: Any, tool: Any, /, *args: Any, **options: Any) -> Any:
    use = _Use(tool, args, options)
    if use.passes:
        return original(tool, *args, **options)

    def func() -> ToolResult:
        with setting(_inside, use.tool):
            return use.returned(original(tool, *args, **options))

    return use.value(use.call(func).wait())


async def _arun(original: Any, tool: Any, /, *args: Any, **options: Any) -> Any:
    use = _Use(tool, args, options)
    if use.passes:
        return await original(tool, *args, **options)

    async def func() -> ToolResult:
        with setting(_inside, use.tool):
            return use.returned(await original(tool, *args, **options))

    return use.value(await use.call(func))


def install() -> None:
    patch_family(BaseTool, {"run": _run, "arun": _arun})
    patch_family(CrewStructuredTool, {"invoke": _run, "ainvoke": _arun})
