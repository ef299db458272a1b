"""An order desk that learns from its cloud model. It serves one request for each line of its input.

    python examples/learning_from_the_cloud.py < monday.txt
    needle-adapters report decisions.jsonl --plot
    needle-adapters tune decisions.jsonl desk --model smollm2-tools
    python examples/learning_from_the_cloud.py < tuesday.txt

Needs `langchain-openai` and OPENAI_API_KEY. OPENAI_BASE_URL points it at any compatible server.
"""

import sys
from pathlib import Path

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

from needle_adapters.langchain import ChatNeedle


def check_stock(sku: str) -> str:
    """Count the bags of a product that are in stock."""
    return f"42 bags of {sku}."


model = ChatNeedle(
    model="desk" if Path("desk").exists() else "smollm2-tools",
    fallback=ChatOpenAI(model="gpt-4.1-mini"),
    escalate_unmatched=True,
    journal="decisions.jsonl",
)
agent = create_agent(model, [check_stock], system_prompt="The house blend is HB-250, and the decaf is DC-250.")

for request in filter(None, map(str.strip, sys.stdin)):
    answer = agent.invoke({"messages": request})["messages"][-1]
    print(f"> {request}\n{answer.text}\n[{answer.response_metadata['answered_by']}]")
