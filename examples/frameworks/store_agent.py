"""purser run --harness pydantic-ai --entry store_agent:agent "How much rope is left?" """

from pydantic_ai import Agent

agent = Agent("openai:gpt-5", instructions="You keep a ship's stores.")


@agent.tool_plain
def stock(item: str) -> int:
    """Count what is left of an item."""
    return {"rope": 12, "tar": 3}.get(item, 0)
