"""A payment that waits for a person. With a database as the checkpointer, the wait outlasts the process."""

from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from needle_adapters import Router
from needle_adapters.langchain import ChatNeedle, NeedleRouterMiddleware


def send_money(recipient: str, amount: float) -> str:
    """Send money to a person."""
    return f"Sent {amount:g} to {recipient}."


def get_balance() -> str:
    """Get the account's balance."""
    return "The balance is 1,250."


agent = create_agent(
    ChatNeedle(router=Router(always_confirm={send_money})),
    tools=[send_money, get_balance],
    middleware=[NeedleRouterMiddleware()],
    checkpointer=InMemorySaver(),
)
thread = {"configurable": {"thread_id": "bank"}}

state = agent.invoke({"messages": "Send 50 dollars to Alice"}, thread)
while "__interrupt__" in state:
    actions = state["__interrupt__"][0].value["action_requests"]
    answers = [input(f"{action['description']} Approve? [y/N] ") for action in actions]
    decisions = [{"type": "approve" if answer.strip().lower() == "y" else "reject"} for answer in answers]
    state = agent.invoke(Command(resume={"decisions": decisions}), thread)
print(state["messages"][-1].text)
