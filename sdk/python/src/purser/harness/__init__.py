"""Write an agent's loop in Python, and let purser run it.

    class Echo:
        name, version, compatibility = "parrot", "0.1.0", COMPATIBILITY

        async def step(self, ctx, events, tools):
            said = await events.latest(type="user.message")
            yield Event(type="assistant.message", payload={
                "content": said.payload["content"], "stop_reason": "end_turn",
            })

purser starts `python -m purser.harness serve NAME` and owns the log, the gate and the sandbox.
The log is a harness's only memory: the next step may be another process's.
"""

from purser.harness._conformance import ConformanceReport, ScenarioResult, run_conformance
from purser.harness._registry import AdapterRegistry
from purser.harness._session import EventStream, HarnessAdapter, Held, Retry, ToolRegistry
from purser.harness._types import (
    COMPATIBILITY,
    AgentConfig,
    Event,
    LifecycleEvent,
    ModelConfig,
    SessionContext,
    TextBlock,
    ToolDescriptor,
    ToolResult,
)

__all__ = [
    "COMPATIBILITY",
    "AdapterRegistry",
    "AgentConfig",
    "ConformanceReport",
    "Event",
    "EventStream",
    "HarnessAdapter",
    "Held",
    "LifecycleEvent",
    "ModelConfig",
    "Retry",
    "ScenarioResult",
    "SessionContext",
    "TextBlock",
    "ToolDescriptor",
    "ToolRegistry",
    "ToolResult",
    "run_conformance",
]
