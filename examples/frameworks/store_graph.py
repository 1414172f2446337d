"""purser run --harness langgraph --entry store_graph:graph "How much rope is left?" """

from langchain.agents import create_agent


def stock(item: str) -> int:
    """Count what is left of an item."""
    return {"rope": 12, "tar": 3}.get(item, 0)


graph = create_agent("openai:gpt-5", [stock], system_prompt="You keep a ship's stores.")
