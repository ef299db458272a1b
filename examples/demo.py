"""A LangChain agent on the local model: prints what each request ran, how sure the model was, and how long it took."""

import time
from typing import Literal

from langchain.agents import create_agent

from needle_adapters.langchain import ChatNeedle

REQUESTS = [
    "Turn on the kitchen lights",
    "Set the thermostat to 21 degrees",
    "What's the weather in Lisbon?",
    "Turn off the bedroom lights and set a timer for 10 minutes",
    "Don't turn off the hallway lights",
    "order me a pizza",
]


def set_lights(room: str, state: Literal["on", "off"]) -> str:
    """Turn a room's lights on or off."""
    return f"The {room} lights are {state}."


def set_thermostat(degrees: float) -> str:
    """Set the thermostat's target temperature."""
    return f"The thermostat is set to {degrees:g} degrees."


def set_timer(minutes: int) -> str:
    """Start a countdown timer."""
    return f"A {minutes}-minute timer is running."


def get_weather(city: str) -> str:
    """Get the current weather in a city."""
    return f"It is sunny in {city}."


def main() -> None:
    agent = create_agent(ChatNeedle(), tools=[set_lights, set_thermostat, set_timer, get_weather])
    started = time.perf_counter()
    agent.invoke({"messages": "What's the weather in Oslo?"})
    print(f"Loaded the model and read the tools in {time.perf_counter() - started:.1f} s.")

    for request in REQUESTS:
        started = time.perf_counter()
        _, first, *rest = agent.invoke({"messages": request})["messages"]
        milliseconds = 1000 * (time.perf_counter() - started)
        print(f"\n> {request}")
        for message in [first, *rest]:
            for call in getattr(message, "tool_calls", ()):
                arguments = ", ".join(f"{key}={value!r}" for key, value in call["args"].items())
                print(f"  {call['name']}({arguments})")
        print("  " + [first, *rest][-1].text.replace("\n", " "))
        about = first.response_metadata
        confidence = "none" if about["confidence"] is None else f"{about['confidence']:.2f}"
        action = about["decision"]["action"]
        print(f"  [{about['model_name']}, {action}, confidence {confidence}, {milliseconds:.0f} ms for the whole loop]")


if __name__ == "__main__":
    main()
