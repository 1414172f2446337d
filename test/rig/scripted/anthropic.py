"""Anthropic's Messages."""

from collections.abc import Iterator

from scripted.script import Entry, Json, Reply
from scripted.wire import Pairing, arguments, halves, require, speaker, text_of


def read(body: Json) -> Iterator[Entry]:
    for message in body["messages"]:
        content = message["content"]
        for block in [{"text": content}] if isinstance(content, str) else content:
            if block.get("type") == "tool_result":
                yield "result", text_of(block.get("content"))
            else:
                yield speaker(message["role"]), text_of(block)


def check(body: Json) -> None:
    require(body["max_tokens"] > 0, "max_tokens must be positive")
    require(body["messages"][-1]["role"] == "user", "this model does not support prefill")
    pairing = Pairing()
    for message in body["messages"]:
        content = message["content"]
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        require(blocks, "messages must have content")
        require("thinking" not in blocks[-1]["type"], "a message cannot end in thinking")
        if message["role"] == "assistant":
            pairing.settled()
        for block in blocks:
            if block["type"] == "tool_use":
                pairing.call(block["id"], block["input"])
            elif block["type"] == "tool_result":
                pairing.result(block["tool_use_id"])
                require(text_of(block.get("content")) or not block.get("is_error"), "empty error")
            elif block["type"] == "thinking":
                require(block["signature"] == "c2NyaXB0ZWQ=", "invalid signature")
            elif block["type"] == "text":
                require(block["text"].strip(), "text blocks must not be blank")
                if message["role"] == "user":
                    pairing.settled()
    pairing.settled()


def write(reply: Reply, model: str) -> Iterator[Json]:
    usage = {
        "input_tokens": reply.input_tokens,
        "cache_read_input_tokens": reply.cached_tokens,
        "cache_creation_input_tokens": 0,
        "output_tokens": 1,  # as in the real API, the true count comes last
    }
    message: Json = {
        "id": f"msg_{reply.id}",
        "type": "message",
        "role": "assistant",
        "model": model,
    }
    message |= {"content": [], "stop_reason": None, "stop_sequence": None, "usage": usage}
    yield {"type": "message_start", "message": message}

    blocks: list[tuple[Json, list[Json]]] = []
    if reply.think:
        deltas = [{"type": "thinking_delta", "thinking": p} for p in halves(reply.think)]
        deltas.append({"type": "signature_delta", "signature": "c2NyaXB0ZWQ="})
        blocks.append(({"type": "thinking", "thinking": "", "signature": ""}, deltas))
    if reply.say:
        deltas = [{"type": "text_delta", "text": p} for p in halves(reply.say)]
        blocks.append(({"type": "text", "text": ""}, deltas))
    for call in reply.calls:
        pieces = halves(arguments(call))
        deltas = [{"type": "input_json_delta", "partial_json": p} for p in pieces]
        start = {"type": "tool_use", "id": call["id"], "name": call["tool"], "input": {}}
        blocks.append((start, deltas))
    for index, (start, deltas) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": start}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}

    reason = reply.stop or ("tool_use" if reply.calls else "end_turn")
    stop = {"stop_reason": reason, "stop_sequence": None}
    yield {"type": "message_delta", "delta": stop, "usage": {"output_tokens": reply.output_tokens}}
    yield {"type": "message_stop"}


def whole(reply: Reply, events: list[Json]) -> Json:
    content: list[Json] = []
    if reply.think:
        content.append({"type": "thinking", "thinking": reply.think, "signature": "c2NyaXB0ZWQ="})
    if reply.say:
        content.append({"type": "text", "text": reply.say})
    for call in reply.calls:
        block = {"type": "tool_use", "id": call["id"], "name": call["tool"], "input": call["input"]}
        content.append(block)
    message, last = events[0]["message"], events[-2]
    usage = message["usage"] | last["usage"]
    return {**message, **last["delta"], "content": content, "usage": usage}
