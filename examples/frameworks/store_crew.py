"""purser run --harness crewai --entry store_crew:crew "How much rope is left?" """

from crewai import Agent, Crew, Task
from crewai.tools import tool


@tool
def stock(item: str) -> int:
    """Count what is left of an item."""
    return {"rope": 12, "tar": 3}.get(item, 0)


keeper = Agent(
    role="Storekeeper",
    goal="Answer questions about the stores",
    backstory="You keep a ship's stores.",
    llm="openai/gpt-5",
    tools=[stock],
)
question = Task(description="Answer this: {question}", expected_output="One line", agent=keeper)
crew = Crew(agents=[keeper], tasks=[question])
