"""The real clients, against the rig's scripted model."""

import asyncio
import inspect
import threading

import anthropic
import openai
import pytest
from google import genai
from scripted_model import ScriptedModel

import purser

SAID = "It is sunny in Zürich."
CALL = {"id": "call_1", "tool": "weather", "input": {"city": "Zürich"}}
SCENARIO = {"turns": [{"prompt": "Weather?", "steps": [{"say": SAID, "calls": [CALL]}]}]}
TOKENS = {"input": 100, "output": 20, "cache_read": 1000, "cache_write": 0}

MESSAGES = [{"role": "user", "content": "Weather?"}]
FUNCTION = {"name": "weather", "parameters": {"type": "object"}, "strict": True}
CHAT = {"model": "m", "messages": MESSAGES, "tools": [{"type": "function", "function": FUNCTION}]}
RESPONSES = {"model": "m", "input": MESSAGES, "tools": [{"type": "function", **FUNCTION}]}
CLAUDE = {"model": "m", "messages": MESSAGES, "max_tokens": 99}
CLAUDE["tools"] = [{"name": "weather", "input_schema": {"type": "object"}}]
GEMINI = {"model": "m", "contents": "Weather?"}
GEMINI["config"] = {"tools": [{"function_declarations": [{"name": "weather"}]}]}

WAYS = {
    "openai": [
        lambda c: c.chat.completions.create(**CHAT),
        lambda c: c.chat.completions.create(**CHAT, stream=True),
        lambda c: c.chat.completions.stream(**CHAT),
        lambda c: c.chat.completions.with_raw_response.create(**CHAT),
        lambda c: c.chat.completions.with_raw_response.create(**CHAT, stream=True),
        lambda c: c.chat.completions.with_streaming_response.create(**CHAT),
        lambda c: c.responses.create(**RESPONSES),
        lambda c: c.responses.create(**RESPONSES, stream=True),
    ],
    "anthropic": [
        lambda c: c.messages.create(**CLAUDE),
        lambda c: c.messages.create(**CLAUDE, stream=True),
        lambda c: c.messages.stream(**CLAUDE),
        lambda c: c.messages.with_raw_response.create(**CLAUDE),
        lambda c: c.beta.messages.create(**CLAUDE),
    ],
    "google": [
        lambda c: c.models.generate_content(**GEMINI),
        lambda c: c.models.generate_content_stream(**GEMINI),
    ],
}


@pytest.fixture(scope="module")
def url():
    with ScriptedModel(SCENARIO) as model:
        threading.Thread(target=model.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{model.server_port}"
        model.shutdown()


def client_of(provider, way, url):
    if provider == "google":
        client = genai.Client(api_key="none", vertexai=False, http_options={"base_url": url})
        return client, client if way == "sync" else client.aio
    module, name = (openai, "OpenAI") if provider == "openai" else (anthropic, "Anthropic")
    made = getattr(module, name if way == "sync" else "Async" + name)
    return None, made(api_key="none", base_url=url, max_retries=0)


async def consume(got):
    """Read whatever a client returns to its end, as its user would, and return that as text."""
    kind = type(got)
    if inspect.isawaitable(got):
        return await consume(await got)
    if hasattr(kind, "model_dump"):
        return repr(got)
    if hasattr(kind, "parse"):
        return await consume(got.parse())
    if hasattr(kind, "__aiter__"):
        return repr([item async for item in got])
    if hasattr(kind, "__iter__"):
        return repr(list(got))
    if hasattr(kind, "__aenter__"):
        async with got as inner:
            return await consume(inner)
    with got as inner:
        return await consume(inner)


@pytest.mark.parametrize("way", ["sync", "async"])
@pytest.mark.parametrize("provider", WAYS)
def test_each_way_of_calling_is_recorded_once_with_its_tokens(provider, way, url, books):
    _owner, client = client_of(provider, way, url)  # made before init
    tracer = purser.init(agent="asker")
    assert purser.init() is tracer

    async def main():
        for n, call in enumerate(WAYS[provider]):
            assert "Zürich" in await consume(call(client))
            assert len(books.capsules("reply")) == n + 1
        purser.shutdown()
        await consume(WAYS[provider][0](client))

    asyncio.run(main())
    count, session = len(WAYS[provider]), books.session()
    assert session["tokens"] == {name: n * count for name, n in TOKENS.items()}
    assert (session["agent"], session["title"]) == ("asker", "Weather?")
    for reply in books.capsules("reply"):
        assert reply["outcome"]["status"] == "success"
        assert SAID in str(reply) and "'tools': ['weather']" in str(reply)


def test_failures_and_streams_cut_short_are_recorded(url, books):
    purser.init(providers=["openai"])
    _, client = client_of("openai", "sync", url)
    with pytest.raises(openai.BadRequestError):
        client.chat.completions.create(model="m", messages=[{"content": "no role"}])
    with client.chat.completions.create(**CHAT, stream=True) as stream:
        next(stream)
    client.chat.completions.create(**CHAT, stream=True).close()
    dropped = client.chat.completions.create(**CHAT, stream=True)
    purser.shutdown()
    dropped.close()
    statuses = [c["outcome"]["status"] for c in books.capsules("reply", "note")[:-1]]
    # The second's bytes may all have come with its first event.
    assert statuses[0] == "failure" and statuses[2:] == ["partial", "partial"]


def test_a_lost_server_fails_no_model_call(url, books, server):
    purser.init(tracer=server.tracer(), providers="anthropic")
    server.stop()
    assert client_of("anthropic", "sync", url)[1].messages.create(**CLAUDE).content[0].text == SAID
    server.start()
    purser.shutdown()
    assert books.session()["tokens"] == TOKENS
