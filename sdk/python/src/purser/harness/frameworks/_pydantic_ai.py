"""Runs a Pydantic AI agent."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from pydantic import ValidationError
from pydantic_ai import Agent, FunctionToolset, ModelRetry, RunContext, Tool, WrapperToolset
from pydantic_ai.agent import AbstractAgent
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering, ReinjectSystemPrompt
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.messages import (
    ModelMessage,
    ModelMessagesTypeAdapter,
    ModelRequest,
    ModelResponse,
    PartDeltaEvent,
    PartStartEvent,
    TextPart,
    TextPartDelta,
    ToolCallPart,
    ToolReturn,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import CompletedStreamedResponse, Model, infer_model
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.providers import infer_provider_class
from pydantic_ai.usage import UsageLimits

from purser._errors import PurserError
from purser._json import Json, encode, plain
from purser.harness._types import AgentConfig, ToolDescriptor, ToolResult, text_result
from purser.harness.frameworks._bridge import patch
from purser.harness.frameworks._log import Call, Reply, usage
from purser.harness.frameworks._turn import Answer, Asking, Job, Turn, current, provider_of, running

_OURS = {"purser": True}


def native_tool(tool: ToolDescriptor) -> Tool[Any]:
    async def unreached(**_: Any) -> None:
        raise RuntimeError("purser's tools work only during a turn")

    made: Tool[Any] = Tool.from_schema(unreached, tool.name, tool.description, tool.schema)
    made.metadata, made.strict = _OURS, False
    return made


def model(agent: AgentConfig) -> Model:
    given, provider = agent.model, provider_of(agent.model)
    options = {"base_url": given.base_url} if given.base_url else {}
    name = f"{'openai-chat' if provider == 'openai' and options else provider}:{given.id}"
    return infer_model(name, lambda _: infer_provider_class(provider)(**options))


def default(agent: AgentConfig, tools: list[Tool[Any]]) -> Any:
    limit = agent.model.max_tokens
    return Agent(model(agent), model_settings={"max_tokens": limit} if limit else None)


def prepare(agent: Any, options: Json, tools: list[Tool[Any]]) -> Job:
    if not isinstance(agent, AbstractAgent):
        raise PurserError(f"the entry is a {type(agent).__name__}, and no Pydantic AI agent")
    return partial(_run, agent, options, tools)


async def _run(agent: Any, options: Json, tools: list[Tool[Any]], turn: Turn) -> Answer:
    settings = turn.ctx.agent_config
    # The runtime's limits take the place of the default of 50 requests.
    options = {"usage_limits": UsageLimits(request_limit=None)} | options
    options["capabilities"] = [*options.get("capabilities", ()), _Purser(tools)]
    if settings.system:
        options.setdefault("instructions", settings.system)
    if agent.model is None and "model" not in options:
        options["model"] = model(settings)
    history = list(_history(turn))
    if history:  # Pydantic AI adds system prompts only to an empty history
        options["capabilities"].append(ReinjectSystemPrompt())
    output = (await agent.run(turn.log.prompt, message_history=history, **options)).output
    return Answer(output if isinstance(output, str) else encode(plain(output)).decode())


def _history(turn: Turn) -> Iterator[ModelMessage]:
    for said in turn.log.history:
        if said.role == "user":
            yield ModelRequest([UserPromptPart(said.text)])
            continue
        calls = [ToolCallPart(call.name, call.input, call.id) for call in said.calls]
        yield ModelResponse([*([TextPart(said.text)] if said.text.strip() else ()), *calls])
        if said.calls:
            yield ModelRequest([_returned(call) for call in said.calls])


def _returned(call: Call) -> ToolReturnPart:
    outcome: Any = "failed" if call.result.is_error else "success"
    return ToolReturnPart(call.name, call.result.text or "(no output)", call.id, outcome=outcome)


class _Recorded(WrapperModel):
    """Streams each reply into the log, or reads it from there."""

    async def request(
        self, messages: list[ModelMessage], *args: Any, **kwargs: Any
    ) -> ModelResponse:
        request = [getattr(part, "content", None) for part in messages[-1].parts]
        with await running().ask(self.model_name, request) as asking:
            if asking.recalled:
                [recalled] = ModelMessagesTypeAdapter.validate_json(encode(asking.recalled))
                assert isinstance(recalled, ModelResponse)
                return recalled
            response = await self._ask(asking, messages, *args, **kwargs)
            await asking.record(_reply(response))
            return response

    async def _ask(self, asking: Asking, *args: Any, **kwargs: Any) -> ModelResponse:
        if not _streams(self.wrapped):
            return await self.wrapped.request(*args, **kwargs)
        async with self.wrapped.request_stream(*args, **kwargs) as stream:
            async for event in stream:
                match event:
                    case PartStartEvent(part=TextPart(content=text)):
                        asking.say(text)
                    case PartDeltaEvent(delta=TextPartDelta(content_delta=text)):
                        asking.say(text)
                    case _:
                        asking.say("")
        return stream.get()

    @asynccontextmanager
    async def request_stream(
        self,
        messages: list[ModelMessage],
        model_settings: Any,
        model_request_parameters: Any,
        run_context: Any = None,
    ) -> AsyncIterator[Any]:
        yield CompletedStreamedResponse(
            await self.request(messages, model_settings, model_request_parameters),
            model_request_parameters=model_request_parameters,
            replay_events=True,
        )


def _streams(model: Model) -> bool:
    while isinstance(model, WrapperModel):
        model = model.wrapped
    written = type(model).request_stream is not Model.request_stream
    return written and getattr(model, "stream_function", True) is not None


def _arguments(call: ToolCallPart) -> Json:
    try:
        return call.args_as_dict()
    except (ValueError, AssertionError):
        return {"invalid_json": call.args}


def _reply(response: ModelResponse) -> Reply:
    used = response.usage
    return Reply(
        text="".join(part.content for part in response.parts if isinstance(part, TextPart)),
        calls=[Call(c.tool_call_id, c.tool_name, _arguments(c)) for c in response.tool_calls],
        native=ModelMessagesTypeAdapter.dump_python([response], mode="json"),
        model=response.model_name or "",
        thinking=response.thinking or "",
        cut=response.finish_reason == "length",
        usage=usage(
            used.input_tokens, used.output_tokens, used.cache_read_tokens, used.cache_write_tokens
        ),
    )


@dataclass
class _Gated(WrapperToolset[Any]):
    ours: FunctionToolset[Any]

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, Any]:
        own = await self.wrapped.get_tools(ctx)
        return own | {
            k: tool for k, tool in (await self.ours.get_tools(ctx)).items() if k not in own
        }

    async def call_tool(self, name: str, tool_args: Json, ctx: RunContext[Any], tool: Any) -> Any:
        async def func() -> ToolResult:
            try:
                value = await self.wrapped.call_tool(name, tool_args, ctx, tool)
            except (ModelRetry, ValidationError) as error:
                return text_result(str(error), "model_retry")
            except ToolFailed as error:
                return text_result(error.message, "unknown")
            values = (
                [value.return_value, value.content] if isinstance(value, ToolReturn) else [value]
            )
            parts = [ToolReturnPart(name, each) for each in values if each is not None]
            return text_result("\n".join(part.model_response_str() for part in parts))

        ours = (tool.tool_def.metadata or {}).get("purser")
        outcome = await running().call(name, tool_args, ctx.tool_call_id, None if ours else func)
        if outcome.result.error_code == "model_retry":
            raise ModelRetry(outcome.result.text)
        if outcome.result.is_error:
            raise ToolFailed(outcome.result.text)
        return outcome.result.text or "(no output)"


@dataclass
class _Purser(AbstractCapability[Any]):
    """Innermost, so that the user's hooks get a reply from the log as they got it at first."""

    tools: list[Tool[Any]]

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    def get_wrapper_model(self, model: Model) -> Model:
        return _Recorded(model)

    def get_wrapper_toolset(self, toolset: Any) -> Any:
        return _Gated(toolset, FunctionToolset(self.tools))


def _iter(original: Any, agent: Any, *args: Any, **options: Any) -> Any:
    """Every agent gets the capability, also one that a tool runs."""
    given = options.get("capabilities") or ()
    if current() and not any(isinstance(each, _Purser) for each in given):
        options["capabilities"] = [*given, _Purser([])]
    return original(agent, *args, **options)


patch(Agent, "iter", _iter)
