"""Runs a CrewAI crew, or one agent."""

import json
import os
import re
from contextlib import suppress
from functools import partial
from typing import Any

# CrewAI reads these as it is imported. Each reaches its makers' servers unless it is set.
os.environ.setdefault("CREWAI_DISABLE_TELEMETRY", "true")
os.environ.setdefault("CREWAI_DISABLE_VERSION_CHECK", "true")
os.environ.setdefault("CREWAI_TRACING_ENABLED", "false")

from crewai import LLM, Agent, Crew
from crewai.tools import BaseTool

from purser._errors import PurserError
from purser._json import Json
from purser.harness._threads import in_thread
from purser.harness._types import AgentConfig
from purser.harness.frameworks import _crewai_models, _crewai_tools
from purser.harness.frameworks._bridge import patch
from purser.harness.frameworks._crewai_tools import native_tool, with_ours
from purser.harness.frameworks._turn import Answer, Job, Turn, provider_of

__all__ = ["default", "model", "native_tool", "prepare"]


def _never_start_over(original: Any, agent: Any, *args: Any, **options: Any) -> Any:
    """After an error CrewAI would begin the task anew, with a model that knows of no call."""
    agent.max_retry_limit = 0
    return original(agent, *args, **options)


patch(Agent, "_check_execution_error", _never_start_over)
_crewai_models.install()
_crewai_tools.install()


def model(agent: AgentConfig) -> Any:
    given = agent.model
    options: Json = {"base_url": given.base_url, "max_tokens": given.max_tokens}
    options = {name: value for name, value in options.items() if value}
    return LLM(given.id, provider=provider_of(given), **options)


def default(agent: AgentConfig, tools: list[BaseTool]) -> Any:
    goal = "Do what the user asks"
    return Agent(role="Assistant", goal=goal, backstory="", llm=model(agent), max_iter=10_000)


def prepare(found: Any, options: Json, tools: list[BaseTool]) -> Job:
    if getattr(found, "is_crew_class", False):
        found = found.crew()
    if not isinstance(found, Crew | Agent):
        raise PurserError(f"the entry is a {type(found).__name__}, and no CrewAI crew or agent")
    kickoff = _crew if isinstance(found, Crew) else _agent

    async def job(turn: Turn) -> Answer:
        # A copy, since a run changes its crew, and a cancelled one may take a while to end.
        return await in_thread(partial(kickoff, found.copy(), options, tools, turn))

    return job


def _equip(agent: Any, tools: list[BaseTool], turn: Turn) -> None:
    agent.tools = with_ours(agent.tools or [], tools)
    if system := turn.ctx.agent_config.system:
        agent.backstory = f"{agent.backstory}\n\n{system}".strip()


def _history(turn: Turn) -> list[Json]:
    """CrewAI takes earlier turns only as text."""
    history = []
    for said in turn.log.history:
        calls = [f"[{c.name} {json.dumps(c.input)} gave: {c.result.text}]" for c in said.calls]
        history.append({"role": said.role, "content": "\n".join([said.text, *calls]).strip()})
    return history


def _agent(agent: Any, options: Json, tools: list[BaseTool], turn: Turn) -> Answer:
    _equip(agent, tools, turn)
    messages = [*_history(turn), {"role": "user", "content": turn.log.prompt}]
    return Answer(agent.kickoff(messages, **options).raw)


def _crew(crew: Any, options: Json, tools: list[BaseTool], turn: Turn) -> Answer:
    inputs = _inputs(crew, options.get("inputs") or {}, turn)
    for task in crew.tasks:
        if task.tools:  # they take the place of its agent's
            task.tools = with_ours(task.tools, tools)
    for agent in crew.agents:
        _equip(agent, tools, turn)
    output = crew.kickoff(**options | {"inputs": inputs})
    if crew.stream:
        list(output)
        output = output.result
    # To finish a reply that was cut off, every task would have to run again.
    return Answer(output.raw, can_continue=len(crew.tasks) == 1)


def _inputs(crew: Any, given: Json, turn: Turn) -> Json:
    """Fill the crew's placeholders. What none of them takes goes to its first task."""
    wanted = {name for name in crew.fetch_inputs() if re.fullmatch(r"[A-Za-z_][\w-]*", name)}
    history = "\n".join(f"{said['role']}: {said['content']}" for said in _history(turn))
    inputs = turn.ctx.agent_config.metadata | turn.ctx.metadata | given
    inputs |= {"message": turn.log.prompt, "history": history}
    taken = "message" in wanted
    with suppress(ValueError):
        if isinstance(named := json.loads(turn.log.prompt), dict) and wanted & named.keys():
            inputs, taken = inputs | named, True
    if not taken and len(unfilled := wanted - inputs.keys()) == 1:
        inputs[unfilled.pop()], taken = turn.log.prompt, True
    if history and "history" not in wanted:
        crew.tasks[0].description += "\n\nThe conversation so far:\n{history}"
    if not taken:
        crew.tasks[0].description += "\n\nThe user's message:\n{message}"
    return inputs
