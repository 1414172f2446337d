"""Graphs whose model is at an awkward point of its first reply when the turn is interrupted."""

import asyncio
import itertools
import json
import os
import time
from contextlib import suppress

import aiohttp
from langchain.agents import create_agent
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph

from purser.harness.frameworks._turn import running

chunks = itertools.count()


def at_first_chunk():
    """The interrupt may come before any has arrived, and the next turn must then go unhindered."""
    return not running().log.history and next(chunks) == 0


class Lag(BaseCallbackHandler):
    run_inline = True

    def on_llm_new_token(self, *args, **kwargs):
        if at_first_chunk():
            while not running().over:
                time.sleep(0.01)


def between_reads():
    """Its loop falls behind, as on a busy machine."""
    return create_agent(ChatOpenAI(model="scripted", callbacks=[Lag()]), [])


async def lose_a_cancel():
    """As `asyncio.wait_for` may."""
    if at_first_chunk():
        with suppress(asyncio.CancelledError):
            await asyncio.Event().wait()


class Deaf(ChatOpenAI):
    async def _astream(self, *args, **kwargs):
        async for chunk in super()._astream(*args, **kwargs):
            yield chunk
            await lose_a_cancel()


def deaf():
    return create_agent(Deaf(model="scripted"), [])


class OnAiohttp(ChatOpenAI):
    async def _astream(self, messages, **kwargs):
        url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
        body = self._get_request_payload(messages, stream=True)
        async with aiohttp.request("POST", url, json=body) as response:
            async for line in response.content:
                for choice in json.loads(line[6:])["choices"] if b"{" in line else ():
                    await lose_a_cancel()
                    yield ChatGenerationChunk(
                        message=AIMessageChunk(choice["delta"].get("content", "")),
                        generation_info={"finish_reason": choice["finish_reason"]},
                    )


def deaf_without_httpx():
    return create_agent(OnAiohttp(model="scripted"), [])


def in_a_thread(model):
    """With no stream the client would try again, when it is hung up on."""
    model.disable_streaming = True

    def think(state):
        return {"messages": [model.invoke(state["messages"])]}

    return StateGraph(MessagesState).add_node(think).add_edge(START, "think")
