"""OpenAI's Chat Completions."""

import json
import time
from collections.abc import Iterator

from scripted.script import Entry, Json, Reply
from scripted.wire import Pairing, arguments, halves, require, speaker, text_of


def read(body: Json) -> Iterator[Entry]:
    for message in body["messages"]:
        role = message["role"]
        yield "result" if role == "tool" else speaker(role), text_of(message.get("content"))


def check(body: Json) -> None:
    require(body["messages"][-1]["role"] != "assistant", "this model does not support prefill")
    pairing = Pairing()
    for message in body["messages"]:
        require(message.get("content") is not None or message.get("tool_calls"), "no content")
        if message["role"] == "tool":
            pairing.result(message["tool_call_id"])
        else:
            pairing.settled()
        for call in message.get("tool_calls", []):
            pairing.call(call["id"], json.loads(call["function"]["arguments"]))
    pairing.settled()


def write(reply: Reply, model: str) -> Iterator[Json]:
    chunk: Json = {"id": f"chatcmpl-{reply.id}", "object": "chat.completion.chunk"}
    chunk |= {"created": int(time.time()), "model": model}
    deltas: list[Json] = [{"role": "assistant"}]
    deltas += [{"reasoning_content": piece} for piece in halves(reply.think) if piece]
    deltas += [{"content": piece} for piece in halves(reply.say) if piece]
    for index, call in enumerate(reply.calls):
        function = {"name": call["tool"], "arguments": arguments(call)}
        tool_call = {"index": index, "id": call["id"], "type": "function", "function": function}
        deltas.append({"tool_calls": [tool_call]})
    for delta in deltas:
        yield {**chunk, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]}

    prompt_tokens = reply.input_tokens + reply.cached_tokens
    usage = {
        "prompt_tokens": prompt_tokens,
        "prompt_tokens_details": {"cached_tokens": reply.cached_tokens},
        "completion_tokens": reply.output_tokens,
        "total_tokens": prompt_tokens + reply.output_tokens,
    }
    stop = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if reply.calls else "stop"}
    if reply.stop:
        stop["finish_reason"] = "content_filter" if reply.stop == "refusal" else "length"
    yield {**chunk, "choices": [stop], "usage": usage}


def whole(reply: Reply, events: list[Json]) -> Json:
    message: Json = {"role": "assistant", "content": reply.say or None}
    deltas = [event["choices"][0]["delta"] for event in events]
    if calls := [call for delta in deltas for call in delta.get("tool_calls", [])]:
        message["tool_calls"] = calls
    finish = events[-1]["choices"][0]["finish_reason"]
    choice = {"index": 0, "message": message, "finish_reason": finish}
    return {**events[-1], "object": "chat.completion", "choices": [choice]}
