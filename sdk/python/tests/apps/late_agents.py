"""An agent whose request no cancel reaches."""

import asyncio

from openai import DefaultAsyncHttpxClient
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider


class Deaf(DefaultAsyncHttpxClient):
    async def send(self, request, **options):
        return await asyncio.shield(super().send(request, **options | {"stream": False}))


deaf = Agent(OpenAIChatModel("scripted", provider=OpenAIProvider(http_client=Deaf())))
