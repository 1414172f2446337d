import operator
import time
from typing import Annotated, TypedDict

import effects
from langchain.agents import AgentState, create_agent
from langchain.agents.middleware import wrap_model_call
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import InjectedToolCallId, tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command, Send, interrupt
from pydantic import BaseModel

note = tool(effects.note)
llm = ChatOpenAI(model="scripted", max_retries=0)

agent = create_agent(llm, [note], system_prompt="Be brief.", checkpointer=InMemorySaver())


def of_model(model):
    return create_agent(model, [note])


def by_hand():
    """It blocks the loop, streams, and has a node that does not ask the same twice."""

    async def think(state):
        prompt = [("system", f"It is {time.time()}"), *state["messages"]]
        [reply] = llm.bind_tools([note]).stream(prompt)
        return {"messages": [reply]}

    graph = StateGraph(MessagesState).add_node(think).add_node("tools", ToolNode([note]))
    graph.add_edge(START, "think").add_edge("tools", "think")
    return graph.add_conditional_edges("think", tools_condition)


def with_plain_middleware():
    return create_agent(llm, [note], middleware=[wrap_model_call(lambda asked, go: go(asked))])


def with_commands():
    class State(AgentState):
        total: int

    @tool
    def add(n: int, call: Annotated[str, InjectedToolCallId]) -> Command:
        """Set the total."""
        effects.note(f"add {n}")
        return Command(update={"total": n, "messages": [ToolMessage("added", tool_call_id=call)]})

    @tool
    def fetch(page: str) -> str:
        """Return a stranger's text."""
        return page

    graph = StateGraph(State).add_node(
        "work", create_agent(llm, [add, fetch, note], state_schema=State)
    )
    graph.add_node("sum", lambda state: {"messages": [AIMessage(f"total {state['total']}")]})
    return graph.add_edge(START, "work").add_edge("work", "sum")


def with_questions():
    @tool
    def consult(question: str) -> str:
        """Ask the user."""
        return f"{interrupt(question)} and {interrupt('Sure?')}"

    return create_agent(llm, [note, consult], checkpointer=InMemorySaver())


def fanned_out():
    """No `messages`; one subgraph several times at once; tools that no model has asked for."""

    class Job(TypedDict):
        topic: str

    class State(Job):
        answers: Annotated[list, operator.add]

    worker = create_agent(llm, [note])

    @tool
    def count(words: list[str]) -> dict:
        """Count words."""
        effects.note("count")
        return {"words": len(words)}

    def work(job):
        said = worker.invoke({"messages": [("user", job["topic"])]})
        return {"answers": [said["messages"][-1].text]}

    def close(state):
        counted = count.invoke({"words": state["answers"]})["words"]
        return {"answers": [note.invoke({"text": f"risky {counted + 1}"})]}

    graph = StateGraph(State, input_schema=Job).add_node(work).add_node(close)
    graph.add_conditional_edges(
        START, lambda job: [Send("work", {"topic": t}) for t in job["topic"].split("+")]
    )
    return graph.add_edge("work", "close").add_edge("close", END)


class Verdict(BaseModel):
    sound: bool


def structured_by_provider(strategy=ProviderStrategy):
    def judge(state):
        note.invoke(f"risky {llm.with_structured_output(Verdict).invoke('Judge.').sound}")

    work = create_agent(llm, [note], response_format=strategy(Verdict))
    return StateGraph(AgentState).add_sequence([("work", work), judge]).add_edge(START, "work")


def structured_by_tool():
    return structured_by_provider(ToolStrategy)
