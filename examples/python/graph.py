"""A LangGraph graph, first with the callback handler and then with wrapped tools."""

import subprocess
from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command
from purser import Tracer
from purser.adapters.langchain import PurserCallbackHandler, gated_tool


@tool
def run_command(command: str) -> str:
    """Pretend to run a shell command."""
    return f"ran {command}"


def graph_of(*tools: BaseTool) -> Any:
    builder = StateGraph(MessagesState).add_node("tools", ToolNode(tools))
    return builder.add_edge(START, "tools").compile(checkpointer=InMemorySaver())


def ask_for(command: str) -> dict[str, Any]:
    """What a model would answer."""
    call = {"name": "run_command", "args": {"command": command}, "id": "call_1"}
    return {"messages": [AIMessage("", tool_calls=[call])]}


with Tracer(agent="my-graph") as tracer:
    graph = graph_of(run_command)
    config: RunnableConfig = {
        "callbacks": [PurserCallbackHandler(tracer)],
        "configurable": {"thread_id": "with-handler"},
    }
    print(graph.invoke(ask_for("ls"), config)["messages"][-1].content)
    try:
        graph.invoke(ask_for("rm -rf ~"), config)
    except PermissionError as refusal:
        print("raised:", refusal)

    graph = graph_of(gated_tool(run_command, tracer))
    config = {"configurable": {"thread_id": "with-wrapper"}}
    print("told the model:", graph.invoke(ask_for("rm -rf ~"), config)["messages"][-1].content)
    held = graph.invoke(ask_for("npm publish"), config)["__interrupt__"][0].value
    print("interrupted:", held["reason"])
    subprocess.run(["purser", "approve", held["hold"]], check=True)  # a person's part
    print(graph.invoke(Command(resume=True), config)["messages"][-1].content)
