"""OpenAI's Responses."""

import json
import time
from collections.abc import Iterator

from scripted.script import Entry, Json, Reply
from scripted.wire import Pairing, arguments, halves, require, speaker, text_of


def read(body: Json) -> Iterator[Entry]:
    for item in body["input"]:
        if item.get("type", "").endswith("_output"):
            yield "result", text_of(item.get("output"))
        elif "content" in item and item.get("type") != "reasoning":
            yield speaker(item.get("role", "user")), text_of(item["content"])


def check(body: Json) -> None:
    pairing = Pairing()
    for item in body["input"]:
        if item.get("type") == "function_call":
            pairing.call(item["call_id"], json.loads(item["arguments"]))
        elif item.get("type") == "function_call_output":
            pairing.result(item["call_id"])
        elif item.get("type") == "reasoning":
            require(item["encrypted_content"] == "c2NyaXB0ZWQ=", "invalid encrypted content")
            require(isinstance(item["summary"], list), "reasoning needs a summary")
        elif item["role"] == "user":
            pairing.settled()
    pairing.settled()


def write(reply: Reply, model: str) -> Iterator[Json]:
    items: list[Json] = []
    if reply.think:
        summary = [{"type": "summary_text", "text": reply.think}]
        items.append({"type": "reasoning", "id": f"rs_{reply.id}", "summary": summary})
        items[-1]["encrypted_content"] = "c2NyaXB0ZWQ="
    if reply.say:
        content = [{"type": "output_text", "text": reply.say, "annotations": []}]
        items.append({"type": "message", "id": f"msg_{reply.id}", "role": "assistant"})
        items[-1] |= {"content": content, "phase": "commentary" if reply.calls else "final_answer"}
    for number, call in enumerate(reply.calls):
        if isinstance(call.get("input"), str):  # a free-form tool, such as apply_patch
            item = {"type": "custom_tool_call", "id": f"ctc_{reply.id}{number}"}
            item["input"] = call["input"]
        else:
            item = {"type": "function_call", "id": f"fc_{reply.id}{number}"}
            item["arguments"] = arguments(call)
        if "namespace" in call:
            item["namespace"] = call["namespace"]
        items.append({**item, "call_id": call["id"], "name": call["tool"], "status": "completed"})

    response = {"id": f"resp_{reply.id}", "model": model, "created_at": int(time.time())}
    yield {"type": "response.created", "response": {**response, "status": "in_progress"}}
    for index, item in enumerate(items):
        opening = {**item, "content": []} if item["type"] == "message" else item
        yield {"type": "response.output_item.added", "output_index": index, "item": opening}
        if item["type"] == "message":
            where = {"item_id": item["id"], "output_index": index, "content_index": 0}
            for piece in halves(reply.say):
                yield {"type": "response.output_text.delta", **where, "delta": piece}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}

    prompt_tokens = reply.input_tokens + reply.cached_tokens
    usage = {
        "input_tokens": prompt_tokens,
        "input_tokens_details": {"cached_tokens": reply.cached_tokens},
        "output_tokens": reply.output_tokens,
        "output_tokens_details": {"reasoning_tokens": 7 if reply.think else 0},
        "total_tokens": prompt_tokens + reply.output_tokens,
    }
    response |= {"status": "completed", "output": items, "usage": usage}
    if reply.stop:
        reason = "content_filter" if reply.stop == "refusal" else "max_output_tokens"
        response |= {"status": "incomplete", "incomplete_details": {"reason": reason}}
    yield {"type": f"response.{response['status']}", "response": response}


def whole(reply: Reply, events: list[Json]) -> Json:
    response: Json = events[-1]["response"]
    return response
