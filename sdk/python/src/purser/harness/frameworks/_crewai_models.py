"""Records the replies of every CrewAI model, and plays them back."""

import json
from contextvars import ContextVar
from typing import Any

from crewai.events.event_bus import CrewAIEventsBus
from crewai.events.types.llm_events import (
    LLMCallCompletedEvent,
    LLMStreamChunkEvent,
    LLMThinkingChunkEvent,
)
from crewai.llms.base_llm import BaseLLM, call_stream_override
from crewai.types.usage_metrics import UsageMetrics
from crewai.utilities.agent_utils import extract_tool_call_info, is_tool_call_list
from pydantic import BaseModel

from purser._json import Json, plain
from purser.harness.frameworks._bridge import Pending, patch, patch_family, setting
from purser.harness.frameworks._log import Call, Reply, usage
from purser.harness.frameworks._turn import Asking, Turn, current

_PARAMETERS = [
    "messages",
    "tools",
    "callbacks",
    "available_functions",
    "from_task",
    "from_agent",
    "response_model",
]


class _Request:
    """One call of a model. Its text and its usage come only as events."""

    def __init__(self, llm: BaseLLM, args: tuple[Any, ...], options: Json) -> None:
        self.llm, self.given = llm, dict(zip(_PARAMETERS, args, strict=False)) | options
        self.asking: Asking
        self._text = self._thinking = ""
        self._completed: Any = None

    def ask(self, turn: Turn) -> Pending[Asking]:
        task, agent = self.given.get("from_task"), self.given.get("from_agent")
        tasks = getattr(getattr(agent, "crew", None), "tasks", None) or ()
        number = next((at for at, each in enumerate(tasks) if each is task), None)
        messages = self.given["messages"]
        last = messages if isinstance(messages, str) else [m.get("content") for m in messages[-2:]]
        return turn.ask([number, getattr(agent, "role", None)], last)

    def streaming(self) -> Any:
        return call_stream_override(self.llm, not self.given.get("response_model"))

    def hear(self, event: Any) -> None:
        if isinstance(event, LLMStreamChunkEvent):
            text = "" if event.tool_call else event.chunk
            self._text += text
            self.asking.say(text)
        elif isinstance(event, LLMThinkingChunkEvent):
            self._thinking += event.chunk
            self.asking.say("")
        elif isinstance(event, LLMCallCompletedEvent):
            self._completed = event

    def reply(self, answer: Any) -> Reply:
        calls, text = [], ""
        if isinstance(answer, list) and is_tool_call_list(answer):
            calls = [_call(*info) for each in answer if (info := extract_tool_call_info(each))]
            native = {"calls": [[call.id, call.name, call.input] for call in calls]}
        elif isinstance(answer, BaseModel):
            text = answer.model_dump_json()
            native = {"model": plain(text)}
        else:
            text, native = str(answer or ""), {"value": plain(answer)}
        done = self._completed
        used = UsageMetrics.from_provider_dict(done and done.usage) or UsageMetrics()
        return Reply(
            text=self._text or text,
            calls=calls,
            native=native,
            model=self.llm.model,
            thinking=self._thinking,
            cut=str(done and done.finish_reason).lower() in ("length", "max_tokens"),
            usage=usage(
                used.prompt_tokens,
                used.completion_tokens,
                used.cached_prompt_tokens,
                used.cache_creation_tokens,
            ),
        )

    def recalled(self) -> Any:
        match self.asking.recalled:
            case {"calls": calls}:
                return [
                    {
                        "id": id,
                        "type": "function",
                        "function": {"name": name, "arguments": _raw(input)},
                    }
                    for id, name, input in calls
                ]
            case {"model": text}:
                form: Any = self.given.get("response_model") or getattr(
                    self.llm, "response_format", None
                )
                return form.model_validate_json(text) if hasattr(form, "model_fields") else text
        return self.asking.recalled["value"]


def _call(id: str, name: str, arguments: Json | str) -> Call:
    try:
        input = json.loads(arguments or "{}") if isinstance(arguments, str) else arguments
    except ValueError:
        input = None
    return Call(id or "", name, input if isinstance(input, dict) else {"invalid_json": arguments})


def _raw(input: Json) -> str:
    return str(input["invalid_json"]) if list(input) == ["invalid_json"] else json.dumps(input)


_request: ContextVar[_Request | None] = ContextVar("request", default=None)


def _call_model(original: Any, llm: BaseLLM, /, *args: Any, **options: Any) -> Any:
    if not (turn := current()) or _request.get():
        return original(llm, *args, **options)
    request = _Request(llm, args, options)
    with request.ask(turn).wait() as request.asking:
        if request.asking.recalled:
            return request.recalled()
        with setting(_request, request), request.streaming():
            answer = original(llm, *args, **options)
        request.asking.record(request.reply(answer)).wait()
        return answer


async def _acall_model(original: Any, llm: BaseLLM, /, *args: Any, **options: Any) -> Any:
    if not (turn := current()) or _request.get():
        return await original(llm, *args, **options)
    request = _Request(llm, args, options)
    with await request.ask(turn) as request.asking:
        if request.asking.recalled:
            return request.recalled()
        with setting(_request, request), request.streaming():
            answer = await original(llm, *args, **options)
        await request.asking.record(request.reply(answer))
        return answer


def _emit(original: Any, bus: Any, /, source: Any, event: Any) -> Any:
    """The bus runs its listeners in other threads, and drops what they raise."""
    if request := _request.get():
        request.hear(event)
    return original(bus, source, event)


def install() -> None:
    patch_family(BaseLLM, {"call": _call_model, "acall": _acall_model})
    patch(CrewAIEventsBus, "emit", _emit)
