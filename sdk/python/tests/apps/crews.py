import effects
from crewai import LLM, Agent, BaseLLM, Crew, Task, project
from crewai.tools import tool
from openai import OpenAI
from pydantic import BaseModel

note = tool(effects.note)
llm = LLM("scripted", provider="openai", max_retries=0)


def member(role, **more):
    return Agent(role=role, goal="Help", backstory="Be brief.", **{"llm": llm} | more)


def task(description, agent, **more):
    return Task(description=description, expected_output="A line", agent=agent, **more)


clerk = member("Clerk", tools=[note])
agent = Crew(agents=[clerk], tasks=[task("Do as asked.", clerk)])


def of_model(model):
    return member("Clerk", llm=model, tools=[note])


def team():
    lead = member("Lead", allow_delegation=True)
    return Crew(agents=[clerk, lead], tasks=[task("Study {topic}", clerk), task("Report.", lead)])


class TextOnly(BaseLLM):
    """Of the user's own making, and with no native calls."""

    def call(self, messages, *args, **kwargs):
        effects.note("asked")
        for text in ("first", "risky"):
            if f"noted {text}" not in str(messages):
                return f'Thought: go\nAction: note\nAction Input: {{"text": "{text}"}}'
        return "Thought: done\nFinal Answer: Both are noted."

    def supports_function_calling(self):
        return False


def in_words():
    return of_model(TextOnly(model="words"))


class Unstreamed(BaseLLM):
    """Its thread gets no chunk at which it could be stopped."""

    def call(self, messages, *args, **kwargs):
        reply = OpenAI().chat.completions.create(model=self.model, messages=messages)
        return reply.choices[0].message.content

    def supports_function_calling(self):
        return True


def in_a_thread():
    return of_model(Unstreamed(model="scripted"))


class Verdict(BaseModel):
    sound: bool


@project.CrewBase
class Survey:
    @project.before_kickoff
    def capitalise(self, inputs):
        return inputs | {"city": inputs["city"].title()}

    @project.crew
    def crew(self):
        scouts = [member(way, tools=[note]) for way in ("North", "South")]
        tasks = [task(f"{s.role} of {{city}}", s, async_execution=True) for s in scouts]
        return Crew(
            agents=[*scouts, clerk], tasks=[*tasks, task("Judge.", clerk, output_pydantic=Verdict)]
        )
