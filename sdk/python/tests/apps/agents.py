import effects
from pydantic import BaseModel
from pydantic_ai import Agent, ModelRetry, RunContext
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

provider = OpenAIProvider()
provider.client.max_retries = 0
llm = OpenAIChatModel("scripted", provider=provider)

agent = Agent(llm, system_prompt="Be brief.", tools=[effects.note])


def of_model(model):
    return Agent(model, tools=[effects.note])


def with_output():
    class Verdict(BaseModel):
        sound: bool

    judge = Agent(llm, deps_type=str, output_type=Verdict, tools=[effects.note])

    @judge.tool
    async def delegate(ctx: RunContext[str], task: str) -> dict:
        if task == "?":
            raise ModelRetry("say more")
        return {ctx.deps: (await agent.run(task)).output}

    return judge, {"deps": "helper"}
