import asyncio
from operator import itemgetter
from typing import Annotated

import pytest
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import InjectedState, ToolNode
from langgraph.types import Command

from purser import Tracer
from purser.adapters.langchain import PurserCallbackHandler, gated_tool

both_ways = pytest.mark.parametrize("way", ["sync", "async"])


def invoke(way, runnable, *args):
    return runnable.invoke(*args) if way == "sync" else asyncio.run(runnable.ainvoke(*args))


def tool_for(way, ran):
    def act(word: str, state: Annotated[dict | None, InjectedState] = None) -> str:
        """Act."""
        if word == "crash":
            raise ValueError("broken")
        ran.append(word)
        return f"did {word}"

    async def waiting(word: str, state: Annotated[dict | None, InjectedState] = None) -> str:
        """Act."""
        return act(word, state)

    return tool("act")(act if way == "sync" else waiting)


def graph_of(*tools):
    builder = StateGraph(MessagesState).add_node("tools", ToolNode(tools))
    return builder.add_edge(START, "tools").compile(checkpointer=InMemorySaver())


def ask(*words):
    calls = [{"name": "act", "args": {"word": w}, "id": f"c{n}"} for n, w in enumerate(words)]
    return {"messages": [AIMessage("", tool_calls=calls)]}


def thread(name, *callbacks):
    return {"configurable": {"thread_id": name}, "callbacks": list(callbacks)}


@both_ways
def test_the_handler_stops_a_denied_call(way, books, tracer):
    ran, handler = [], PurserCallbackHandler(tracer)
    act = tool_for(way, ran)
    graph = graph_of(act)
    for runnable, given, config in (
        (act, {"word": "forbidden"}, {"callbacks": [handler]}),
        (act, "forbidden", {"callbacks": [handler]}),
        (graph, ask("forbidden"), thread("one", handler)),
    ):
        with pytest.raises(PermissionError, match="no-secret"):
            invoke(way, runnable, given, config)
    with pytest.raises(ValueError, match="broken"):
        invoke(way, graph, ask("crash"), thread("one", handler))
    assert ran == []
    for _ in range(2):
        assert invoke(way, graph, ask("a"), thread(2, handler))["messages"][-1].content == "did a"
    assert books.statuses(tracer.session_id) == ["blocked", "blocked"]
    assert books.statuses("bot/one") == ["blocked", "failure"]
    assert books.calls("bot/2") == [("act", {"word": "a"}, "success", "did a")] * 2


def test_the_handler_waits_for_a_person_off_the_event_loop(books):
    async def main():
        loop, holds = asyncio.get_running_loop(), asyncio.Queue()
        tracer = Tracer(on_hold=lambda hold: loop.call_soon_threadsafe(holds.put_nowait, hold))
        config = thread("t", PurserCallbackHandler(tracer))
        task = asyncio.create_task(graph_of(tool_for("async", [])).ainvoke(ask("risky"), config))
        books.run("approve", (await holds.get()).id)
        return (await task)["messages"][-1].content

    assert asyncio.run(asyncio.wait_for(main(), 60)) == "did risky"


@both_ways
def test_the_handler_records_model_calls(way, books, tracer):
    usage = {"input_tokens": 30, "output_tokens": 4, "total_tokens": 34}
    answer = AIMessage("Hi", usage_metadata={**usage, "input_token_details": {"cache_read": 20}})
    model = GenericFakeChatModel(messages=iter([answer]))
    builder = StateGraph(MessagesState).add_node(
        "model", itemgetter("messages") | model | (lambda said: {"messages": [said]})
    )
    graph = builder.add_edge(START, "model").compile()
    invoke(way, graph, {"messages": ["Hello"]}, thread("t", PurserCallbackHandler(tracer)))
    session = books.session()
    assert (session["session"], session["title"]) == ("t", "Hello")
    assert session["tokens"] == {"input": 10, "output": 4, "cache_read": 20, "cache_write": 0}


@both_ways
def test_a_wrapped_tool_tells_the_model_of_a_denial(way, books, tracer):
    ran = []
    act = tool_for(way, ran)
    gated = gated_tool(act, tracer)
    assert gated.args == act.args
    config = thread("t", PurserCallbackHandler(tracer))  # which must not gate it again
    denied, done = invoke(way, graph_of(gated), ask("forbidden", "a"), config)["messages"][-2:]
    assert (denied.status, denied.tool_call_id, done.content) == ("error", "c0", "did a")
    assert "no-secret" in denied.content
    assert sorted(books.statuses("bot/t")) == ["blocked", "success"]
    assert ("act", {"word": "a"}, "success", "did a") in books.calls("bot/t")
    with pytest.raises(PermissionError, match="careful"):
        invoke(way, gated, {"word": "risky"})
    assert ran == ["a"]


@both_ways
@pytest.mark.parametrize("answer", ["approve", "reject"])
def test_a_hold_interrupts_the_graph_until_it_is_answered(way, answer, books, tracer):
    ran, config = [], thread("t")
    graph = graph_of(gated_tool(tool_for(way, ran), tracer))
    [first] = invoke(way, graph, ask("risky"), config)["__interrupt__"]
    assert (first.value["args"], first.value["rules"]) == ({"word": "risky"}, ["careful"])
    [again] = invoke(way, graph, Command(resume=True), config)["__interrupt__"]
    assert (again.value, ran) == (first.value, [])
    books.run(answer, first.value["hold"])
    last = invoke(way, graph, Command(resume=True), config)["messages"][-1]
    assert (last.status, ran) == (("success", ["risky"]) if answer == "approve" else ("error", []))
