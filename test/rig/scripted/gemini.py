"""Gemini's generateContent."""

from collections.abc import Iterator

from scripted.script import Entry, Json, Reply
from scripted.wire import dumps, speaker, text_of


def read(body: Json) -> Iterator[Entry]:
    for content in body["contents"]:
        for part in content["parts"]:
            if "functionResponse" in part:
                yield "result", dumps(part["functionResponse"].get("response"))
            else:
                yield speaker(content.get("role", "user")), text_of(part)


def write(reply: Reply, model: str) -> Iterator[Json]:
    parts: list[Json] = [{"text": reply.think, "thought": True}] if reply.think else []
    parts += [{"text": reply.say}] if reply.say else []
    for call in reply.calls:
        function = {"id": call["id"], "name": call["tool"], "args": call["input"]}
        parts.append({"functionCall": function})
    prompt_tokens = reply.input_tokens + reply.cached_tokens
    usage = {
        "promptTokenCount": prompt_tokens,
        "cachedContentTokenCount": reply.cached_tokens,
        "candidatesTokenCount": reply.output_tokens,
        "totalTokenCount": prompt_tokens + reply.output_tokens,
    }
    candidate = {"index": 0, "content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
    yield {
        "responseId": reply.id,
        "modelVersion": model,
        "candidates": [candidate],
        "usageMetadata": usage,
    }
