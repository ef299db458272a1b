"""A home of 25 devices, laid out as Home Assistant does it: a few wide tools, and the devices in the system prompt."""

from typing import Literal

from langchain.agents import create_agent
from langchain_core.tools import tool

from needle_adapters.langchain import ChatNeedle

Domain = Literal["light", "switch", "fan", "cover", "climate", "media_player"]

# Each device's names, with its own first.
HOME: dict[str, dict[str, Domain]] = {
    "Living Room": {
        "Ceiling Light": "light",
        "Floor Lamp, Reading Lamp": "light",
        "Television, TV": "media_player",
        "Bay Window Blinds": "cover",
        "Thermostat": "climate",
    },
    "Kitchen": {
        "Counter Lights": "light",
        "Pantry Light": "light",
        "Coffee Machine": "switch",
        "Kettle": "switch",
        "Extractor Fan": "fan",
    },
    "Bedroom": {
        "Bedside Lamp": "light",
        "Wardrobe Light": "light",
        "Electric Blanket": "switch",
        "Ceiling Fan": "fan",
        "Blackout Curtains": "cover",
    },
    "Office": {
        "Desk Lamp": "light",
        "Monitor Backlight": "light",
        "Printer": "switch",
        "Space Heater": "switch",
        "Office Speaker": "media_player",
    },
    "Garden": {
        "Porch Light": "light",
        "Path Lights": "light",
        "Pond Pump": "switch",
        "Sprinkler": "switch",
        "Patio Awning": "cover",
    },
}
SYSTEM = "You are a voice assistant for a smart home. These are its devices:\n" + "\n".join(
    f"- names: {names}\n  domain: {domain}\n  areas: {area}"
    for area, devices in HOME.items()
    for names, domain in devices.items()
)


def targets(name: str | None, area: str | None, domain: list[Domain] | None) -> str:
    """Name the devices that fit all that is given. A real home would switch them here."""
    found = [
        names.split(", ")[0]
        for place, devices in HOME.items()
        for names, kind in devices.items()
        if (not name or name.lower() in names.lower().split(", "))
        and (not area or area.lower() == place.lower())
        and (not domain or kind in domain)
    ]
    return ", ".join(found) if found and (name or area or domain) else "no device"


@tool("HassTurnOn")
def turn_on(name: str | None = None, area: str | None = None, domain: list[Domain] | None = None) -> str:
    """Turns on or opens a device, or all the devices of a kind in an area."""
    return f"Turned on: {targets(name, area, domain)}."


@tool("HassTurnOff")
def turn_off(name: str | None = None, area: str | None = None, domain: list[Domain] | None = None) -> str:
    """Turns off or closes a device, or all the devices of a kind in an area."""
    return f"Turned off: {targets(name, area, domain)}."


@tool("HassLightSet")
def set_light(brightness: int, name: str | None = None, area: str | None = None) -> str:
    """Sets the brightness percentage of a light."""
    return f"Set to {brightness}%: {targets(name, area, ['light'])}."


@tool("HassClimateSetTemperature")
def set_temperature(temperature: float, name: str | None = None, area: str | None = None) -> str:
    """Sets the target temperature of a climate device."""
    return f"Set to {temperature:g} degrees: {targets(name, area, ['climate'])}."


TOOLS = [turn_on, turn_off, set_light, set_temperature]

if __name__ == "__main__":
    agent = create_agent(ChatNeedle(), TOOLS, system_prompt=SYSTEM)
    for request in ["Turn off the kitchen lights", "Dim the bedside lamp to 10", "Turn on the lamp"]:
        print(f"> {request}\n{agent.invoke({'messages': request})['messages'][-1].text}")
