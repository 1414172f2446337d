"""One call of a model: what was asked, and what the provider's answer comes to."""

import time
from contextlib import suppress
from typing import Any

from purser._json import Json, describe, plain
from purser._link import now
from purser._tracer import Tracer


def text_of(content: Any) -> str:
    """Return the text in a message's content, however its provider lays it out."""
    if isinstance(content, list):
        return "\n".join(filter(None, map(text_of, content)))
    if isinstance(content, dict):
        return "" if content.get("thought") else text_of(content.get("text"))
    return content if isinstance(content, str) else ""


def _count(usage: Any, *path: str) -> int:
    for name in path:
        usage = usage.get(name) if isinstance(usage, dict) else None
    return usage if isinstance(usage, int) else 0


class Exchange:
    """Gathers an answer, whole or in events, and seals it once."""

    def __init__(self, tracer: Tracer, model: str, prompt: str) -> None:
        self.tracer, self.model, self.prompt = tracer, model, plain(prompt)
        self.said: list[str] = []
        self.thought: list[str] = []
        self.tools: list[str] = []  # that the model asked for
        self.tokens: dict[str, int] = {}
        self.complete = False  # the provider has said that the answer is whole
        self.error = ""
        self._began = time.perf_counter()
        self._unsealed = [True]

    def begin(self) -> None:
        with suppress(RuntimeError):  # the tracer has ended, which must not fail the model's call
            self.tracer._use()
            if self.prompt:
                self.tracer._prompt(self.prompt, again=False)
        self._began = time.perf_counter()

    def count(self, prompt: int, output: int, read: int, written: int = 0) -> None:
        """Set the tokens, where `prompt` includes those of the cache."""
        fresh = max(prompt - read - written, 0)
        self.tokens = {"input": fresh, "output": output, "cache_read": read, "cache_write": written}

    def end(self, error: BaseException | None = None) -> None:
        try:
            self._unsealed.pop()  # which one thread wins
        except IndexError:
            return
        failure = self.error or (describe(error) if error else "")
        text, asked = "".join(self.said), ", ".join(self.tools)
        spec = {
            "kind": "reply" if text else "note",
            "timestamp": now(),
            "model": self.model,
            "response": text
            or (f"the model call failed: {failure}" if failure else "")
            or (f"the model asked for {asked}" if asked else "the model gave no text"),
            "thinking": "".join(self.thought),
            "usage": self.tokens,
            "status": "failure" if failure else "success" if self.complete else "partial",
            "duration_ms": round((time.perf_counter() - self._began) * 1000),
            "structured": {"tools": self.tools, **({"error": failure} if failure else {})},
        }
        self.tracer._record(plain(spec))

    def read_chat(self, event: Json) -> None:
        """OpenAI's Chat Completions. Of several choices, the first is kept."""
        self.model = event.get("model") or self.model
        for choice in event.get("choices") or ():
            if choice.get("index"):
                continue
            message = choice.get("delta") or choice.get("message") or {}
            self.said.append(text_of(message.get("content") or message.get("refusal")))
            self.thought.append(text_of(message.get("reasoning_content")))
            for call in message.get("tool_calls") or ():
                if name := (call.get("function") or call.get("custom") or {}).get("name"):
                    self.tools.append(name)
            self.complete |= bool(choice.get("finish_reason"))
        if usage := event.get("usage"):
            read = _count(usage, "prompt_tokens_details", "cached_tokens")
            self.count(_count(usage, "prompt_tokens"), _count(usage, "completion_tokens"), read)

    def read_responses(self, event: Json) -> None:
        """OpenAI's Responses, whose last event repeats the whole answer."""
        if event.get("type") == "response.output_text.delta":
            self.said.append(event["delta"])
        whole = event if "output" in event else event.get("response") or {}
        self.model = whole.get("model") or self.model
        if whole.get("error"):
            self.error = str(whole["error"].get("message"))
        if output := whole.get("output"):
            self.said = [text_of(i.get("content")) for i in output if i["type"] == "message"]
            self.thought = [text_of(i.get("summary")) for i in output if i["type"] == "reasoning"]
            self.tools = [i.get("name") or i["type"] for i in output if i["type"].endswith("_call")]
        self.complete |= whole.get("status") == "completed"
        if usage := whole.get("usage"):
            read = _count(usage, "input_tokens_details", "cached_tokens")
            self.count(_count(usage, "input_tokens"), _count(usage, "output_tokens"), read)

    def read_messages(self, event: Json) -> None:
        """Anthropic's Messages, whose later counts replace the earlier ones."""
        message = event.get("message") or event
        self.model = message.get("model") or self.model
        blocks = [event.get("content_block"), event.get("delta"), *(message.get("content") or ())]
        for block in filter(None, blocks):
            self.said.append(block.get("text") or "")
            self.thought.append(block.get("thinking") or "")
            if block.get("type", "").endswith("tool_use"):
                self.tools.append(block["name"])
            self.complete |= bool(block.get("stop_reason"))
        self.complete |= bool(message.get("stop_reason"))
        for ours, theirs in (
            ("input", "input_tokens"),
            ("output", "output_tokens"),
            ("cache_read", "cache_read_input_tokens"),
            ("cache_write", "cache_creation_input_tokens"),
        ):
            if count := _count(message, "usage", theirs):
                self.tokens[ours] = count

    def read_gemini(self, event: Json) -> None:
        self.model = event.get("modelVersion") or self.model
        for candidate in (event.get("candidates") or ())[:1]:
            for part in (candidate.get("content") or {}).get("parts") or ():
                (self.thought if part.get("thought") else self.said).append(part.get("text") or "")
                if call := part.get("functionCall"):
                    self.tools.append(call["name"])
            self.complete |= bool(candidate.get("finishReason"))
        if usage := event.get("usageMetadata"):
            self.count(
                _count(usage, "promptTokenCount") + _count(usage, "toolUsePromptTokenCount"),
                _count(usage, "candidatesTokenCount") + _count(usage, "thoughtsTokenCount"),
                _count(usage, "cachedContentTokenCount"),
            )
