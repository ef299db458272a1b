"""A LangChain agent that remembers the conversation and never leaves the machine."""

from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver

from needle_adapters.langchain import ChatNeedle


def get_weather(city: str) -> str:
    """Get the current weather in a city."""
    return f"It is sunny in {city}."


def set_timer(minutes: int) -> str:
    """Start a countdown timer."""
    return f"A {minutes}-minute timer is running."


agent = create_agent(ChatNeedle(), tools=[get_weather, set_timer], checkpointer=InMemorySaver())

for request in ["What's the weather in Paris?", "Set a timer for 15 minutes", "order me a pizza"]:
    state = agent.invoke({"messages": request}, {"configurable": {"thread_id": "kitchen"}})
    print(f"> {request}\n{state['messages'][-1].text}")
