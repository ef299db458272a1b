"""Plain requests stay on the machine; the rest go to a cloud model.

Needs `langchain-openai` and OPENAI_API_KEY. OPENAI_BASE_URL points it at any compatible server.
"""

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

from needle_adapters.langchain import ChatNeedle


def get_weather(city: str) -> str:
    """Get the current weather in a city."""
    return f"It is sunny in {city}."


model = ChatNeedle(fallback=ChatOpenAI(model="gpt-4.1-mini"), escalate_unmatched=True)
agent = create_agent(model, tools=[get_weather])

for request in ["What's the weather in Paris?", "Write a haiku about compilers"]:
    answer = agent.invoke({"messages": request})["messages"][-1]
    about = answer.response_metadata
    print(f"> {request}\n{answer.text}\n[{about['answered_by']}: {about['model_name']}]")
