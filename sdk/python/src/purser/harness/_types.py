"""The values that pass between the runtime and a harness."""

import re
from dataclasses import asdict, dataclass, field, fields
from datetime import datetime, timezone
from typing import Any, Literal, TypeVar

from purser._json import Json

COMPATIBILITY = "purser-harness@^0.1"

LifecycleEvent = Literal["created", "resumed", "interrupted", "terminated"]

_V = TypeVar("_V", bound="_Value")


@dataclass(kw_only=True)
class _Value:
    def model_dump(self, **_: Any) -> Json:
        """The value as a dict, under the name that Pydantic's users know."""
        return asdict(self)

    @classmethod
    def _read(cls: type[_V], given: Json, **nested: Any) -> _V:
        """A newer runtime may send more members, and Go writes an empty map as null."""
        known = {f.name: given[f.name] for f in fields(cls) if given.get(f.name) is not None}
        return cls(**known | nested)


@dataclass(kw_only=True)
class TextBlock(_Value):
    type: Literal["text"] = "text"
    text: str


@dataclass(kw_only=True)
class Event(_Value):
    """An entry of the log. Of one that is yielded, the runtime sets the last four members."""

    type: str
    payload: Json = field(default_factory=dict)
    parent_id: str | None = None
    metadata: Json | None = None
    id: str = ""
    session_id: str = ""
    seq: int = 0
    created_at: datetime | None = None

    @property
    def text(self) -> str:
        """The text of a message or a result."""
        content = self.payload.get("content") or ()
        if isinstance(content, str):
            return content
        return "".join(block.get("text", "") for block in content if block.get("type") == "text")


@dataclass(kw_only=True)
class ModelConfig(_Value):
    id: str = ""
    provider: str | None = None
    base_url: str | None = None
    max_tokens: int | None = None
    thinking: str | None = None


@dataclass(kw_only=True)
class AgentConfig(_Value):
    name: str = ""
    system: str = ""
    model: ModelConfig = field(default_factory=ModelConfig)
    entry: str | None = None
    metadata: dict[str, str] = field(default_factory=dict)


@dataclass(kw_only=True)
class SessionContext(_Value):
    session_id: str
    agent_id: str = ""
    agent_version: int = 1
    agent_config: AgentConfig = field(default_factory=AgentConfig)
    workspace_path: str = ""
    metadata: dict[str, str] = field(default_factory=dict)


@dataclass(kw_only=True)
class ToolDescriptor(_Value):
    name: str
    description: str = ""
    schema: Json = field(default_factory=dict)
    requires_sandbox: bool = False


@dataclass(kw_only=True)
class ToolResult(_Value):
    """What came of a call. A refusal and a failure are results too."""

    content: list[TextBlock] = field(default_factory=list)
    is_error: bool = False
    error_code: str | None = None
    tool_use_id: str = ""

    @property
    def text(self) -> str:
        return "".join(block.text for block in self.content)


def text_result(text: str, error_code: str | None = None) -> ToolResult:
    return ToolResult(
        content=[TextBlock(text=text)], is_error=error_code is not None, error_code=error_code
    )


def read_event(given: Json) -> Event:
    # Before 3.11, fromisoformat takes neither Z nor nine decimals.
    parts = re.fullmatch(r"(.{19})\.?(\d*)(.*)", given["created_at"])
    assert parts
    moment = f"{parts[1]}.{parts[2]:0<6.6}{parts[3].replace('Z', '+00:00')}"
    return Event._read(given, created_at=datetime.fromisoformat(moment).astimezone(timezone.utc))


def read_agent(given: Json) -> AgentConfig:
    return AgentConfig._read(given, model=ModelConfig._read(given.get("model") or {}))


def read_session(given: Json) -> SessionContext:
    return SessionContext._read(given, agent_config=read_agent(given["agent_config"]))


def read_result(given: Json) -> ToolResult:
    blocks = [TextBlock(text=block.get("text", "")) for block in given.get("content") or ()]
    return ToolResult._read(given, content=blocks)
