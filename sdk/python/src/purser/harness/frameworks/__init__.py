"""Harnesses that run a LangGraph graph, a CrewAI crew or a Pydantic AI agent.

None of the three can be entered halfway. So each step runs the turn from its start, and what
the log already has is not done again: a model's reply is read back from its event, and a call
gets its sealed result.
"""

import gc
import inspect
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing
from importlib import import_module
from importlib.util import find_spec
from typing import Any, cast

from purser._errors import PurserError
from purser.harness._registry import import_object, reason
from purser.harness._session import EventStream, ToolRegistry
from purser.harness._threads import in_thread
from purser.harness._types import (
    COMPATIBILITY,
    AgentConfig,
    Event,
    LifecycleEvent,
    SessionContext,
    ToolDescriptor,
)
from purser.harness.frameworks import _line
from purser.harness.frameworks._turn import Job, Turn, outside

__all__ = ["crewai", "langgraph", "pydantic_ai"]


class _Framework:
    """It imports its framework only to run it, as that takes seconds."""

    version, compatibility = "0.1.0", COMPATIBILITY

    def __init__(self, name: str, package: str) -> None:
        if not find_spec(package):
            raise PurserError(
                f"{package} is not installed; in a clone of purser, "
                f"run `pip install './sdk/python[{name}]'`"
            )
        self.name, self._module = name, f"{__name__}._{package}"

    async def check(self, agent: AgentConfig) -> None:
        await self._prepare(agent, [])

    async def on_lifecycle(self, ctx: SessionContext, event: LifecycleEvent) -> None:
        return None

    async def step(
        self, ctx: SessionContext, events: EventStream, tools: ToolRegistry
    ) -> AsyncIterator[Event]:
        turn = Turn(ctx, events, tools)
        if await turn.begin():
            job = await self._prepare(ctx.agent_config, tools.list())
            async with aclosing(turn.run(job)) as running:
                async for event in running:
                    yield event

    async def _prepare(self, agent: AgentConfig, tools: list[ToolDescriptor]) -> Job:
        """In a thread, since a user's module may block, or run a loop of its own."""
        first = self._module not in sys.modules
        if first:  # the collector would search all that is imported, many times over
            gc.disable()
        try:
            with outside():
                return await in_thread(lambda: self._load(agent, tools))
        finally:
            if first:
                gc.freeze()
                gc.enable()

    def _load(self, agent: AgentConfig, tools: list[ToolDescriptor]) -> Job:
        if not agent.entry and not agent.model.id:
            raise PurserError(
                f"{self.name} needs your own agent, as --entry app:NAME, or a --model"
            )
        module = import_module(self._module)
        _line.install()
        ours = [module.native_tool(tool) for tool in tools]
        if not agent.entry:
            return cast(Job, module.prepare(module.default(agent, ours), {}, ours))
        try:
            found = import_object(agent.entry)
            if inspect.isroutine(found) or inspect.isclass(found):
                found = _make(found, tools=lambda: ours, model=lambda: module.model(agent))
        except Exception as error:
            raise PurserError(f"the entry {agent.entry} did not load: {reason(error)}") from error
        found, options = found if isinstance(found, tuple) else (found, {})
        return cast(Job, module.prepare(found, dict(options), ours))


def _make(factory: Callable[..., Any], **offers: Callable[[], Any]) -> Any:
    wanted = inspect.signature(factory).parameters
    return factory(**{name: offer() for name, offer in offers.items() if name in wanted})


def langgraph() -> _Framework:
    return _Framework("langgraph", "langgraph")


def crewai() -> _Framework:
    return _Framework("crewai", "crewai")


def pydantic_ai() -> _Framework:
    return _Framework("pydantic-ai", "pydantic_ai")
